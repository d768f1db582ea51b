# Programs depend on everything in interface.txt, so nothing may leave it, and all that is public must
# be in it. With --update this adds what is new. It never removes a line.
use 5.020;
use warnings;

use Test2::V0;
use FindBin;
use List::Util qw(uniq);
use lib "$FindBin::Bin/lib";
use mro;
use TestDevmem qw(public_pod);

use Devmem emulate => 1;
use Devmem::Compat;
use Devmem::Kernel;
use Devmem::Kernel::Cache qw(read_file write_file);
use Task::MemManager Device => 'NVIDIA_GPU';

my $LIST   = "$FindBin::Bin/interface.txt";
my $UPDATE = 'cd src/perl && DEVMEM_LIBRARY=../../build/dev/lib perl -Ilib t/interface.t --update';

my %pod_of   = public_pod();
my @packages = (
    keys %pod_of, 'Task::MemManager',
    map { "Task::MemManager::$_" } qw(CMalloc Device Device::NVIDIA_GPU PerlAlloc View View::PDL)
);

my $buffer   = Devmem::Buffer->new( 8, tracked => 1 );
my $access   = Devmem::Buffer->new( 8, tracked => 1 )->access('read');
my $queue    = Devmem::Queue->new;
my $pipeline = Devmem::Pipeline->new( inputs => [ \'bytes' ] );
my $old      = Task::MemManager->new( 8, 1 );

# Calls that lack only their options: the invocant, the method and its other arguments.
my @CALLS = (
    [ 'Devmem', 'configure' ],
    [ 'Devmem', 'import' ],
    ( map { [ 'Devmem::Buffer', $_, 1 ] } qw(find from_bytes new) ),
    ( map { [ 'Devmem::Buffer', $_, 1, 1 ] } qw(adopt borrow wrap_address) ),
    [ 'Devmem::Buffer', 'wrap',        \'bytes' ],
    [ 'Devmem::Buffer', 'from_dlpack', Devmem::Buffer->new(8)->to_dlpack ],
    ( map { [ $buffer, $_ ] } qw(address clone device_pointer dlpack_device evict is_mapped mapped_range) ),
    ( map { [ $buffer, $_ ] } qw(pdl read slice stale_bytes to_dlpack) ),
    ( map { [ $buffer, $_, 'to' ] } qw(enter exit update update_rect) ),
    ( map { [ $buffer, $_, $buffer ] } qw(copy_from copy_rect_from) ),
    [ $buffer, 'access', 'read' ],
    [ $buffer, 'fill',   'x' ],
    [ $buffer, 'write',  0, 'x' ],
    [ $access, 'read' ],
    ( map { [ $queue, $_, $buffer, 'to' ] } qw(enter update) ),
    [ $queue, 'copy', $buffer, $buffer ],
    [ $queue, 'prefetch', $buffer ],
    [ 'Devmem::Pipeline', 'new' ],
    [ $pipeline,          'run',   sub { } ],
    [ 'Devmem::Tensor',   'adopt', 1 ],
    ( map { [ 'Devmem::Kernel', $_ ] } qw(compile flags inline_config) ),
    [ $old, 'device_movement' ],
);

# ---- The interface as it is ----

# Whatever a user could take for a method, but not the hooks that Perl and Storable call.
sub methods_of {
    my ($package) = @_;
    my @names = do {
        no strict 'refs';    ## no critic (ProhibitNoStrict)
        map { keys %{"${_}::"} } @{ mro::get_linear_isa($package) };
    };
    @names = grep { /\A[[:alpha:]]\w*\z/x && !/\A(?:CLONE|DESTROY|STORABLE_)/x } uniq @names;
    @names = grep { $package->can($_) && !/\A(?:VERSION|can|isa)\z/x } @names;

    # From Perl 5.40 on, every package inherits an empty import and unimport.
    return grep { $package->can($_) != ( UNIVERSAL->can($_) // 0 ) } @names;
}

sub exports_of {
    my ($package) = @_;
    no strict 'refs';    ## no critic (ProhibitNoStrict)
    return ( @{"${package}::EXPORT"}, @{"${package}::EXPORT_OK"} );
}

# A method that refuses an option names those that it takes.
sub options_of {
    my ($call) = @_;
    my $error = dies { my @results = $call->( no_such_option => 1 ) };
    return ( $error // q{} ) =~ /the[ ]options[ ]are[ ](\w+(?:,[ ]\w+)*)/x ? split /,[ ]/x, $1 : ();
}

sub present {
    my @lines;
    for my $package (@packages) {
        push @lines, $package, ( map { "$package method $_" } methods_of($package) ),
            map { "$package export $_" } exports_of($package);
    }
    for my $call (@CALLS) {
        my ( $invocant, $method, @arguments ) = @{$call};
        push @lines, map { ( ref $invocant || $invocant ) . " method $method option $_" }
            options_of( sub { $invocant->$method( @arguments, @_ ) } );
    }
    push @lines, map { "Devmem method configure option emulate_link key $_" }
        options_of( sub { Devmem->configure( emulate_link => {@_} ) } );

    my $chunk;
    my %hash_of = (
        'Devmem method pinned_stats'       => Devmem->pinned_stats,
        'Devmem::Device method properties' => Devmem->device->properties,
        'Devmem::Device method stats'      => Devmem->device->stats,
        'Devmem::Pipeline method report'   => $pipeline->run( sub { ($chunk) = @_ } )->report,
    );
    $hash_of{'Devmem::Pipeline method run'} = $chunk;
    for my $method ( keys %hash_of ) {
        push @lines, map { "$method key $_" } keys %{ $hash_of{$method} };
    }
    return @lines;
}

# ---- The interface as the POD has it ----

# The methods that head items and sections, each with the options in its parentheses or in the items
# that follow it.
sub documented {
    my ($module) = @_;
    my ( @lines, $owner, @methods );
    for my $heading ( $pod_of{$module} =~ /^=((?:item|head\d)[ ].*)/gmx ) {
        if ( $heading =~ /\Ahead1/x ) {
            $owner   = $module eq 'Devmem::Compat' ? 'Task::MemManager' : $module;
            $owner   = 'Devmem::Buffer' if $heading =~ /OF[ ]A[ ]BUFFER/x;
            @methods = ();
        }
        my ($text) = $heading =~ /\A\w+[ ](?!use[ ])(?:[\w:]+->)?([[:lower:]].*)/x or next;
        if ( my ($options) = $text =~ /\A([\w, ]+)=>/x ) {
            for my $method ( @methods ? @methods : methods_of($owner) ) {
                push @lines, map { "$owner method $method option $_" } $options =~ /\w+/gx;
            }
            next;
        }
        @methods = ();
        while ( $text =~ /(\w+)([(](?:[^()]++|(?2))*[)])?/gx ) {
            my ( $method, $arguments ) = ( $1, $2 // q{} );
            push @methods, $method;
            push @lines, "$owner method $method";
            push @lines, map { "$owner method $method option $_" } $arguments =~ /(\w+)[ ]=>/gx;
        }
    }
    return @lines;
}

# ---- The comparison ----

sub without {
    my ( $lines, @others ) = @_;
    my %is_other = map { $_ => 1 } @others;
    return [ sort grep { !$is_other{$_} } uniq @{$lines} ];
}

my @present    = present();
my @documented = map { documented($_) } keys %pod_of;
my @listed     = split /\n/x, read_file($LIST) // q{};
if ( "@ARGV" eq '--update' ) {
    @listed = sort( uniq( @listed, @present ) );
    write_file( $LIST, join q{}, map { "$_\n" } @listed );
}

is without( \@listed, @present ), [], 'nothing on the list has gone';
is without( [ @present, @documented ], @listed ), [], 'all that is public or documented is on the list'
    or diag "Make it private, or add it with: $UPDATE\nA method's options are found through \@CALLS.";
is without( [ grep { /\ADevmem\S*[ ]method[ ](?!import\z)\w+\z/x } @present ], @documented ), [],
    'every public method is documented';
is without( [ methods_of( ref Devmem::Buffer->wrap( \'bytes', read_only => 1 ) ) ], methods_of('Devmem::Buffer') ),
    [], 'a wrapped string has no others';

done_testing;
