# Every way to load the Task::MemManager family, each in a fresh perl.
use 5.020;
use warnings;

use Test2::V0;
use FindBin;
use lib "$FindBin::Bin/lib", "$FindBin::Bin/lib/Compat/plugins";
use TestDevmem;

my $PRELUDE = <<'PERL';
use Devmem::Compat emulate => 1;
sub try { print eval { $_[0]->(); 1 } ? 'ok ' : $@->status . ' ' }
sub make { my $name = shift; try sub { Task::MemManager->new( 1, 1, { allocator => $name } ) } }
sub move {
    my @device = @_;
    try sub {
        Task::MemManager->new( 1, 1 )->device_movement( action => 'enter', direction => 'to', @device );
    };
}
sub view { print Task::MemManager->new( 1, 1 )->create_view(shift) ? 'view ' : 'none ' }
PERL

sub prints {
    my ( $name, $code, $out, $err ) = @_;
    return is run_perl( "use warnings; $PRELUDE#line 1 script\n$code", DEBUG => undef ),
        { status => 0, out => $out, err => $err // q{} }, $name;
}

prints 'loading everything twice is silent',
    join( q{}, map { "use Task::MemManager$_; " } ( q{}, qw(::Device ::View ::View::PDL) ) x 2 )
    . 'use Task::MemManager::PerlAlloc; use Task::MemManager::CMalloc; use Devmem::Compat;', q{};
prints 'nothing is exported',
    'package Empty; use Task::MemManager Device => "X"; print grep { Empty->can($_) } keys %Empty::', q{};
prints 'each module keeps its version',
    'use Task::MemManager 0.08; use Task::MemManager::Device 0.02; use Task::MemManager::View 0.04;'
    . 'print join " ", map { "Task::MemManager$_"->VERSION } "", "::Device", "::View"', '0.10 0.02 0.04';

prints 'PerlAlloc needs no import, and CMalloc does',
    'use Task::MemManager (); use Task::MemManager::CMalloc; make "PerlAlloc"; make "CMalloc"',
    'ok MODULE ';
prints 'keys in any case, and other keys ignored',
    'use Task::MemManager aLLocator => "CMalloc", DEVICE => "AMD_GPU", view => "Span", colour => 1;'
    . 'make "CMalloc"; move device => "AMD_GPU"; move; view "Span"', 'ok ok ok view ';
prints 'lists, and imports that add up',
    'use Task::MemManager Allocator => ["CMalloc"], Device => [qw(A B)], View => ["Span"];'
    . 'use Task::MemManager Allocator => "Logged"; make $_ for qw(CMalloc Logged); move device => "B"',
    'ok ok ok ';
prints 'an import leaves the default allocator alone',
    'use Task::MemManager Allocator => "CMalloc"; print ${ Task::MemManager->new( 2, 1, { init_value => "x" } ) }',
    'xx';
prints 'another kind of reference', 'use Task::MemManager Allocator => {};', q{},
    match qr/\AAllocator takes a name or an array reference .* at script line 1[.]\n\z/;
prints 'a false Device or View', 'use Task::MemManager Device => 0, View => undef; move', 'MODULE ';
prints 'an unknown allocator', 'use Task::MemManager Allocator => [ "Nope", "../x" ]; make "Nope"',
    'MODULE ';
prints 'an incomplete allocator', 'use Task::MemManager Allocator => "NoFree"; make "NoFree"', 'MODULE ',
    match qr/NoFree is not used, since it lacks free/;

prints 'NVIDIA_GPU is always added, and any identifier works',
    'use Task::MemManager::Device qw(My_1 My_1); move; move device => $_ for qw(My_1 AMD_GPU)',
    'ok ok MODULE ';
prints 'an empty import list, then install_device_modules',
    'use Task::MemManager::Device (); move; Task::MemManager::Device->install_device_modules("X");'
    . 'move; move device => "X"', 'MODULE ok ok ';
prints 'a device name that is no identifier', 'try sub { Task::MemManager::Device->import("a b") }',
    'MODULE ';
prints 'a device module that fails to build is reported',
    'eval { Task::MemManager::Device->import("BROKEN") }; print $@', match qr/the compiler refused BROKEN/;

prints 'unknown views are ignored, then install_view_modules',
    'use Task::MemManager::View "Nope"; view $_ for qw(Nope Span);'
    . 'Task::MemManager::View->install_view_modules("Span"); view "Span"', 'none none view ';
prints 'an incomplete view', 'use Task::MemManager::View "NoClone"; view "NoClone"', 'none ',
    match qr/NoClone is not used, since it lacks clone_view/;
prints 'only a view import loads PDL',
    'use Task::MemManager Device => "X"; print $INC{"PDL/Core.pm"} // "no"', 'no';
prints 'without PDL, only a PDL view fails',
    q{BEGIN { unshift @INC, sub { die "Can't locate PDL.pm in \@INC\n" if $_[1] eq 'PDL.pm'; return } }}
    . 'use Task::MemManager::View "Span"; view "Span"; try sub { view "PDL" }', 'view UNSUPPORTED ';
SKIP: {
    skip 'PDL is not installed', 3 if !grep { -f "$_/PDL.pm" } @INC;
    prints "use Task::MemManager$_ gives PDL views",
        "use Task::MemManager$_; print Task::MemManager->new( 3, 1, { init_value => 2 } )->create_view('PDL')->sum",
        6
        for q{}, '::View', '::View::PDL';
}

my $original = "use lib '$FindBin::Bin/lib/Compat/original';";
prints 'an installed original loses',
    "$original use Task::MemManager Allocator => 'CMalloc'; use Task::MemManager::CMalloc; make 'CMalloc'",
    'ok ';
like run_perl("$original use Task::MemManager; use Devmem::Compat;")->{err},
    qr/Task::MemManager is already loaded; load Devmem::Compat before it/, 'unless it was loaded first';
is run_perl(
    'use Task::MemManager::Device; my $x = Task::MemManager->new( 2, 3 );'
        . '$x->device_movement( action => "enter", direction => "to", device_id => 1 ); print $x->get_buffer_size',
    PERL5OPT => '-MDevmem::Compat=emulate,2',
    DEBUG    => undef
    ),
    { status => 0, out => 6, err => q{} }, 'the -M switch';

subtest DEBUG => sub {
    my $script = $PRELUDE . <<'PERL';
use Task::MemManager::Device;
my $buffer = Task::MemManager->new( 8, 1 );
$buffer->device_movement( action => $_, direction => 'to' ) for qw(enter update);
try sub { $buffer->new( 1, 1 ) };
try sub { Task::MemManager->consume( \$_, 1, 1, { delayed_gc => 0 } ) } for undef, '';
$buffer->$_('Nope') for qw(create_view get_view clone_view delete_view);
Task::MemManager->create_view('PDL');
PERL
    is run_perl( $script, DEBUG => 0 ), { status => 0, out => 'ok ok ok ', err => q{} }, 'off';
    my $run = run_perl( $script, DEBUG => 1 );
    like $run->{out}, qr/$_/, "traces $_"
        for 'device NVIDIA_GPU', 'PerlAlloc gave 8 bytes', 'enter to', 'update to', 'destroying';
    like $run->{out}, qr/(?:ARGUMENT ){3}/, 'checks the constructors';
    is scalar( () = $run->{err} =~ / at -e line /g ), 5, 'warns of each undef from a view method';
};

done_testing;
