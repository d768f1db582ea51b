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
use Devmem::Check          qw(PLACE_HOST READ refuse);
use Devmem::FFI            qw(:all);
use Devmem::Kernel::Signature qw(describe_value);
use Devmem::Lifetime;
use Devmem::Resident;
use Devmem::Watchers;

our $VERSION = '0.2.0';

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

sub _use {
    my ( $self, $parameter, %use ) = @_;
    push @{ $self->{uses} }, { parameter => $parameter, writes => !$parameter->{element}{is_const}, %use };
    return $self->{uses}[-1];
}

# Has the call open an access for this use of a tracked buffer.
sub _track {
    my ( $self, $use, $buffer ) = @_;
    my $root = Devmem::Lifetime::root( $buffer->[RECORD] );
    @{$use}{qw(root handle)} = ( $root, $root->{handle} );
    push @{ $self->{tracked} }, $use;
    return;
}

# For a use whose copies the call makes, where the function itself knows nothing of two copies.
sub _need_one_side {
    my ( $self, $use ) = @_;
    my $conflict = $use->{parameter}{conflict};
    return if !$conflict || !$self->_has_own_memory;
    my $name = $use->{parameter}{name};
    Devmem::Error->throw( UNSUPPORTED => $self->_name( $use->{parameter} )
            . " $conflict. Move that code into a region, or give each region a clause such as "
            . "map(tofrom: $name\[0:n])" );
}

# ---- ndarrays ----

# A contiguous copy of a slice with gaps. The same slice gets the same copy.
sub _copy_of {
    my ( $self, $slice, $use ) = @_;
    my ($copy) = grep { $_->{slice}->address == $slice->address } @{ $self->{copies} };
    if ( !$copy ) {
        Devmem::Resident::_fetch_origins($slice);
        push @{ $self->{copies} }, $copy = { slice => $slice, values => $slice->copy };
    }
    @{$copy}{qw(writes parameter)} = ( 1, $use->{parameter} ) if $use->{writes};
    return $copy->{values};
}

sub _add_ndarray {
    my ( $self, $parameter, $ndarray ) = @_;
    require Devmem::PDL;
    refuse( $self->_name($parameter) . ' is a null ndarray; make it with its full size, as zeroes does' )
        if $ndarray->isnull;
    $self->{signature}->check_type( $parameter, Devmem::PDL::type_name_of($ndarray), 'an ndarray' );
    my $use = $self->_use($parameter);
    return if $ndarray->isempty;
    Devmem::PDL::need_writable( $ndarray, $self->_name($parameter) . ' is not const, so it' ) if $use->{writes};

    my @located = Devmem::PDL::locate($ndarray);
    my ( $owner, $offset, $size ) = @located ? @located : Devmem::PDL::locate( $self->_copy_of( $ndarray, $use ) );
    @{$use}{qw(owner start size)} = ( $owner, Devmem::PDL::Struct::data_address($owner) + $offset, $size );
    if ( my $entry = $use->{resident} = $Devmem::Resident::ENTRY_OF{ $owner->address } ) {
        Devmem::Resident::_notice_host_changes($entry);
        return $self->_track( $use, $entry->{buffer} );
    }
    push @{ $self->{sent} }, $use if !$parameter->{is_host_only};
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

    # There is no telling whether a region will use it on the device, so be ready for both.
    $use->{writes} &&= !$buffer->is_read_only;
    push @{ $self->{sent} }, $use;
    return;
}

sub _add_device_only {
    my ( $self, $parameter, $buffer ) = @_;
    my $place = $buffer->place;
    if ( !$parameter->{is_device_ptr} ) {
        refuse( $self->_name($parameter) . " must be $parameter->{wants}, but is " . describe_value($buffer)
                . ' in args, and needs an is_device_ptr clause' );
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
    $self->{signature}->check_stored_type( $parameter, $buffer->_shape->{type}, 'a buffer' );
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
        push @ranges, { start => $use->{start}, size => 0 }
            if !@ranges || $use->{start} >= $ranges[-1]{start} + $ranges[-1]{size};
        $ranges[-1]{size} = max( $ranges[-1]{size}, $use->{start} + $use->{size} - $ranges[-1]{start} );
        $ranges[-1]{writes} ||= $use->{writes};
        push @{ $ranges[-1]{uses} }, $use;
    }
    return @ranges;
}

# Decides where each tracked array is accessed. One that must be right on the host too while the
# function runs leaves the device, and is then sent like an ordinary ndarray.
sub _place_tracked {
    my ($self) = @_;
    my @uses   = @{ $self->{tracked} };
    my %leaves = map { $_->{root} => 1 } grep { $_->{parameter}{may_stay_on_host} && $self->_has_own_memory } @uses;
    for my $use (@uses) {
        my $parameter = $use->{parameter};
        $use->{place} = $parameter->{is_host_only} || $leaves{ $use->{root} } ? PLACE_HOST : $self->{device};
        next if $parameter->{is_host_only};
        if ( $leaves{ $use->{root} } ) {
            devmem_evict( $use->{handle}, $self->{device} ) and fail();
            push @{ $self->{sent} }, $use;
            next;
        }
        $self->_need_one_side($use) if !$parameter->{maps_itself};
        next                        if !$parameter->{is_read_on_host};
        $_->end for Devmem::Access->_begin_on_records( _request( $use, PLACE_HOST, 'read' ) );
        Devmem::Resident::_forget_host_changes( $use->{resident} ) if $use->{resident};
    }
    return;
}

sub _request {
    my ( $range, $place, $mode ) = @_;
    my $root = $range->{root};
    return [ $root, $place, $mode, $range->{start} - devmem_buffer_data( $root->{handle} ), $range->{size} ];
}

sub _open_accesses {
    my ($self) = @_;
    my ( %uses_of, @requests );
    push @{ $uses_of{"$_->{root} $_->{place}"} }, $_ for @{ $self->{tracked} };
    for my $range ( map { _merged( @{ $uses_of{$_} } ) } sort keys %uses_of ) {
        ( $range->{root}, my $place ) = @{ $range->{uses}[0] }{qw(root place)};
        push @requests, _request( $range, $place, $range->{writes} ? 'read_write' : 'read' );
    }
    $self->{accesses} = [ Devmem::Access->_begin_on_records(@requests) ];
    for my $use ( grep { $_->{resident} } @{ $self->{tracked} } ) {
        Devmem::Resident::_forget_host_changes( $use->{resident} ) if $use->{place} == PLACE_HOST;
        $use->{resident}{is_ahead} = 1 if $use->{writes} && $use->{place} != PLACE_HOST;
    }
    return;
}

# Gives the range, or nothing if the function's own clauses do the copying. They cannot if it has
# two arguments in it: libgomp ends the process when two of its mappings overlap in part.
sub _send {
    my ( $self, $range ) = @_;
    my @uses       = @{ $range->{uses} };
    my @parameters = map { $_->{parameter} } @uses;
    return if @uses == 1 && $parameters[0]{maps_itself};
    $self->_need_one_side($_) for @uses;
    if ( any { devmem_is_present( $_, $self->{device} ) } $range->{start}, $range->{start} + $range->{size} - 1 ) {
        Devmem::Error->throw( ALREADY_MAPPED => $self->_name( $parameters[0] )
                . ' is on the device already, through a buffer or a directive; pass that buffer instead' );
    }
    my $name   = "$self->{signature}{name}: " . join ', ', map { $_->{name} // $_->{label} } @parameters;
    my @bytes  = @{$range}{qw(start size)};
    my $buffer = Devmem::Buffer->wrap_address( @bytes, read_only => !$range->{writes}, name => $name );
    $range->{buffer} = $buffer->enter( 'to', $self->{device} );
    $_->{handle}     = $buffer->handle for @uses;
    if ( $range->{writes} && ( $self->{signature}{has_no_image} || any { !$_->{is_followed} } @parameters ) ) {
        $range->{before} = buffer_to_scalar( $bytes[0], $bytes[1] );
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
    if ( 1 < grep { $_->{writes} } @{ $self->{uses} } ) {
        $_->{before} = ${ $_->{values}->copy->get_dataref } for grep { $_->{writes} } @{ $self->{copies} };
    }
    $self->_place_tracked;
    $self->_open_accesses;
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
    if ( $device ne $before && $device ne $host ) {
        $self->{lost} //= $self->_name( $range->{uses}[0]{parameter} )
            . q{ was written both on the device and on the host, and now has only the device's values};
    }
    return $device eq $before;
}

# Another argument may have changed the slice's elements in their parent meanwhile.
sub _assign_copy {
    my ( $self,  $copy )   = @_;
    my ( $slice, $values ) = @{$copy}{qw(slice values)};
    if ( defined $copy->{before} ) {
        return if ${ $values->get_dataref } eq $copy->{before};
        Devmem::Resident::_fetch_origins($slice);
        if ( ${ $slice->copy->get_dataref } ne $copy->{before} ) {
            $self->{lost} //= $self->_name( $copy->{parameter} )
                . ' is a slice with gaps that shares elements with another argument, and both were written';
        }
    }
    $slice .= $values;
    return Devmem::Resident::_changed($slice);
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
    $self->_assign_copy($_) for grep { $_->{writes} } @{ $self->{copies} };
    Devmem::Error->throw( UNSUPPORTED => $self->{lost} ) if $self->{lost};
    return;
}

1;
