#!/usr/bin/env perl
# usage: make-reference.pl VERSION INCLUDE_DIR OUT_DIR
# Makes OUT_DIR/html and OUT_DIR/man3 from the public headers. A failure leaves neither.
#
# Doxygen reads the headers and writes the HTML. The man pages are made from its XML, one for each
# "/* ---- Title ---- */" section of a header, because a contract often builds on the one before it.
# The C++ layer is only in the HTML.
use 5.020;
use warnings;

use File::Path qw(make_path remove_tree);
use FindBin    qw($Bin);
use XML::LibXML;

use lib $Bin;
use ManPages;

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

sub write_file {
    my ( $path, $text ) = @_;
    open my $file, '>:encoding(UTF-8)', $path or die "cannot write $path: $!\n";
    print {$file} $text;
    close $file or die "cannot write $path: $!\n";
    return;
}

sub line_of { return $_[0]->findvalue('location/@line') }

# A header's sections that declare something, each as { title, line, members }.
sub sections {
    my ( $header, $title, @members ) = @_;
    open my $file, '<', "$include/$header" or die "cannot read $header: $!\n";
    my @lines = <$file>;
    close $file;
    my @sections = (
        { title => $title, line => 0 },
        map { $lines[$_] =~ m{^/\* -{4} (.*?) -+ \*/} ? { title => $1, line => $_ } : () } keys @lines
    );
    for my $member ( sort { line_of($a) <=> line_of($b) } @members ) {
        my $section = ( grep { $_->{line} < line_of($member) } @sections )[-1];
        push @{ $section->{members} }, $member;
    }

    # Types and constants above the first title join the section that follows them.
    @sections = grep { $_->{members} } @sections;
    if ( @sections > 1 && !grep { ManPages::is_function($_) } @{ $sections[0]{members} } ) {
        my $preamble = shift @sections;
        unshift @{ $sections[0]{members} }, @{ $preamble->{members} };
    }
    return \@sections;
}

# Each header as { name, node, summary, sections }, with devmem.h first.
sub read_headers {
    my $index     = XML::LibXML->load_xml( location => "$work/xml/index.xml" );
    my @compounds = map { XML::LibXML->load_xml( location => "$work/xml/$_.xml" )->findnodes('//compounddef') }
      map { $_->value } $index->findnodes('//compound[@kind != "dir" and @kind != "page"]/@refid');
    my @headers;
    for my $node ( grep { $_->getAttribute('kind') eq 'file' } @compounds ) {
        my $name = $node->findvalue('location/@file');

        # Doxygen passes over everything in such a header, with no warning.
        my $summary = $node->findvalue('normalize-space(detaileddescription/para[1])')
          or die "$name: the header has no \@file comment\n";
        $summary =~ s/\.( .*)?$//;    # its first sentence
        my @structs = grep { $_ != $node && $_->findvalue('location/@file') eq $name } @compounds;
        my $sections = sections( $name, $summary, $node->findnodes('.//memberdef'), @structs );
        push @headers, { name => $name, node => $node, summary => $summary, sections => $sections };
    }
    return [ sort { $a->{name} cmp $b->{name} } @headers ];
}

# Doxygen leaves a name that it cannot link as plain text, with no warning. Names that are not
# declared, such as environment variables, go in backquotes; calls and statuses must exist even there.
sub check_references {
    my ($headers) = @_;
    my @members   = map { @{ $_->{members} } } map { @{ $_->{sections} } } @{$headers};
    my %declared  = map { $_->textContent => 1 } map { $_->findnodes('.//name | compoundname') } @members;
    my @faults;
    for my $node ( @members, map { $_->{node}->findnodes('detaileddescription') } @{$headers} ) {
        my $where = join ':', map { $_->value }
          $node->findnodes('ancestor-or-self::*[location][1]/location/@*[name() = "file" or name() = "line"]');
        for my $text ( $node->findnodes('.//para//text()') ) {
            my $pattern =
              $text->exists('ancestor::computeroutput | ancestor::verbatim | ancestor::programlisting')
              ? qr/\b(devmem_\w+(?=\()|DEVMEM_ERR_\w+)/
              : qr/\b(devmem_\w+|DEVMEM_\w+)/;
            push @faults, map {"$where: '$_' is not declared\n"} grep { !$declared{$_} } $text->data =~ /$pattern/g;
        }
    }
    die @faults if @faults;
    return;
}

sub front_page {
    my ($headers) = @_;
    return join "\n", '/** @mainpage API reference',
      'devmem manages device memory for OpenMP offload programs. Start with devmem.h, whose rules',
      'hold for every function.', '', '| Header | Contents |', '|---|---|',
      ( map {"| $_->{name} | $_->{summary} |"} @{$headers} ),
      -e "$include/devmem.hpp" ? '| devmem.hpp | The C++ layer, in the namespace ::devmem |' : (), "*/\n";
}

remove_tree( $work, "$out/html", "$out/man3" );
make_path("$work/man3");

doxygen( GENERATE_HTML => 'NO', GENERATE_XML => 'YES' );
my $headers = read_headers();
check_references($headers);
my %pages = ManPages::pages( $version, $headers );
write_file( "$work/man3/$_.3", $pages{$_} ) for keys %pages;

write_file( "$work/index.dox", front_page($headers) );
doxygen(
    INPUT                 => [ $include, "$work/index.dox" ],
    STRIP_FROM_PATH       => [ $include, $work ],
    FILE_PATTERNS         => [ '*.h',    '*.hpp' ],
    OPTIMIZE_OUTPUT_FOR_C => 'NO',
    JAVADOC_AUTOBRIEF     => 'YES'
);

for my $format (qw(html man3)) {
    rename "$work/$format", "$out/$format" or die "cannot make $out/$format: $!\n";
}
remove_tree($work);
