# Pipelines. An emulated device's addresses are host addresses, so Perl can play the kernel.
use 5.020;
use warnings;

use lib 't/lib';
use Test2::V0;
use FFI::Platypus::Buffer qw(buffer_to_scalar scalar_to_buffer);
use FFI::Platypus::Memory qw(memcpy);
use List::Util qw(sum0);
use TestDevmem;

use Devmem emulate => 2;

sub peek {
    my ( $address, $count ) = @_;
    return unpack 'l*', buffer_to_scalar( $address, 4 * $count );
}

sub poke {
    my ( $address, @values ) = @_;
    my $bytes = pack 'l*', @values;
    my ( $from, $size ) = scalar_to_buffer($bytes);
    memcpy( $address, $from, $size );
    return;
}

sub double {
    my ($chunk) = @_;
    return poke( $chunk->{outputs}[0], map { 2 * $_ } peek( $chunk->{inputs}[0], $chunk->{count} ) );
}

sub in_use { return sum0 map { $_->stats->{in_use} } Devmem->devices }

# A pipeline from 1 .. 95 to zeros, in ten chunks, and its output.
sub doubler {
    my @options = @_;
    my ( $in, $out ) = ( pack( 'l*', 1 .. 95 ), "\0" x 380 );
    my @arrays = ( inputs => [ [ \$in, 4 ] ], outputs => [ [ \$out, 4 ] ] );
    return ( Devmem::Pipeline->new( @arrays, chunk_size => 10, @options ), \$out );
}

subtest 'strings, with progress' => sub {
    my ( $pipeline, $out ) = doubler();
    my @heard;
    is $pipeline->report, undef, 'no report before a run';
    $pipeline->run( \&double, progress => sub { push @heard, [@_]; return } );
    is [ unpack 'l*', ${$out} ], [ map { 2 * $_ } 1 .. 95 ], 'the result';
    is [ @heard[ 0, -1 ] ], [ [ 10, 95 ], [ 95, 95 ] ], 'progress from the first chunk to the last';
    is $pipeline->report,
        { chunk_size => 10, chunks => 10, finished_chunks => 10, finished_elements => 95, unfinished => [] },
        'the report';
    ok lives { ${$out} .= 'x' }, 'the string is free again';
    is in_use(), 0, 'and so is the device';
};

subtest 'buffers, with a halo, on two devices' => sub {
    my $in  = Devmem::Buffer->from_bytes( pack( 'l*', 1 .. 50 ), element_size => 4 );
    my $out = Devmem::Buffer->new( 50, 4 );
    my %devices;
    my @options = ( halo => [ 1, 2 ], chunk_size => 7, devices => [ Devmem->devices ] );
    Devmem::Pipeline->new( inputs => [$in], outputs => [$out], @options )->run(
        sub {
            my ($chunk) = @_;
            my ( $before, $count, $after ) = @{$chunk}{qw(halo_before count halo_after)};
            $devices{ $chunk->{device} } = 1;
            $in->destroy;    # the run has its own hold
            my @values = peek( $chunk->{inputs}[0] - 4 * $before, $before + $count + $after );
            @values = ( (0) x ( 1 - $before ), @values, 0, 0 );
            poke( $chunk->{outputs}[0], map { sum0 @values[ $_ .. $_ + 3 ] } 0 .. $count - 1 );
        }
    );
    is [ unpack 'l*', $out->read ], [ map { sum0 grep { $_ <= 50 } $_ - 1 .. $_ + 2 } 1 .. 50 ], 'the sums';
    is \%devices, { 0 => 1, 1 => 1 }, 'both devices worked';
};

subtest 'an ndarray in place, a row at a time' => sub {
    skip_all 'PDL is not installed' if !eval { require PDL::Lite; 1 };
    my $matrix = PDL->sequence( PDL::long(), 3, 5 );
    my $rows   = sub {
        my ($chunk) = @_;
        my $address = $chunk->{in_place}[0];
        poke( $address, map { $_ + 100 * $chunk->{first} } peek( $address, 3 * $chunk->{count} ) );
    };
    Devmem::Pipeline->new( in_place => [ [ $matrix, 12 ] ], chunk_size => 2 )->run($rows);
    is [ $matrix->list ], [ 0 .. 5, 206 .. 211, 412 .. 414 ], 'the result';

    my $doubled = PDL->zeroes( PDL::long(), 15 );
    Devmem::Pipeline->new( inputs => [$matrix], outputs => [$doubled] )->run( \&double );
    is [ $doubled->list ], [ map { 2 * $_ } $matrix->list ], 'elements of its own type';
};

subtest 'a die cleans up, and propagates' => sub {
    my ( $pipeline, $out ) = doubler();
    my $error = { reason => 'mine' };
    ref_is dies { $pipeline->run( sub { double(@_); die $error if $_[0]{index} == 3 } ) }, $error, 'the error';
    is $pipeline->report->{unfinished}, [ 3 .. 9 ], 'the report';
    is [ unpack 'l*', ${$out} ], [ ( map { 2 * $_ } 1 .. 30 ), (0) x 65 ], 'only finished chunks came back';
    is in_use(), 0, 'nothing is left on the device';
    ok lives { ${$out} = "\0" x 380 }, 'the string is free again';
    is dies { $pipeline->run( \&double, progress => sub { die "bored\n" } ) }, "bored\n", 'from progress too';
    is $pipeline->run( \&double )->report->{finished_elements}, 95, 'it can run again';
};

subtest 'cancelling' => sub {
    my ($pipeline) = doubler();
    is status_of { $pipeline->run( sub { $pipeline->cancel if $_[0]{index} == 4 } ) }, 'CANCELLED', 'the status';
    is $pipeline->report->{unfinished}, [ 5 .. 9 ], 'that chunk finished';
    is status_of { $pipeline->run( \&double, progress => sub { $pipeline->cancel } ) }, 'CANCELLED', 'from progress';
    is status_of { $pipeline->cancel->run( \&double ) }, 'no error', 'between runs it does nothing';
    is status_of { $pipeline->run( sub { $pipeline->run( \&double ) } ) }, 'BUSY', 'no run inside a run';
};

subtest 'exit in a callback' => sub {
    my $result = run_perl( <<'PERL' );
use Devmem emulate => 1;
my $bytes = 'x' x 20e6;
Devmem::Pipeline->new( in_place => [ \$bytes ] )->run( sub { exit 3 if $_[0]{index} == 2 } );
PERL
    is $result, { status => 3, out => q{}, err => q{} }, 'is clean';
};

subtest 'bad arguments' => sub {
    my ( $four, $six ) = ( 'abcd', 'abcdef' );
    my @cases = (
        [ ARGUMENT  => 'at least one array' ],
        [ ARGUMENT  => 'no option',          input    => [ \$four ] ],
        [ ARGUMENT  => 'array reference',    inputs   => \$four ],
        [ ARGUMENT  => 'reference to a str', inputs   => [$four] ],
        [ ARGUMENT  => 'at least 1',         inputs   => [ [ \$four, 0 ] ] ],
        [ ARGUMENT  => 'no whole number',    inputs   => [ [ \$six,  4 ] ] ],
        [ ARGUMENT  => 'different numbers',  inputs   => [ \$four, \$six ] ],
        [ ARGUMENT  => 'constant',           outputs  => [ \'fixed' ] ],
        [ ARGUMENT  => 'the halo',           inputs   => [ \$four ], halo    => -1 ],
        [ ARGUMENT  => 'at least one dev',   inputs   => [ \$four ], devices => [] ],
        [ NO_DEVICE => '9',                  inputs   => [ \$four ], devices => [9] ],
        [ RANGE     => 'too short',          inputs   => [ \$four ], count   => 5 ],
        [ OVERLAP   => 'halo',               in_place => [ \$four ], halo    => 1 ],
    );
    for my $case (@cases) {
        my ( $status, $words, @options ) = @{$case};
        my $error = dies { Devmem::Pipeline->new(@options)->run( sub { } ) };
        like [ $error->status, $error->message ], [ $status, qr/\Q$words/ ], $words;
    }
    is status_of { ( doubler() )[0]->run('double') }, 'ARGUMENT', 'a kernel that is no code';
    ok lives { $four .= $six .= 'x' }, 'no string stayed pinned';
};

done_testing;
