#!/usr/bin/perl
# Follows docs/tutorial.md in the current folder, which must look like the top of a built checkout.
# The commands of its transcripts run in one shell, and each must print what the page shows. There "..."
# stands for any text. Each block of C must be a part of one of the tutorial's source files.
use 5.020;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../../support";
use Slurp qw(slurp);

my $top     = "$FindBin::Bin/../../..";
my $page    = slurp("$top/docs/tutorial.md");
my @sources = map { slurp("$top/examples/tutorial/$_.c") } qw(directives mapped tracked);
my @problems;

for my $code ( $page =~ /^```c\n(.*?)^```$/msg ) {
    push @problems, "this code is in none of the sources:\n$code" if !grep { index( $_, $code ) >= 0 } @sources;
}

my @steps = map { [ split /\n/, $_, 2 ] } map { grep { length } split /^[\$] /m } $page =~ /^```console\n(.*?)^```$/msg;
die "the tutorial has no commands\n" if !@steps;
my $script = join q{}, map { "$_->[0]\nprintf '\\0'\n" } @steps;
open my $shell, '-|', 'sh', '-c', "exec 2>&1\n$script" or die "sh: $!\n";
my @outputs = do { local $/ = "\0"; map { s/\0\z//r } <$shell> };
close $shell;

for my $step (@steps) {
    my ( $command, $shown ) = @{$step};
    my $output  = shift(@outputs) // "nothing, as the shell had ended\n";
    my $pattern = join q{}, map { $_ eq "...\n" ? '(?:.*\n)*' : quotemeta =~ s/(?:\\[.]){3}/.*/gr } split /^/, $shown;
    push @problems, "$command\nshould print:\n${shown}but prints:\n$output" if $output !~ /\A$pattern\z/;
}
die join "\n", @problems if @problems;
say scalar(@steps), ' commands print what the tutorial shows';
