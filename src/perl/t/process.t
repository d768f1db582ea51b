use Test2::V0;
use lib 't/lib';
use TestDevmem;

use Config qw(%Config);

sub prints {
    my ( $name, $code, $expected, %environment ) = @_;
    return is run_perl( "use strict; use warnings; \$| = 1; $code", %environment ),
        { status => 0, out => $expected, err => q{} }, $name;
}

# Makes a mapped buffer that prints its label when it is released.
my $LABELLED = <<'PERL';
use Devmem emulate => 1;
use FFI::Platypus::Memory qw(calloc free);
sub labelled {
    my ($label) = @_;
    return Devmem::Buffer->wrap_address( calloc( 1, 2**20 ), 2**20,
        on_release => sub { print $label; free $_[0] } )->enter('to');
}
PERL

my $has_pdl =  eval { require PDL::Lite };

prints 'loading is silent, and needs no compiler or PDL',
    'use Devmem; print grep { /PDL|Inline/ } keys %INC', q{}, PATH => '/nonexistent';

like run_perl( 'use Devmem', DEVMEM_LIBRARY => '/nonexistent' ),
    { status => T(), err => qr/DEVMEM_LIBRARY is '.nonexistent', but there is no libdevmem/ };
like run_perl( 'use Devmem', DEVMEM_LIBRARY => __FILE__ ), { status => T(), err => qr/does not load/ };
like run_perl('use Devmem emulate => "two"'), { status => T(), err => qr/not 'two' at -e line 1/ };

prints 'a global buffer that is still mapped at the end', $LABELLED . 'our $b = labelled("freed")', 'freed';

is run_perl( $LABELLED . 'my $b = labelled(""); exit 3' )->{status}, 3, 'the exit status is kept';

prints 'global slices and storage end before the memory under them', $LABELLED . <<'PERL', 'storage,host,';
my $owner = Devmem::Buffer->new( 8, on => 0 );
our $storage = Devmem::Buffer->adopt( $owner->address(0), 8, on => 0, on_release => sub { print 'storage,' } );
our $parent  = labelled('host,')->exit('release');
our $slice   = $parent->slice( 0, 8 )->enter_onto( $storage, 'alloc' );
undef $storage;
PERL

prints 'a destructor leaves $@ alone',
    'use Devmem; eval { my $b = Devmem::Buffer->wrap_address( 0, 0, on_release => sub { eval {1} } ); die "kept\n" }; print $@',
    "kept\n";

prints 'fork', $LABELLED . <<'PERL', 'FORKED,a,parent,a,';
my $buffer = labelled('a,');
my $child  = fork;
if ( !$child ) { eval { $buffer->update('from') }; print $@->status, ','; exit }
waitpid $child, 0;
$buffer->update('from');
print 'parent,' if $? == 0;
PERL

prints 'a log callback during global destruction',
    'use Devmem emulate => 1, log => "info"; Devmem->configure( on_log => sub { } ); open STDERR, ">", "/dev/null";'
    . 'our @b = map { Devmem::Buffer->new(1)->enter("to") } 1 .. 50', q{};

SKIP: {
    skip 'PDL is not installed' if !$has_pdl;
    my $result = run_perl(<<'PERL');
use Devmem;
sub User::DESTROY { print $_[0]{view}->at(9) if defined $_[0]{view} }

# Perl lets go of references by their place in memory, so try each order of the three kinds.
our ( @slots, @padding );
for my $round ( 0 .. 5 ) {
    my $data = {};
    my %slot;
    my @order = ( qw(view user buffer) x 2 )[ $round % 3 .. $round % 3 + 2 ];
    for my $kind ( $round < 3 ? @order : reverse @order ) {
        push @padding, [ (1) x 2000 ];
        $slot{$kind} = $kind eq 'view' ? \$data->{view} : \$slots[@slots];
    }
    ${ $slot{buffer} } = Devmem::Buffer->new( 2**26 )->write( 9, "\5" );
    ${ $slot{view} }   = ${ $slot{buffer} }->pdl;
    ${ $slot{user} }   = bless $data, 'User';
}
PERL
    like $result, { status => 0, out => qr/\A5+\z/ }, 'views are valid during global destruction';
}

SKIP: {
    skip 'this perl has no threads' if !$Config{useithreads};
    prints 'each thread frees its own buffers, once', 'use threads;' . $LABELLED . <<'PERL', 'thread,1,main,';
our $main = labelled('main,');
threads->create( sub { our $own = labelled('thread,'); return } )->join;
print Devmem->device->stats->{mappings}, ',';
$main->update('from');
PERL

    prints 'each thread finds its own buffers', <<'PERL', '0,1,1';
use threads;
use Devmem;
my $buffer = Devmem::Buffer->new(8);
my ( $address, $slice ) = ( $buffer->address, $buffer->slice(1) );
sub found { return Devmem::Buffer->find(@_) ? 1 : 0 }
print threads->create( sub { my $own = Devmem::Buffer->new(8); found($address) . ',' . found( $own->address ) } )->join;
print ',', found($address);
PERL

    prints 'a thread has its own copy of a wrapped string', <<'PERL', 'ab,a';
use threads;
use Devmem;
my $string = 'a';
my $buffer = Devmem::Buffer->wrap( \$string );
print threads->create( sub { $string .= 'b' } )->join, ',', $buffer->read;
PERL

    like run_perl(<<'PERL'), { status => 0, out => 'UNSUPPORTED', err => qr/again.*destroyed/s }, 'the log';
use Devmem log => 'info';
Devmem->configure( on_log => sub { print 'called' } );
require threads;
threads->create( sub { our $own = Devmem::Buffer->new(1); return } )->join;
eval { Devmem->configure( on_log => sub { } ) };
print $@->status;
PERL

    skip 'PDL is not installed' if !$has_pdl;
    prints 'views and threads', 'use threads;' . $LABELLED . <<'PERL', 'thread,7main,';
our $view = labelled('main,')->pdl;
our $wrapped = Devmem::Buffer->wrap( our $ndarray = PDL->zeroes(100) );
{ no warnings 'once'; $PDL::no_clone_skip_warning = 1 }
$view .= 7;
threads->create( sub { our $own = labelled('thread,')->pdl; return } )->join;
print $view->at(0);
PERL
}

done_testing;
