package Devmem::Resident;

# An object is a list of entries, one for each ndarray that owns storage. Objects that name the same
# ndarray share its entry, which has:
#   ndarray, buffer   the ndarray, and a tracked buffer that wraps it
#   handle, address, size, type, read_only   of that buffer, for the kernel call to read quickly
#   detector, change  a child that notices changes made through PDL, and where its state is
#   is_ahead          whether a kernel has written bytes that have not been fetched since
#   process           the one that made it
#   keepers           how many objects have it

use 5.020;
use warnings;

use Devmem::Buffer;
use Devmem::Check qw(refuse shown shown_ndarray);
use Devmem::Namespace;
use Devmem::Types;
use Scalar::Util qw(blessed);

our $VERSION = '0.2.0';

# The entries, by the address of the ndarray's struct. Kernel calls read it too.
our %ENTRY_OF;

sub CLONE_SKIP { return 1 }

sub CLONE {
    %ENTRY_OF = ();
    return;
}

sub STORABLE_freeze { return refuse('a Devmem::Resident cannot be stored or cloned; store its ndarrays') }

# ---- One entry ----

sub _forget_host_changes {
    my ($entry) = @_;
    @{$entry}{qw(detector change)} = Devmem::PDL::Struct::change_detector( $entry->{ndarray} );
    return;
}

sub _new_entry {
    my ($ndarray) = @_;
    my $buffer    = Devmem::Buffer->wrap( $ndarray, tracked => 1, name => 'resident ' . shown_ndarray($ndarray) );
    my %entry     = (
        ndarray   => $ndarray,
        buffer    => $buffer,
        process   => $$,
        handle    => $buffer->handle,
        address   => $buffer->address,
        size      => $buffer->size,
        type      => Devmem::Types::plain_name( Devmem::PDL::type_name_of($ndarray) ),
        read_only => $buffer->is_read_only,
    );
    _forget_host_changes( \%entry );
    return \%entry;
}

# Makes the host's bytes in a range current, by fetching them, or with `write` by declaring them so.
sub _use_on_host {
    my ( $entry, $mode, @range ) = @_;
    $entry->{buffer}->access( $mode, @range, sub { } );
    $entry->{is_ahead} &&= $entry->{buffer}->stale_bytes > 0;
    return _forget_host_changes($entry);
}

# Acts on a change that the program has made through PDL without saying so.
sub _notice_host_changes {
    my ($entry) = @_;
    return if !Devmem::PDL::Struct::has_seen_change( $entry->{change} );

    # What was noticed may be a reshape that PDL refused, and left half done.
    if ( !Devmem::PDL::Struct::fits_storage( $entry->{ndarray} ) ) {
        $entry->{ndarray}->setdims( $entry->{buffer}->_shape->{dims} );
        return _forget_host_changes($entry) if $entry->{is_ahead};
    }
    return _forget_host_changes($entry)    if $entry->{read_only};
    return _use_on_host( $entry, 'write' ) if !$entry->{is_ahead};
    Devmem::Error->throw( BUSY => 'the resident ndarray ('
            . shown_ndarray($entry->{ndarray})
            . q{) was changed on the host while the device had newer values. Call fetch before such a }
            . 'change, or afterwards call changed with the part that you assigned' );
}

sub _fetch {
    my ( $entry, @range ) = @_;
    _notice_host_changes($entry);
    _use_on_host( $entry, 'read', @range ) if $entry->{is_ahead};
    return;
}

# ---- For kernels and pipelines ----

sub _entries_behind {
    my ($ndarray) = @_;
    return map { $ENTRY_OF{ $_->address } // () } Devmem::PDL::Struct::origins($ndarray);
}

# Fetches all that the host needs in order to read an ndarray, which may be any kind of child.
sub _fetch_origins {
    _fetch($_) for _entries_behind( $_[0] );
    return;
}

# The entry that has all of an ndarray's bytes in one range, and that range; or else nothing.
sub _locate {
    my ( $owner, @range ) = Devmem::PDL::locate( $_[0] ) or return;
    return ( $ENTRY_OF{ $owner->address } // ( return () ), @range );
}

# Declares that the host has the current values of an ndarray, which may be any kind of child.
sub _changed {
    my ($part) = @_;
    if ( my ( $entry, @range ) = _locate($part) ) {
        return _use_on_host( $entry, 'write', @range );
    }

    # Its elements are scattered among others that may be stale, so they are set aside for a fetch.
    my @entries = _entries_behind($part) or return;
    my $values  = $part->copy;
    _use_on_host( $_, 'read' ) for @entries;
    $part .= $values;
    _notice_host_changes($_) for @entries;
    return;
}

# ---- The object ----

sub _ndarrays {
    my ( $what, @given ) = @_;
    for my $wrong ( grep { !blessed $_ || !$_->isa('PDL') } @given ) {
        refuse( "$what takes ndarrays, not " . shown($wrong) );
    }
    require Devmem::PDL;
    refuse("$what cannot take a null ndarray, which has no elements") if grep { $_->isnull } @given;
    return grep { !$_->isempty } @given;
}

sub new {
    my ( $class, @given ) = @_;
    refuse('Devmem::Resident->new takes at least one ndarray')                     if !@given;
    refuse('keep the result of Devmem::Resident->new, or the ndarrays do not stay') if !defined wantarray;
    my $self = bless { entries => [] }, $class;
    for my $ndarray ( _ndarrays( 'Devmem::Resident->new', @given ) ) {
        my ($owner) = Devmem::PDL::locate($ndarray)
            or refuse('a slice with gaps cannot be resident; use its parent, or a copy');
        my $entry = $ENTRY_OF{ $owner->address } //= _new_entry($owner);
        $entry->{keepers}++;
        push @{ $self->{entries} }, $entry;
    }
    return $self;
}

sub _entries {
    my ($self) = @_;
    return @{ $self->{entries} // Devmem::Error->throw( HANDLE => 'the ndarrays are no longer resident' ) };
}

sub _parts {
    my ( $self, $what, @given ) = @_;
    my %is_own = map { $_ => 1 } $self->_entries;
    my @parts  = _ndarrays( $what, @given );
    for my $part (@parts) {
        next if grep { $is_own{$_} } _entries_behind($part);
        refuse( "$what takes this object's ndarrays or slices of them, but was given another ("
                . shown_ndarray($part)
                . ')' );
    }
    return @parts;
}

sub fetch {
    my ( $self, @given ) = @_;
    _fetch($_) for @given ? () : $self->_entries;
    for my $part ( $self->_parts( 'fetch', @given ) ) {
        my @located = _locate($part);
        @located ? _fetch(@located) : _fetch_origins($part);
    }
    return @given == 1 ? $given[0] : @given;
}

sub changed {
    my ( $self, @given ) = @_;
    refuse('changed takes the ndarrays or slices that you assigned to') if !@given;
    my @parts = $self->_parts( 'changed', @given );

    # Declaring a scattered part fetches what is round it, so the other parts are set aside too.
    my @values = ( grep { !( () = _locate($_) ) } @parts ) ? map { $_->copy } @parts : ();
    for my $part (@parts) {
        $part .= shift @values if @values;
        _changed($part);
    }
    return $self;
}

sub _let_go {
    my ($self) = @_;
    for my $entry ( @{ delete $self->{entries} // [] } ) {
        delete $ENTRY_OF{ $entry->{ndarray}->address } if !--$entry->{keepers};
    }
    return;
}

sub end {
    my ($self) = @_;
    _fetch($_) for @{ $self->{entries} // [] };
    return $self->_let_go;
}

# A forked child cannot reach its parent's device.
sub _fetch_or_warn {
    my @entries = @_;
    local ( $@, $!, $? );    ## no critic (RequireInitializationForLocalVars)
    for my $entry ( grep { $_->{process} == $$ } @entries ) {
        eval { _fetch($entry); 1 } or warn "Devmem: a resident ndarray lost the device's values: $@";
    }
    return;
}

sub DESTROY {
    my ($self) = @_;
    return if ${^GLOBAL_PHASE} eq 'DESTRUCT';
    _fetch_or_warn( @{ $self->{entries} // [] } );
    return $self->_let_go;
}

# Global destruction is too late to fetch, and a memory-mapped ndarray outlasts the program.
END { _fetch_or_warn( values %ENTRY_OF ) }

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem::Resident - keep ndarrays on the device between kernel calls

=head1 SYNOPSIS

    use PDL;
    use Devmem;    # and $twice, from the synopsis of Devmem

    my $x        = ones(1000);
    my $resident = Devmem::Resident->new($x);
    $twice->( $x, $x->nelem ) for 1 .. 10;                # one upload, and no download

    print $resident->fetch( $x->slice('0:1') ), "\n";     # downloads 16 bytes, and prints [1024 1024]

    $x->slice('0') .= 5;
    $resident->changed( $x->slice('0') );                 # the next call uploads 8 bytes
    $twice->( $x, $x->nelem );

    $resident->end;                                       # downloads the results
    print $x->slice('0:1'), "\n";                         # prints [10 2048]

=head1 DESCRIPTION

A L<Devmem::Kernel> normally uploads each ndarray before the call, and downloads the results after it.
While an ndarray is I<resident>, it stays on the device instead. You pass the ndarray, or a slice of it,
to kernels as before. Each call then uploads only the bytes that the device lacks, and downloads
nothing.

If the device runs short of memory, Devmem moves resident ndarrays that the current call does not use
back to the host. It uploads them again when a kernel next needs them.

=head2 Reading on the host

After a kernel has written to a resident ndarray, the values that PDL sees on the host are out of date.
Devmem cannot tell that you are reading them, so call C<fetch> first.

=head2 Writing on the host

Devmem does notice a change that is made through PDL, such as C<.=>, C<+=> or C<set>, but it cannot tell
which elements were changed. If all the host's values were current before the change, the next kernel
call uploads the whole ndarray. To upload less, pass the part that you changed to C<changed>.

If the device had newer values when you made the change, the host and the device now each have values
that the other lacks. Kernel calls, C<fetch> and C<end> then die with C<BUSY>, until you pass the part
that you changed to C<changed>. That is so even if you assigned to the whole ndarray. For example,
follow C<$sums .= 0> with C<< $resident->changed($sums) >>.

A resident ndarray cannot change its type or its number of elements. PDL dies if you try, saying that
the data is untouchable, and the next C<fetch> restores the old dimensions.

=head1 METHODS

=over

=item new(@ndarrays)

Makes the ndarrays resident for as long as the returned object lives, so keep that object in a variable.
Nothing is uploaded until a kernel needs it. A contiguous slice makes its whole parent resident, and a
slice with gaps is refused. An ndarray can belong to several of these objects, and stays resident until
the last of them ends.

=item fetch(@parts)

Downloads the values that the host lacks, and returns its arguments. Each part is one of the object's
ndarrays or a slice of one, and the default is all of them. A contiguous slice fetches only its own
bytes, and any other slice fetches its whole parent.

=item changed(@parts)

Tells Devmem which ndarrays or slices you have changed on the host. You must have assigned to every
element of these parts, and to no other element, since the last kernel call, C<fetch> or C<changed>.
Their values on the host then replace those on the device. For a contiguous slice, only the slice's
bytes will be uploaded. For any other slice, its parent is downloaded, and then uploaded whole.

=item end

Fetches all the ndarrays, and frees their copies on the device. If the fetch dies, the ndarrays stay
resident. An object that goes out of scope does the same, but it warns of a failure instead of dying.

=back

=cut
