#!/usr/bin/perl
# Reads the manual: README.md and docs/*.md.
#
#   manual.pl fill FRAME   prints the frame, with the manual's blocks in it
#   manual.pl blocks       fails if a block is in no frame and is not in not-run.txt
#   manual.pl links        fails if a link or its anchor leads nowhere
#   manual.pl names        fails if a devmem_ or DEVMEM_ name does not exist
#
# A frame is a file NAME.KIND.in in this folder: the surroundings that make blocks a program, and
# the checks of what they did. In it, a line "@@ PAGE: TEXT" stands for the one block of that page
# that holds the text. ../docs.sh runs every frame of each kind.
use 5.020;
use warnings;

use Cwd            qw(realpath);
use File::Basename qw(basename dirname);
use File::Find     qw(find);
use FindBin;
use lib "$FindBin::RealBin/../../support";
use Slurp qw(slurp);

my $here  = dirname( realpath($0) );
my $kinds = qr/c|cpp|f90|mpi|cu|pl|py|cmake|sh/;
my @problems;

sub pages {
    return 'README.md', glob 'docs/*.md';
}

# Gives the page with its fenced blocks blanked, and then the blocks.
sub parse {
    my ($page) = @_;
    my ( $prose, $number, $open, @blocks ) = ( '', 0 );
    for my $line ( split /^/, slurp($page) ) {
        $number++;
        my ( $fence, $language ) = $line =~ /^\s*(```+|~~~+)\s*(\S*)/;
        $prose .= $open || $fence ? "\n" : $line;
        if ( !$open ) {
            push @blocks, { at => "$page:$number", page => $page, line => $number, code => '', language => $language }
              if $fence;
            $open = $fence;
        }
        elsif ( $fence && index( $fence, $open ) == 0 ) { undef $open }
        else                                            { $blocks[-1]{code} .= $line }
    }
    die "$blocks[-1]{at}: this block has no end\n" if $open;
    return $prose, @blocks;
}

sub block_for {
    my ( $user, $reference ) = @_;
    my ( $page, $text )      = split /: /, $reference, 2;
    my ( undef, @blocks )    = parse($page);
    @blocks = grep { index( $_->{code}, $text ) >= 0 } @blocks;
    die sprintf "%s: %d blocks of %s hold '%s', not one\n", $user, scalar @blocks, $page, $text if @blocks != 1;
    return $blocks[0];
}

# A block with no language is output, and becomes a string to compare with.
sub as_code {
    my ( $block, $frame, $next_line ) = @_;
    return '"' . ( $block->{code} =~ s/\n\z//r =~ s/(["\\])/\\$1/gr =~ s/\n/\\n/gr ) . qq{"\n} if !$block->{language};
    return $block->{code} if $frame !~ /\.(?:c|cpp|mpi|cu|pl)\.in$/;
    return sprintf qq{#line %d "%s"\n%s#line %d "%s"\n},
      $block->{line} + 1, $block->{page}, $block->{code}, $next_line, basename($frame);
}

sub fill {
    my ($frame) = @_;
    my $number = 0;
    for my $line ( split /^/, slurp($frame) ) {
        $number++;
        print $line =~ /^\s*@@ (.*)/ ? as_code( block_for( $frame, "$1" ), $frame, $number + 1 ) : $line;
    }
    return;
}

sub blocks {
    my %seen;
    opendir my $folder, $here or die "$here: $!\n";
    for my $frame ( grep { /\.in$/ } readdir $folder ) {
        push @problems, "$frame: no test runs this kind of frame" if $frame !~ /\.(?:$kinds)\.in$/;
        $seen{ block_for( $frame, $_ )->{at} } = 1 for slurp("$here/$frame") =~ /^\s*@@ (.*)/mg;
    }
    closedir $folder;
    for my $line ( grep { /^[^#]/ } split /\n/, slurp("$here/not-run.txt") ) {
        my ( $reference, $reason ) = $line =~ /^(.*?)\s+\| (\S.*)/ or die "not-run.txt: no reason in '$line'\n";
        my $at = block_for( 'not-run.txt', $reference )->{at};
        push @problems, "$at: this block is run, so take it out of not-run.txt" if $seen{$at}++;
        say "not run: $at: $reason";
    }
    for my $page ( grep { $_ ne 'docs/tutorial.md' } pages() ) {    # tutorial.pl runs all of that one
        my ( undef, @blocks ) = parse($page);
        push @problems, map { "$_->{at}: put this block in a frame in tests/consumers/docs, or in not-run.txt there" }
          grep { !$seen{ $_->{at} } } @blocks;
    }
    return;
}

# Anchors are spelled as GitHub spells them.
sub has_anchor {
    my ( $page, $anchor ) = @_;
    my ($prose) = parse($page);
    return grep { ( lc =~ s/[^\w -]//gr =~ tr/ /-/r ) eq $anchor } $prose =~ /^#+ (.*)/mg;
}

sub links {
    for my $page ( pages() ) {
        my ($prose) = parse($page);
        for my $link ( $prose =~ s/`[^`]*`//gr =~ /\]\(([^)\s]+)/g ) {
            next if $link =~ /^\w+:/;
            my ( $file, $anchor ) = split /#/, $link, 2;
            my $path = length $file ? dirname($page) . "/$file" : $page;
            push @problems, "$page: the link $link leads nowhere"
              if !-e $path || defined $anchor && !has_anchor( $path, $anchor );
        }
    }
    return;
}

# What the pattern captures in the files under these paths. A comment does not make a name exist.
sub names_in {
    my ( $pattern, @paths ) = @_;
    my @names;
    my $read = sub {
        return if !-f || /\.in$/;
        my $comment = /\.(?:[ch]|hpp)$/ ? qr{/\*.*?\*/}s : qr{^\s*#.*?$|^=\w.*?(?:^=cut|\z)}ms;
        push @names, slurp($_) =~ s/$comment//gr =~ /$pattern/g;
    };
    find( { wanted => $read, no_chdir => 1 }, @paths );
    return @names;
}

sub names {
    my $name  = qr/\b((?:devmem_[a-z]|DEVMEM_[A-Z])\w*)/;
    my %known = map { $_ => 1 } names_in( $name, qw(include cmake CMakeLists.txt dev) ),
      names_in( qr/["'{]$name[\\"'}]/, 'src' ),    # settings, and keys in traces
      names_in( qr/\boption\($name/, 'src' ),
      names_in( qr/\b(DEVMEM_TEST_\w+)/, 'tests' ), map { basename( $_, '.py' ) } glob 'examples/*/*.py';
    for my $page ( pages(), 'docs/devmem.1' ) {
        for my $used ( slurp($page) =~ s/\\f[BIRP]/ /gr =~ /$name/g ) {
            my $is_prefix = $used =~ /_$/ && grep { index( $_, $used ) == 0 } keys %known;
            push @problems, "$page: there is no $used" if !$known{$used} && !$is_prefix;
        }
    }
    return;
}

my %commands = ( fill => \&fill, blocks => \&blocks, links => \&links, names => \&names );
my $command  = $commands{ shift // '' } or die "usage: manual.pl fill FRAME | blocks | links | names\n";
my @frames   = map { realpath($_) } @ARGV;
chdir "$here/../../.." or die "$here: $!\n";
$command->(@frames);
die join( "\n", @problems ), "\n" if @problems;
