# Runs the tutorial's two programs on an emulated device. They must print what their comments say.
use 5.020;
use warnings;

use Test2::V0;
use Test2::Require::Module 'PDL';
use File::Spec;
use File::Temp;
use FindBin;
use lib "$FindBin::Bin/lib";
use TestDevmem qw(run_manual_code);

use Devmem::Kernel::Cache qw(read_file);

skip_all 'gcc is not installed' if !grep { -x "$_/gcc" } File::Spec->path;

my $cache = File::Temp->newdir;
my @parts = split /^=head1[ ]FORKED[ ]WORKERS$/mx, read_file("$FindBin::Bin/../lib/Devmem/Tutorial.pod");
is scalar @parts, 2, 'there are two programs';

for my $part (@parts) {
    my $code = join q{}, $part =~ /^[ ]{4}(.*\n)/gmx;
    my $run  = run_manual_code( $code, $cache );
    like $run, { status => 0, out => join q{}, $code =~ /[#][ ]prints[ ](.*\n)/gx }, 'it prints that' or diag $run->{err};
}

done_testing;
