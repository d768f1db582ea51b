#!/usr/bin/env perl
# usage: changelog.pl PACKAGE VERSION MAINTAINER
# Prints a Debian changelog, made from that version's section of docs/changes.md.
use 5.020;
use warnings;

use FindBin    qw($Bin);
use POSIX      qw(LC_TIME setlocale strftime);
use Text::Wrap qw(wrap);

@ARGV == 3 or die "usage: changelog.pl PACKAGE VERSION MAINTAINER\n";
my ( $package, $version, $maintainer ) = @ARGV;

open my $file, '<', "$Bin/../../docs/changes.md" or die "cannot read docs/changes.md: $!\n";
my $notes = do { local $/ = undef; <$file> };
close $file;
my ($section) = $notes =~ /^\#\#[ ]\Q$version\E\s*\n(.*?)(?=^\#\#[ ]|\z)/ms
  or die "docs/changes.md has no section for $version. Write one before making packages.\n";
$section =~ s/\[([^\]]*)\]\([^)]*\)/$1/g;    # A link keeps only its text.

# Each heading or paragraph becomes an entry, and each item of a list becomes a point below it.
local ( $Text::Wrap::columns, $Text::Wrap::unexpand ) = ( 80, 0 );
say "$package ($version) unstable; urgency=medium\n";
for my $block ( split /\n\s*\n|\n(?=-[ ])/, $section ) {
    my $text = join ' ', split ' ', $block;
    say $text =~ s/^-[ ]//
      ? wrap( '    - ', '      ', $text )
      : wrap( '  * ',   '    ',   $text =~ s/^\#+[ ](.*)/$1:/r );
}
setlocale( LC_TIME, 'C' );
say "\n -- $maintainer  ", strftime( '%a, %d %b %Y %H:%M:%S +0000', gmtime( $ENV{SOURCE_DATE_EPOCH} // time ) );
