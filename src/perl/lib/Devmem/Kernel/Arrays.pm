package Devmem::Kernel::Arrays;

# The buffers and ndarrays of one kernel call: gets them to the device before it, and their results
# back after it. Private to the distribution.
#
# Every argument becomes a `use`: its parameter, the `start` and `size` of its host bytes, and
# whether the kernel `writes` them. Uses that overlap are merged, so that the kernel sees one copy.
# If the call dies, the object's end closes the accesses and unmaps what was sent.

use 5.020;
use warnings;

use FFI::Platypus::Buffer qw(buffer_to_scalar);
use List::Util            qw(any max);

use Devmem::Access;
use Devmem::Buffer;
use Devmem::Buffer::Common qw(RECORD);
use Devmem::Check          qw(PLACE_HOST refuse);
use Devmem::FFI            qw(:all);
use Devmem::Kernel::Signature qw(describe_value);
use Devmem::Lifetime;
use Devmem::Resident;
use Devmem::Types;
use Devmem::Watchers;

our $VERSION = '0.1.0';

use constant READ => 1;    # from devmem_access_mode

sub new {
    my ( $class, $signature, $device ) = @_;
    my %lists = map { $_ => [] } qw(uses tracked sent copies);
    return bless { signature => $signature, device => $device, %lists }, $class;
}

sub _name { return $_[0]{signature}->argument_name( $_[1] ) }

# False for the host's own id, which a `device` clause may be given.
sub _has_own_memory {
    my ($self) = @_;
    return $self->{has_own_memory} //=
        $self->{device} >= 0 && $self->{device} < devmem_device_count() && devmem_device_has_own_memory( $self->{device} );
}

sub _need_type {
    my ( $self, $parameter, $type, $what ) = @_;
    my $element = $parameter->{element};
    my $wanted  = $parameter->{element_type};
    return if $element->{kind} eq 'void' || Devmem::Types::plain_name($type) eq ( $wanted // q{} );
    return if $element->{is_char} && $type =~ /\As?byte\z/;
    my $text = $element->{text} =~ s/\Aconst //r;
    refuse( $self->_name($parameter) . " points to $text, for which PDL has no type; pass a Devmem::Buffer" )
        if !$wanted;
    return refuse( $self->_name($parameter)
            . " must have the PDL type $wanted, for C's $text, but is $what of the type $type" );
}

sub _use {
    my ( $self, $parameter, %use ) = @_;
    push @{ $self->{uses} }, { parameter => $parameter, writes => !$parameter->{element}{is_const}, %use };
    return $self->{uses}[-1];
}

# Has the call open an access for this use of a tracked buffer.
sub _track {
    my ( $self, $use, $buffer ) = @_;
    my $parameter = $use->{parameter};
    if ( $parameter->{host_assigns} && !$parameter->{is_host_only} && $self->_has_own_memory ) {
        Devmem::Error->throw( UNSUPPORTED => $self->_name($parameter)
                . ' is kept on the device, but the function also assigns to it outside its target '
                . 'regions, and those values would be lost; move the assignment into a region' );
    }
    my $root = Devmem::Lifetime::root( $buffer->[RECORD] );
    @{$use}{qw(root handle place)} = ( $root, $root->{handle}, $parameter->{is_host_only} ? PLACE_HOST : $self->{device} );
    push @{ $self->{tracked} }, $use;
    return;
}

# ---- ndarrays ----

# A contiguous copy of a slice with gaps. The same slice gets the same copy.
sub _copy_of {
    my ( $self, $slice, $writes ) = @_;
    my ($copy) = grep { $_->{slice}->address == $slice->address } @{ $self->{copies} };
    if ( !$copy ) {
        Devmem::Resident::_fetch_origins($slice);
        push @{ $self->{copies} }, $copy = { slice => $slice, values => $slice->copy };
    }
    $copy->{writes} ||= $writes;
    return $copy->{values};
}

sub _add_ndarray {
    my ( $self, $parameter, $ndarray ) = @_;
    require Devmem::PDL;
    refuse( $self->_name($parameter) . ' is a null ndarray; make it with its full size, as zeroes does' )
        if $ndarray->isnull;
    $self->_need_type( $parameter, Devmem::PDL::type_name_of($ndarray), 'an ndarray' );
    my $use = $self->_use($parameter);
    return if $ndarray->isempty;
    Devmem::PDL::need_writable( $ndarray, $self->_name($parameter) . ' is not const, so it' ) if $use->{writes};

    my @located = Devmem::PDL::locate($ndarray);
    my ( $owner, $offset, $size ) = @located ? @located : Devmem::PDL::locate( $self->_copy_of( $ndarray, $use->{writes} ) );
    @{$use}{qw(owner start size)} = ( $owner, Devmem::PDL::Struct::data_address($owner) + $offset, $size );
    if ( my $entry = $use->{resident} = $Devmem::Resident::ENTRY_OF{ $owner->address } ) {
        Devmem::Resident::_notice_host_changes($entry);
        return $self->_track( $use, $entry->{buffer} );
    }
    push @{ $self->{sent} }, $use
        if $parameter->{is_device_ptr} || !( $parameter->{is_host_only} || $parameter->{maps_itself} );
    return;
}

# ---- Buffers ----

# The devices on which the kernel may run.
sub _devices {
    my ($self) = @_;
    return $self->{signature}{device} ? $self->{device} : 0 .. devmem_device_count() - 1;
}

# A DLPack tensor is an open access too, and its consumer can end it without Perl's knowing.
sub _is_held_by_tensor {
    my ( $self, $buffer ) = @_;
    return 0 if !Devmem::Lifetime::root( $buffer->[RECORD] )->{exported_at}{ $self->{device} };
    my $access = 0;
    my $status = devmem_access_begin( $buffer->handle, $self->{device}, READ, 0, $buffer->size, \$access );
    devmem_access_end($access);
    return $status == Devmem::Lifetime::BUSY;
}

sub _add_tracked {
    my ( $self, $use, $buffer ) = @_;
    $use->{writes} &&= !$buffer->is_read_only;
    my $end  = $use->{start} + $use->{size};
    my @open = grep { $_->{start} < $end && $use->{start} < $_->{start} + $_->{size} } $buffer->_open_accesses;
    my %fits = map { $_ => 1 } $self->_devices;
    return if any { $fits{ $_->{place} } || !$use->{parameter}{must_be_entered} } @open;
    return if !@open && $self->_is_held_by_tensor($buffer);
    return $self->_track( $use, $buffer );
}

sub _add_untracked {
    my ( $self, $use, $buffer ) = @_;
    my $parameter = $use->{parameter};
    return if $parameter->{is_host_only} || !$self->_has_own_memory || $buffer->is_managed;
    return if $parameter->{may_map} && !$parameter->{is_device_ptr};
    return if any { devmem_is_mapped( $buffer->handle, $_ ) || devmem_is_present( $use->{start}, $_ ) } $self->_devices;
    if ( $parameter->{must_be_entered} || $parameter->{is_device_ptr} ) {
        Devmem::Error->throw( NOT_MAPPED => $self->_name($parameter)
                . " is a buffer that has not been entered on device $self->{device}. Call its enter "
                . 'method first, or make it with tracked => 1, or pass an ndarray' );
    }

    # An `if` clause decides whether the region runs on the device, so be ready for both.
    $use->{writes} &&= !$buffer->is_read_only;
    push @{ $self->{sent} }, $use;
    return;
}

sub _add_device_only {
    my ( $self, $parameter, $buffer ) = @_;
    my $place = $buffer->place;
    if ( !$parameter->{is_device_ptr} ) {
        refuse( $self->_name($parameter) . " must be $parameter->{wants}, but is " . describe_value($buffer)
                . ', and needs an is_device_ptr clause' );
    }
    if ( $self->_has_own_memory && !any { $_ == $place } $self->_devices ) {
        Devmem::Error->throw( NOT_MAPPED => $self->_name($parameter)
                . " is a buffer on device $place, but the kernel runs on device $self->{device}" );
    }
    $self->_use( $parameter, value => $buffer->address($place) );
    return;
}

sub _add_buffer {
    my ( $self, $parameter, $buffer ) = @_;
    my $type = $buffer->_shape->{type} // 'byte';
    if ( $type ne 'byte' && $parameter->{element_type} && !defined $parameter->{declared} ) {
        $self->_need_type( $parameter, $type, 'a buffer' );
    }
    return $self->_add_device_only( $parameter, $buffer ) if $buffer->place ne 'host';
    if ( ( $parameter->{declared} // q{} ) eq 'device_buffer' ) {
        refuse( $self->_name($parameter) . " must be $parameter->{wants}, but is " . describe_value($buffer) );
    }
    my $use = $self->_use( $parameter, handle => $buffer->handle, start => $buffer->address, size => $buffer->size );
    return if !$use->{size};
    return $buffer->is_tracked ? $self->_add_tracked( $use, $buffer ) : $self->_add_untracked( $use, $buffer );
}

sub add {
    my ( $self, $parameter, $array ) = @_;
    return $array->isa('PDL') ? $self->_add_ndarray( $parameter, $array ) : $self->_add_buffer( $parameter, $array );
}

# ---- Before the call ----

# Ranges that do not overlap, each with the `uses` in it.
sub _merged {
    my @uses = @_;
    my @ranges;
    for my $use ( sort { $a->{start} <=> $b->{start} } @uses ) {
        push @ranges, { start => $use->{start}, end => 0 } if !@ranges || $use->{start} >= $ranges[-1]{end};
        $ranges[-1]{end} = max( $ranges[-1]{end}, $use->{start} + $use->{size} );
        $ranges[-1]{writes} ||= $use->{writes};
        push @{ $ranges[-1]{uses} }, $use;
    }
    return @ranges;
}

sub _open_accesses {
    my ($self) = @_;
    my ( %uses_of, @requests );
    push @{ $uses_of{"$_->{root} $_->{place}"} }, $_ for @{ $self->{tracked} };
    for my $range ( map { _merged( @{ $uses_of{$_} } ) } sort keys %uses_of ) {
        my ( $root, $place ) = @{ $range->{uses}[0] }{qw(root place)};
        my $offset = $range->{start} - devmem_buffer_data( $root->{handle} );
        my $mode   = $range->{writes} ? 'read_write' : 'read';
        push @requests, [ $root, $place, $mode, $offset, $range->{end} - $range->{start} ];
    }
    $self->{accesses} = [ Devmem::Access->_begin_on_records(@requests) ];
    for my $use ( grep { $_->{resident} } @{ $self->{tracked} } ) {
        $use->{resident}{is_ahead} = 1 if $use->{writes} && $use->{place} != PLACE_HOST;
    }
    return;
}

sub _send {
    my ( $self, $range ) = @_;
    my $size       = $range->{end} - $range->{start};
    my @parameters = map { $_->{parameter} } @{ $range->{uses} };
    my $name       = "$self->{signature}{name}: " . join ', ', map { $_->{name} // $_->{label} } @parameters;
    $range->{buffer} = Devmem::Buffer->wrap_address( $range->{start}, $size, read_only => !$range->{writes}, name => $name )
        ->enter( 'to', $self->{device} );
    $_->{handle} = $range->{buffer}->handle for @{ $range->{uses} };
    if ( $range->{writes} && ( $self->{signature}{has_no_image} || any { $_->{host_may_assign} } @parameters ) ) {
        $range->{before} = buffer_to_scalar( $range->{start}, $size );
    }
    return $range;
}

sub _device_address {
    my ( $self, $use ) = @_;
    return $use->{start} if !$self->_has_own_memory;
    my ( $handle, $address ) = ( $use->{handle}, 0 );
    devmem_device_pointer( $handle, $self->{device}, $use->{start} - devmem_buffer_data($handle), \$address ) and fail();
    return $address;
}

# Puts each array's address among the values of the call.
sub send_to_device {
    my ( $self, $values ) = @_;
    $self->_open_accesses if @{ $self->{tracked} };
    $self->{ranges} = [ map { $self->_send($_) } $self->_has_own_memory ? _merged( @{ $self->{sent} } ) : () ];
    for my $use ( @{ $self->{uses} } ) {
        my $is_translated = $use->{parameter}{is_device_ptr} && $use->{size};
        $values->[ $use->{parameter}{index} ] =
            $use->{value} // ( $is_translated ? $self->_device_address($use) : $use->{start} );
    }
    return;
}

# ---- After the call ----

# Whether the function left its results in the host's copy of a range, and not in the device's.
sub _has_results_on_host {
    my ( $self, $range ) = @_;
    my $before = $range->{before} // return 0;
    my $host   = $range->{buffer}->read;
    return 0 if $host eq $before;
    my $device = $range->{buffer}->read( on => $self->{device} );
    $self->{conflict} //= $range->{uses}[0]{parameter} if $device ne $before && $device ne $host;
    return $device eq $before;
}

sub bring_back {
    my ($self) = @_;
    for my $range ( @{ $self->{ranges} } ) {
        my $downloads = $range->{writes} && !$self->_has_results_on_host($range);
        $range->{buffer}->exit( $downloads ? 'from' : 'release', $self->{device} );
    }
    $_->end for @{ $self->{accesses} // [] };
    for my $use ( grep { $_->{writes} && $_->{size} && !$_->{root} } @{ $self->{uses} } ) {
        Devmem::Watchers::changed( @{$use}{qw(start size)} );
        Devmem::PDL::Struct::changed( $use->{owner}->address ) if defined $use->{owner};
    }

    # An access on the host has told PDL of a change, which the resident ndarray knows already.
    Devmem::Resident::_forget_host_changes( $_->{resident} )
        for grep { $_->{resident} && $_->{place} == PLACE_HOST } @{ $self->{tracked} };
    for my $copy ( grep { $_->{writes} } @{ $self->{copies} } ) {
        $copy->{slice} .= $copy->{values};
        Devmem::Resident::_changed( $copy->{slice} );
    }
    return if !$self->{conflict};
    Devmem::Error->throw( UNSUPPORTED => $self->_name( $self->{conflict} )
            . q{ was written both in a target region and outside one, and now has only the region's }
            . 'values; move the other assignments into a region' );
}

1;
