# Runs each example on emulated devices, and then again without each one of its copies.
use 5.020;
use warnings;

use Test2::V0;
use File::Spec;
use File::Temp;
use FindBin;
use lib "$FindBin::Bin/lib";
use TestDevmem qw(run_perl);

use Devmem::Kernel::Cache qw(read_file write_file);

skip_all 'gcc is not installed' if !grep { -x "$_/gcc" } File::Spec->path;

my $directory = "$FindBin::Bin/../examples";
my $scratch   = File::Temp->newdir;
my %FILE_OF   = (PDL => 'PDL.pm', Inline => 'Inline/C.pm');

# What each kind of copy becomes when its bytes do not move.
my %WITHOUT_COPY = (
    q{enter('to'}    => q{enter('alloc'},
    q{exit('from'}   => q{exit('release'},
    q{update('to'}   => q{${\ sub { }}(0},
    q{update('from'} => q{${\ sub { }}(0},
);
my $COPY = join q{|}, map { quotemeta } keys %WITHOUT_COPY;

sub run_example {
    my ($path) = @_;
    return run_perl(
        'exec $^X, (map { "-I$_" } @INC), $ENV{TEST_EXAMPLE}',
        TEST_EXAMPLE          => $path,
        DEVMEM_EMULATE        => 2,
        DEVMEM_EMULATE_POISON => 1,
        DEVMEM_CACHE          => "$scratch/cache",

        # Thousands of short parallel regions crawl when other tests hold the cores.
        OMP_NUM_THREADS => 2,
        OMP_WAIT_POLICY => 'passive',
    );
}

sub check_example {
    my ($name) = @_;
    my $source = read_file("$directory/$name");
    for my $file (map { $FILE_OF{$_} // () } $source =~ /^use[ ](\w+)/gmx) {
        skip_all "$file is not installed" if !grep { -f "$_/$file" } @INC;
    }

    my $run = run_example("$directory/$name");
    is $run->{status}, 0, 'passes its own check';
    like $run->{out}, qr/[ ]on[ ].*emulated/ix, 'on an emulated device';
    is $run->{err} =~ s/^.*no[ ]offload[ ]compiler.*\n//mxr, q{}, 'with no warning';

    my $copies = 0;
    while ($source =~ /->($COPY)/gx) {
        my ($copy, $start, $broken) = ($1, $-[1], $source);
        substr $broken, $start, length $copy, $WITHOUT_COPY{$copy};
        write_file("$scratch/$name", $broken);
        like run_example("$scratch/$name"), { status => T(), err => qr/^wrong[ ]result/mx },
          "fails without $copy)";
        $copies++;
    }
    ok $copies, 'has copies to remove';
    return;
}

opendir my $entries, $directory or die "$directory: $!\n";
my @examples = sort grep { /[.]pl\z/x } readdir $entries;
ok scalar @examples, 'there are examples';
subtest $_ => \&check_example, $_ for @examples;

done_testing;
