# Runs each module's SYNOPSIS on an emulated device. It must print what its comments say it prints.
use 5.020;
use warnings;

use Test2::V0;
use File::Spec;
use File::Temp;
use FindBin;
use lib "$FindBin::Bin/lib";
use TestDevmem qw(public_pod run_manual_code);

my %pod_of = public_pod();
my $cache  = File::Temp->newdir;

# The verbatim lines, less any shell commands.
sub synopsis {
    my ($module) = @_;
    my ($text)   = $pod_of{$module} =~ /^=head1[ ]SYNOPSIS\n(.*?)^=head1/msx or die "$module has no SYNOPSIS\n";
    return join q{}, grep { !/\Aperl[ ]/x } $text =~ /^[ ]{4}(.*\n)/gmx;
}

my ($twice) = synopsis('Devmem') =~ /(use[ ]Devmem::Kernel;.*?^[)];\n)/msx;

sub check_synopsis {
    my ($module) = @_;
    my $code = synopsis($module);
    $code = $twice . $code if $code =~ /[\$]twice,[ ]from[ ]the[ ]synopsis/x;
    skip_all 'gcc is not installed' if $code =~ /Devmem::Kernel/x && !grep { -x "$_/gcc" } File::Spec->path;
    skip_all 'PDL is not installed' if $code =~ /pdl/ix           && !grep { -f "$_/PDL.pm" } @INC;

    my @expected = $code =~ /[#].*\bprints[ ](.*\n)/gx;
    ok scalar @expected, 'says what it prints';
    my $run = run_manual_code( $code, $cache );
    like $run, { status => 0, out => join q{}, @expected }, 'and prints that' or diag $run->{err};
    return;
}

subtest $_ => \&check_synopsis, $_ for sort keys %pod_of;

done_testing;
