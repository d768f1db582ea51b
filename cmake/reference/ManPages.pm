package ManPages;

# Lays out the man pages: one for each section of a header, a link to it for each other name that
# it declares, and devmem(3), which has the common rules and the list of pages.
use 5.020;
use warnings;

use List::Util qw(uniq);
use Roff;

sub name_of        { return $_[0]->findvalue('name | compoundname') }
sub is_function    { return $_[0]->getAttribute('kind') eq 'function' }
sub description_of { return $_[0]->findnodes('briefdescription/para | detaileddescription/para') }

# A section's functions, or else whatever it declares. The first gives the page its name.
sub names_of {
    my ($section) = @_;
    my @functions = grep { is_function($_) } @{ $section->{members} };
    return map { name_of($_) } @functions ? @functions : @{ $section->{members} };
}

sub page_of { return ( names_of(@_) )[0] }

# "Enter, update, exit" as part of a sentence; "CUDA interop" stays.
sub topic_of { return $_[0]{title} =~ s/^([A-Z])(?=[a-z]*\b)/\l$1/r }

sub declarator {
    my ($node) = @_;
    my $type = $node->findvalue('normalize-space(type)');
    return $type . ( $type =~ /\*$/ ? '' : ' ' ) . name_of($node) . $node->findvalue('argsstring');
}

# Breaks a declaration at its commas. The parameters line up, unless one would then not fit.
sub wrap {
    my ($text) = @_;
    my ( $head, $list ) = $text =~ /^(.*\()([^(]*)$/ or return "$text\n";
    my @parameters = split /(?<=,) /, $list;
    my ( $indent, @lines ) = ( length $head, $head . shift @parameters );
    if ( grep { $indent + length > Roff::WIDTH } split /(?<=,) /, $list ) {
        ( $indent, @lines ) = ( 4, $head, '    ' . substr $lines[0], length $head );
    }
    for my $parameter (@parameters) {
        if ( length "$lines[-1] $parameter" > Roff::WIDTH ) { push @lines, ' ' x $indent . $parameter }
        else                                                { $lines[-1] .= " $parameter" }
    }
    return join '', map {"$_\n"} @lines;
}

sub declaration {
    my ($member) = @_;
    my ( $kind, $name ) = ( $member->getAttribute('kind'), name_of($member) );
    return wrap( declarator($member) . ';' )              if $kind eq 'function' || $kind eq 'variable';
    return wrap( 'typedef ' . declarator($member) . ';' ) if $kind eq 'typedef';
    return "typedef $kind { ... } $name;\n"               if $kind ne 'define';
    my $parameters = join ', ', map { $_->textContent } $member->findnodes('param/defname');
    return "#define $name" . ( $parameters && "($parameters)" ) . ' ' . $member->findvalue('initializer') . "\n";
}

sub entry {
    my ($member) = @_;
    my @parts = (
        map( { [ name_of($_) . ' ' . $_->findvalue('initializer'), $_ ] } $member->findnodes('enumvalue') ),
        map( { [ declarator($_), $_ ] } $member->findnodes('sectiondef/memberdef') ),
    );
    return '.SS ', name_of($member), is_function($member) ? "()\n" : "\n",
      Roff::paragraphs( description_of($member) ),
      map { Roff::item( $_->[0], description_of( $_->[1] ) ) } @parts;
}

sub head {
    my ( $version, $topic, @names ) = @_;
    return qq{'\\" t\n.TH $names[0] 3 "" "devmem $version" "Library Functions Manual"\n.nh\n.ad l\n},
      ".SH NAME\n", join( ', ', @names ), ' \- ', Roff::escape($topic), "\n";
}

sub see_also { return ".SH SEE ALSO\n", join( ",\n", map { s/^(.*)(\(\d\))$/.BR $1 $2/r } @_ ), "\n" }

sub section_page {
    my ( $version, $header, $section, $home ) = @_;
    my @members = @{ $section->{members} };
    my $library = $header->{name} eq 'devmem/mpi.h' ? '-ldevmem_mpi -ldevmem' : '-ldevmem';
    my @notes   = $header->{name} eq 'devmem.h'     ? ()           : description_of( $header->{node} );

    # The functions that the contracts mention, and the pages that define the types.
    my @mentioned = map { $_->textContent =~ s/\(\)$//r } map { $_->findnodes('.//ref') } @members;
    my @others    = grep { $_ ne page_of($section) } map { $home->{$_} // () } @mentioned;
    my @siblings  = @notes ? map { page_of($_) } grep { $_ != $section } @{ $header->{sections} } : ();

    return join '', head( $version, topic_of($section), names_of($section) ),
      ".SH SYNOPSIS\n.B #include <$header->{name}>\n",
      ( map { ( ".PP\n", Roff::literal( declaration($_) ) =~ s/\b(${\ name_of($_) })\b(?!.*\b\1\b)/\\fB$1\\fP/r ) } @members ),
      ".PP\nLink with \\fI", Roff::escape($library), "\\fP.\n",
      ".SH DESCRIPTION\n", ( map { entry($_) } @members ), ".SH NOTES\n",
      ( @notes ? Roff::paragraphs(@notes) : () ),
      ".PP\nFor the rules on errors, handles, ranges, devices and threads, see \\fBdevmem\\fP(3).\n",
      see_also( map {"$_(3)"} 'devmem', sort( uniq( @others, @siblings ) ) );
}

sub overview {
    my ( $version, $headers ) = @_;
    return join '', head( $version, 'device memory for OpenMP offload programs', 'devmem' ),
      ".SH SYNOPSIS\n", Roff::literal( join '', map {"#include <$_->{name}>\n"} @{$headers} ),
      ".SH DESCRIPTION\n", Roff::paragraphs( description_of( $headers->[0]{node} ) ), ".SH PAGES\n",
      ( map {
          ( ".SS $_->{name}\n", map { ( ".TP\n.BR ", page_of($_), " (3)\n", Roff::escape( $_->{title} ), "\n" ) } @{ $_->{sections} } )
      } @{$headers} ),
      see_also('devmem(1)');
}

# Gives each page's name and text.
sub pages {
    my ( $version, $headers ) = @_;
    my %home;
    for my $section ( map { @{ $_->{sections} } } @{$headers} ) {
        $home{ $_->textContent } = page_of($section)
          for map { $_->findnodes('name | compoundname | enumvalue/name') } @{ $section->{members} };
    }

    my %pages = ( devmem => overview( $version, $headers ) );
    for my $header ( @{$headers} ) {
        for my $section ( @{ $header->{sections} } ) {
            my $page = page_of($section);

            # Not the macros: man ignores case, and so would take some for types or functions.
            $pages{$_}    = ".so man3/$page.3\n" for grep {/^devmem_/} map { name_of($_) } @{ $section->{members} };
            $pages{$page} = section_page( $version, $header, $section, \%home );
        }
    }
    s/^(\.S[HS] .*\n)\.PP\n/$1/gm for values %pages;    # a heading starts a paragraph itself
    return %pages;
}

1;
