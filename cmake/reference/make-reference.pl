#!/usr/bin/env perl
# usage: make-reference.pl VERSION INCLUDE_DIR OUT_DIR
# Runs Doxygen on the public headers, to make OUT_DIR/html and OUT_DIR/man3. A failure leaves neither.
# The C++ layer is only in the HTML.
use 5.020;
use warnings;

use File::Basename qw(basename);
use File::Find     qw(find);
use File::Path     qw(make_path remove_tree);
use FindBin        qw($Bin);

@ARGV == 3 or die "usage: make-reference.pl VERSION INCLUDE_DIR OUT_DIR\n";
my ( $version, $include, $out ) = @ARGV;
my $work = "$out/work";

sub doxygen {
    my %settings = (
        PROJECT_NUMBER      => $version,
        INPUT               => $include,
        STRIP_FROM_PATH     => $include,
        STRIP_FROM_INC_PATH => $include,
        OUTPUT_DIRECTORY    => $work,
        @_
    );
    open my $config, '|-', 'doxygen', '-' or die "cannot run doxygen: $!\n";
    say {$config} qq{\@INCLUDE = "$Bin/Doxyfile"};
    while ( my ( $name, $value ) = each %settings ) {
        say {$config} "$name =", map {qq{ "$_"}} ref $value ? @{$value} : $value;
    }
    close $config or die "make-reference: Doxygen refused the headers; see above\n";
    return;
}

sub read_file {
    my ($path) = @_;
    open my $file, '<', $path or die "cannot read $path: $!\n";
    local $/ = undef;
    my $text = <$file>;
    close $file;
    return $text;
}

sub write_file {
    my ( $path, $text ) = @_;
    open my $file, '>', $path or die "cannot write $path: $!\n";
    print {$file} $text;
    close $file or die "cannot write $path: $!\n";
    return;
}

# Returns the first sentence of a header's @file comment. Doxygen passes over a header that has no
# such comment, with no warning.
sub summary_of {
    my ($header)  = @_;
    my ($summary) = read_file("$include/$header") =~ m{\@file\b[^\n]*\n(.+?)(?:\.\s|\*/)}s
      or die "$header: the header has no \@file comment\n";
    return $summary =~ s/\s*^\s*\*\s*/ /mgr;
}

# Doxygen leaves a name that it cannot link as plain text, with no warning, so this returns a message
# for each. Code in a comment may use other names, but the calls and statuses in it must exist.
sub undeclared_names {
    my ( $header, $declared ) = @_;
    my $text = read_file("$include/$header");
    my $code = qr/```.*?```|`[^`]*`|\@code\b.*?\@endcode|^[ ]\*[ ]{5}[^\n]*/ms;
    my @faults;
    while ( $text =~ m{/\*\*(.*?)\*/}gs ) {
        my $comment = $1;
        my $line    = 1 + substr( $text, 0, $-[0] ) =~ tr/\n//;
        my @names   = (
            $comment =~ /\b(devmem_\w+(?=\()|DEVMEM_ERR_\w+)/g,
            $comment =~ s/$code//gr =~ /\b(devmem_\w+|DEVMEM_\w+)/g
        );
        push @faults, map {"$header:$line: '$_' is not declared\n"} grep { !$declared->{$_} } @names;
    }
    return @faults;
}

# Doxygen makes a page for each header and struct, and a link to it for each name that it declares.
# All packages share one man3 folder, so only names that begin with "devmem" may go there: the page of
# devmem/map.h becomes devmem_map.h(3), and the links for the members of structs are left out.
sub collect_man_pages {
    my @headers = @_;
    my %page_of = map { basename($_) => $_ eq 'devmem.h' ? 'devmem' : tr{/}{_}r } @headers;
    make_path("$work/man3");
    opendir my $folder, "$work/man/man3" or die "Doxygen made no man pages: $!\n";
    for my $name ( grep { $page_of{$_} || /^devmem_/ } map {s/\.3$//r} readdir $folder ) {
        my $text = read_file("$work/man/man3/$name.3");
        $text =~ s{\A\.so man3/\K(\S+)(?=\.3$)}{$page_of{$1} // $1}e;

        # Some versions of Doxygen ask for the font C, which a terminal does not have.
        $text =~ s/\\fC/\\fR/g;
        $text .= qq{.SH "SEE ALSO"\n} . join( ', ', map {"$_(3)"} 'devmem', sort grep {/_/} values %page_of ) . "\n"
          if $page_of{$name};
        write_file( "$work/man3/" . ( $page_of{$name} // $name ) . '.3', $text );
    }
    return;
}

remove_tree( $work, "$out/html", "$out/man3" );
make_path($work);

my @headers;
find( sub { push @headers, substr $File::Find::name, 1 + length $include if /\.h$/ }, $include );
@headers = sort @headers;
my @front_page = (
    '/** @mainpage API reference',
    'devmem manages device memory for OpenMP offload programs. Start with devmem.h, whose rules',
    'hold for every function.', '', '| Header | Contents |', '|---|---|',
    ( map { "| $_ | " . summary_of($_) . ' |' } @headers ),
    -e "$include/devmem.hpp" ? '| devmem.hpp | The C++ layer, in the namespace ::devmem |' : (), "*/\n"
);

my %declared = map { $_ => 1 } map { read_file("$include/$_") =~ s{/\*.*?\*/}{}gsr =~ /(\w+)/g } @headers;
my @faults   = map { undeclared_names( $_, \%declared ) } @headers;
die @faults if @faults;

write_file( "$work/index.dox", join "\n", @front_page );
doxygen(
    INPUT                 => [ $include, "$work/index.dox" ],
    STRIP_FROM_PATH       => [ $include, $work ],
    FILE_PATTERNS         => [ '*.h',    '*.hpp' ],
    OPTIMIZE_OUTPUT_FOR_C => 'NO'
);
doxygen(
    GENERATE_HTML      => 'NO',
    GENERATE_MAN       => 'YES',
    SHOW_INCLUDE_FILES => 'NO',
    INPUT_FILTER       => "perl '$Bin/plain-tables.pl'"
);
collect_man_pages(@headers);

for my $format (qw(html man3)) {
    rename "$work/$format", "$out/$format" or die "cannot make $out/$format: $!\n";
}
remove_tree($work);
