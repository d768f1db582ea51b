#!/usr/bin/perl
# Compares the C++ headers' public declarations with the record of what has been released.
#
#   interface.pl INCLUDE_DIR RECORD            fails on a removal, a change or an unrecorded addition
#   interface.pl INCLUDE_DIR RECORD --record   fails on the first two, and records the additions
#
# Templates and inline functions leave no symbols to compare, so this reads the text. It relies on
# the headers' style: braces only open scopes, bodies and member initialisers.
use 5.020;
use warnings;

use FindBin;
use lib "$FindBin::RealBin/../support";
use Slurp qw(slurp);

my ( $include, $record, $recording ) = @ARGV;
defined $record or die "usage: interface.pl INCLUDE_DIR RECORD [--record]\n";

sub tidy {
    my ($text) = @_;
    $text =~ s/\bDEVMEM_(?:API|LIFETIME_BOUND_)\b//g;
    $text =~ s/(?:\)|noexcept)\K\s+:\s.*//s;    # This is a constructor's list of initialisers.
    return $text =~ s/\s+/ /gr =~ s/^ | $//gr =~ s/([(<]) /$1/gr;
}

# Each public declaration of a header, as "scope: declaration".
sub declarations {
    my ($text) = @_;
    $text =~ s{/\*.*?\*/|//[^\n]*|^\#[^\n]*|"(?:[^"\\\n]|\\.)*"}{}gms;
    my @scopes = ( { name => '', is_open => 1, is_public => 1 } );
    my @found;
    while ( $text =~ /\G([^{};]*)([{};])/gc ) {
        my ( $head, $end, $scope ) = ( $1, $2, $scopes[-1] );
        $scope->{is_public} = $1 ne 'private' if $head =~ s/^.*\b(public|protected|private):(?!:)//s;
        $head = tidy($head);
        my $is_visible = $scope->{is_open} && $scope->{is_public};
        my @listed     = $scope->{is_enum} ? split /, /, $head : $head;
        push @found, map {"$scope->{name}: $_"} grep { /\S/ && !/^(?:namespace|static_assert)\b/ } @listed
          if $is_visible;
        pop @scopes if $end eq '}';
        next        if $end ne '{';

        my ( $kind, $name ) = $head =~ /^(?:template <[^>]*> )?(namespace|enum class|class|struct) (?:\[\[\w+\]\] )?(\w+)/;
        push @scopes,
          {
            name      => join( '::', $scope->{name} || (), $name // () ),
            is_open   => $is_visible && $kind && $name ne 'detail',
            is_public => ( $kind // '' ) ne 'class',
            is_enum   => ( $kind // '' ) eq 'enum class',
          };
    }
    @scopes == 1 or die "interface.pl: a header's braces do not match\n";
    return @found;
}

opendir my $folder, "$include/devmem/cpp" or die "$include/devmem/cpp: $!\n";
my @headers = ( 'devmem.hpp', map {"devmem/cpp/$_"} grep {/\.hpp$/} readdir $folder );
closedir $folder;
my %present  = map { $_ => 1 } map { ( "header: $_", declarations( slurp("$include/$_") ) ) } @headers;
my %released = map { $_ => 1 } split /\n/, slurp($record);

my @gone = grep { !$present{$_} } sort keys %released;
die join( "\n", @gone, 'These have changed or gone, which would break programs written for an earlier release.' ), "\n"
  if @gone;

if ($recording) {
    open my $file, '>', $record or die "$record: $!\n";
    say {$file} $_ for sort keys %present;
    close $file or die "$record: $!\n";
}
elsif ( my @new = grep { !$released{$_} } sort keys %present ) {
    die join( "\n", @new, "These are new. If they are meant to stay for good, run: perl $0 @ARGV --record" ), "\n";
}
