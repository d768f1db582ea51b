package Devmem::Access;

# An object is an array of one state, which is unblessed for the reason that a record of
# Devmem::Lifetime is:
#   handle, record   the C handle and the buffer's record, until the access ends
#   place, mode      as C has them
#   address, size    its range, at its place
#   start            the address of that range on the host

use 5.020;
use warnings;

use Devmem::Buffer::Common qw(RECORD need_buffer place_in range_in range_then_options);
use Devmem::Check          qw(PLACE_HOST WRITE access_mode bytes_of refuse shown whole);
use Devmem::FFI            qw(:all);
use Devmem::Lifetime;
use Devmem::Namespace;
use Devmem::Watchers;
use FFI::Platypus::Buffer qw(buffer_to_scalar scalar_to_buffer scalar_to_pointer);
use FFI::Platypus::Memory qw(memcpy);

our $VERSION = '0.2.0';

use constant STATE => 0;

my $REQUEST_LAYOUT = 'Q i i Q Q';    # devmem_access_request

# ---- Beginning and ending ----

# Gives the state that an access will have, and the arguments of devmem_access_begin.
sub _request_on {
    my ( $record, $place, $name, $offset, $bytes ) = @_;
    my ( $handle, $mode ) = ( $record->{handle}, access_mode($name) );
    my $start = devmem_buffer_is_tracked($handle) ? devmem_buffer_data($handle) + $offset : undef;
    return {
        state     => { record => $record, place => $place, mode => $mode, start => $start, size => $bytes },
        arguments => [ $handle, $place, $mode, $offset, $bytes ],
    };
}

sub _request {
    my ( $buffer, $name, @rest ) = @_;
    need_buffer( $buffer, 'what is accessed' );
    access_mode($name);
    my %option = range_then_options( 'access', \@rest, 'on' );
    my $place  = place_in( $buffer, \%option, 'on' );
    my @range  = range_in( $buffer, @option{qw(offset bytes)} );
    $buffer->_handle_for_access;
    return _request_on( $buffer->[RECORD], $place, $name, @range );
}

# A host access may fetch bytes when it begins, and they may be written until it ends.
sub _note_host_change {
    my ($state) = @_;
    Devmem::Watchers::changed( @{$state}{qw(start size)} ) if $state->{place} == PLACE_HOST;
    return;
}

sub _own {
    my ( $class, $state, $handle ) = @_;
    @{$state}{qw(handle address)} = ( $handle, devmem_access_address($handle) );
    Devmem::Lifetime::hold( $state->{record} );
    Devmem::Lifetime::root( $state->{record} )->{accesses}{$handle} = $state;
    my $self = bless [$state], $class;
    _note_host_change($state);
    return $self;
}

sub _begin_one {
    my ( $class, @given ) = @_;
    my $request = _request(@given);
    my $handle  = 0;
    devmem_access_begin( @{ $request->{arguments} }, \$handle ) and fail();
    return $class->_own( $request->{state}, $handle );
}

sub _begin_all {
    my ( $class, @given ) = @_;
    for my $wrong ( grep { ref ne 'ARRAY' } @given ) {
        refuse( 'a request must be [$buffer, $mode, options], not ' . shown($wrong) );
    }
    return $class->_begin_requests( map { _request( @{$_} ) } @given );
}

# For a kernel call. Each request is a buffer's record, a place's id, a mode, an offset and a length.
sub _begin_on_records {
    my ( $class, @given ) = @_;
    return $class->_begin_requests( map { _request_on( @{$_} ) } @given );
}

sub _begin_requests {
    my ( $class, @requests ) = @_;
    return if !@requests;
    my $structs = pack "($REQUEST_LAYOUT)*", map { @{ $_->{arguments} } } @requests;
    my $handles = pack 'Q*', (0) x @requests;
    devmem_access_begin_all( $structs, scalar @requests, scalar_to_pointer($handles) ) and fail();
    my @handles = unpack 'Q*', $handles;
    return map { $class->_own( $_->{state}, shift @handles ) } @requests;
}

sub _take_block {
    my ( $given, $context ) = @_;
    return pop @{$given} if ref $given->[-1] eq 'CODE';
    refuse('an access needs a block, or a variable to keep it open') if !defined $context;
    return;
}

# A second object on each state ends it however the block is left, even if the block keeps the first.
sub _run {
    my ( $block, @accesses ) = @_;
    my @guards = map { bless [ $_->[STATE] ], __PACKAGE__ } @accesses;
    return $block->(@accesses);
}

sub _begin {
    my ( $class, @given ) = @_;
    my $block  = _take_block( \@given, wantarray );
    my $access = $class->_begin_one(@given);
    return $block ? _run( $block, $access ) : $access;
}

sub begin_all {
    my ( $class, @given ) = @_;
    my $block = _take_block( \@given, wantarray );
    refuse('begin_all gives a list of accesses; assign it to one') if !$block && !wantarray;
    my @accesses = $class->_begin_all(@given);
    return $block ? _run( $block, @accesses ) : @accesses;
}

# Gives C's status. If that is a failure the access is still open, and keeps its memory.
sub _end {
    my ($state) = @_;
    my $handle  = $state->{handle} or return 0;
    my $status  = devmem_access_end($handle);
    return $status if $status;
    my ($record) = delete @{$state}{qw(record handle)};
    delete Devmem::Lifetime::root($record)->{accesses}{$handle};
    _note_host_change($state) if $state->{mode} & WRITE;
    Devmem::Lifetime::leave($record);
    return 0;
}

sub end {
    _end( $_[0][STATE] ) and fail();
    return;
}

sub DESTROY {
    local ( $@, $!, $? );    ## no critic (RequireInitializationForLocalVars)
    _end( $_[0][STATE] // return );
    return;
}

sub CLONE_SKIP { return 1 }

sub STORABLE_freeze { return refuse('an access cannot be stored or cloned') }

# ---- Properties ----

sub _open_state {
    my ($self) = @_;
    return $self->[STATE] if $self->is_open;
    Devmem::Error->throw( HANDLE => 'the access has ended' );
}

sub is_open { return !!$_[0][STATE]{handle} }
sub size    { return $_[0][STATE]{size} }
sub place   { return $_[0][STATE]{place} == PLACE_HOST ? 'host' : $_[0][STATE]{place} }

sub address {
    my $state = $_[0]->_open_state;
    my $root  = Devmem::Lifetime::root( $state->{record} );
    Devmem::Buffer::String::_need_record_in_place($root) if $root->{string};
    return $state->{address};
}

# ---- The host's bytes ----

sub _host_range {
    my ( $self, @range ) = @_;
    my $address = $self->address;
    if ( $self->[STATE]{place} != PLACE_HOST ) {
        Devmem::Error->throw( UNSUPPORTED => 'only an access on the host can read and write its bytes' );
    }
    my ( $offset, $bytes ) = range_in( $self, @range );
    return ( $address + $offset, $bytes );
}

sub read {
    my ( $self, @rest ) = @_;
    my %option = range_then_options( 'read', \@rest );
    my ( $address, $bytes ) = $self->_host_range( @option{qw(offset bytes)} );
    return $bytes ? buffer_to_scalar( $address, $bytes ) : q{};
}

sub write {
    my ( $self, $offset ) = @_;
    refuse('write takes an offset and a string') if @_ != 3;
    my $contents = bytes_of( \$_[2], 'the contents' );
    my ( $source, $bytes ) = scalar_to_buffer( ${$contents} );
    my ($target) = $self->_host_range( whole( $offset, 'the offset' ), $bytes );
    if ( !( $self->[STATE]{mode} & WRITE ) ) {
        Devmem::Error->throw( DIRECTION => 'the access only reads; begin it with write or read_write' );
    }
    memcpy( $target, $source, $bytes ) if $bytes;
    Devmem::Watchers::changed( $target, $bytes );
    return $self;
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem::Access - say what you will read or write, and Devmem moves the stale bytes

=head1 SYNOPSIS

    use Devmem;    # and $twice, from the synopsis of Devmem

    my ( $x, $y ) = map { Devmem::Buffer->new( 1000, 8, tracked => 1 )->fill( pack 'd', $_ ) } 1, 5;

    $x->access( 'read_write', on => 0, sub { $twice->( $x, 1000 ) } );    # uploads $x

    Devmem::Access->begin_all(                                            # uploads only $y
        [ $x, 'read_write', on => 0 ],
        [ $y, 'read_write', on => 0 ],
        sub { $twice->( $_, 1000 ) for $x, $y },
    );

    print unpack( 'd', $x->read( 0, 8 ) ), "\n";    # downloads 8 bytes, and prints 4

=head1 DESCRIPTION

A I<tracked> buffer is one that is created with C<< tracked => 1 >>. Devmem records which of its bytes
are current at each I<place>, that is, on the host and on each device. At first they are all current on
the host.

An I<access> is one use of a range of the buffer at a place. When an access begins, Devmem maps the
buffer there if necessary, and fetches the bytes of the range that are I<stale> (out of date) there. An
access that writes makes the range stale at every other place.

Use the bytes through a PDL view or an address only while an access is open. A L<Devmem::Kernel> opens
an access by itself if you have not. For ndarrays, L<Devmem::Resident> does all this more simply.

When a device runs short of memory, Devmem I<evicts> tracked buffers that have no open access there and
no pending work, least recently used first. It copies back the bytes that are current only on that
device, and unmaps the buffer. A program's working set may therefore be larger than the device's memory,
or than the limit from C<set_limit> in L<Devmem::Device>.

=head2 Modes

The mode of an access is C<read>, C<read_write> or C<write>. A C<write> access fetches nothing, so you
must write every byte of its range. Beginning an access dies with C<BUSY> if it overlaps an open access,
at any place, unless both only read.

=head2 The buffer's own methods

A buffer's C<read>, C<write>, C<fill> and copy methods begin and end their own accesses, and so does the
work of a L<Devmem::Queue>. You need not open an access around them. If you have one open that overlaps,
they die with C<BUSY> by the rule above. There is one exception: a C<read> or C<write> on the host
counts as part of an open host access, if that access writes and covers the whole range.

On a tracked buffer, C<enter>, C<update> and C<exit> die with C<UNSUPPORTED>.

=head2 Views, ndarrays and strings

A PDL view, a wrapped ndarray and a wrapped string all use the buffer's host bytes directly, and Devmem
cannot see when they are used. You may create them at any time. Read them only inside an access on the
host, and change them only inside a host access that writes. Outside an access their values may be
stale, and a change may be lost or may never reach a device.

    my $x      = sequence(1000);
    my $buffer = Devmem::Buffer->wrap( $x, tracked => 1 );
    $buffer->access( 'read_write', on => 0, sub { $twice->( $buffer, 1000 ) } );
    $buffer->access( 'read_write', sub { $x += 1 } );
    my $sum = $buffer->access( 'read', sub { $x->sum } );

Nothing is copied back when a buffer is destroyed. If you will use the ndarray after that, first open a
host access that reads. A wrapped string can be tracked only if it is C<read_only>, because
C<utf8::upgrade> could move the string, and an eviction would then write to its old address.

=head2 Lifetimes

An open access keeps its buffer's bytes alive even if the buffer is destroyed. That includes any string,
ndarray or other memory that the buffer wraps. So accesses and buffers can be destroyed in any order. A
new ithread inherits none of its parent's accesses. If a forked child ends an access, it ends only its
own copy of it. See L<Devmem/THREADS AND FORK>.

=head1 BEGINNING AN ACCESS

To begin one access, call the buffer's C<access> method; see L<Devmem::Buffer/TRACKED BUFFERS>. For a
kernel that uses several buffers, there is a class method:

=over

=item begin_all([$buffer, $mode, ...], ..., $block)

Begins several accesses together (C<devmem_access_begin_all>). If one of them fails, none is begun. None
of their buffers is evicted to make room for another of them. Each array reference holds a buffer,
followed by the arguments for that buffer's C<access> method. The block is called with the accesses, in
order. If there is no block, the accesses are returned as a list.

=back

=head1 METHODS

After the access has ended, C<address>, C<read> and C<write> die with C<HANDLE>.

=over

=item address

Returns the address of the range's first byte at the access's place (C<devmem_access_address>). The
address is valid until the access ends. A kernel with a C<buffer> argument does not need it: pass the
buffer itself, as usual.

=item read($offset = 0, $bytes = the rest)

=item write($offset, $string)

C<read> copies bytes out of the range, and C<write> copies a string into it. Offsets count from the
start of the range. Both die with C<UNSUPPORTED> for an access on a device, and C<write> dies with
C<DIRECTION> for an access that only reads. In the mode C<write>, bytes that you have not yet written
may be stale.

=item place, size, is_open

C<place> returns a device id or C<'host'>. C<size> returns the number of bytes in the range. C<is_open>
returns true until the access ends.

=item end

Ends the access, and copies nothing (C<devmem_access_end>). A second call does nothing.

=back

=cut
