package Roff;

# Turns the descriptions in Doxygen's XML into man(7) markup.
use 5.020;
use warnings;

sub escape {
    my ($text) = @_;
    my %glyph = ( '\\' => '\e', '-' => '\-', q{'} => '\(aq', '"' => '\(dq', '`' => '\(ga' );
    return $text =~ s/([\\\-'"`])/$glyph{$1}/gr;
}

# Lines that are shown as they are.
sub literal {
    my ($text) = @_;
    return ".nf\n" . ( escape($text) =~ s/^\./\\&./gmr =~ s/\s+\z//r ) . "\n.fi\n";
}

my %font = ( bold => 'B', ref => 'B', emphasis => 'I', computeroutput => 'I' );
my %sign = ( ndash => '\-\-', mdash => '\(em', linebreak => ' ', sp => ' ' );

sub inline {
    my ($node) = @_;
    my $kind = $node->nodeName;
    return escape( $node->data ) if $kind eq '#text';
    return $sign{$kind}          if $sign{$kind};
    return join '', map { inline($_) } $node->childNodes if $kind eq 'para' || $kind eq 'ulink';
    $font{$kind} or die "the man pages have no form for Doxygen's <$kind>, in: ${\ $node->parentNode->textContent }\n";
    return "\\f$font{$kind}" . escape( $node->textContent ) . '\fP';
}

# Running text, as one line; empty if there is none.
sub line {
    my $text = join( '', map { inline($_) } @_ ) =~ s/\s+/ /gr =~ s/^ | $//gr;
    return $text eq '' ? '' : ( $text =~ s/^\./\\&./r ) . "\n";
}

# A term with its description indented under it.
sub item {
    my ( $term, @paras ) = @_;
    return ".TP\n\\fB" . escape($term) . "\\fP\n" . ( paragraphs(@paras) =~ s/\A\.PP\n//r =~ s/^\.PP$/.IP/gmr );
}

sub list {
    my ($node) = @_;
    my $number = 0;
    return map {
        ( $node->nodeName eq 'orderedlist' ? '.IP ' . ++$number . ". 4\n" : ".IP \\(bu 2\n" )
          . ( paragraphs( $_->findnodes('para') ) =~ s/\A\.PP\n//r )
    } $node->findnodes('listitem');
}

sub table {
    my ($node) = @_;
    my @rows = map {
        join( "\t", map { line( $_->findnodes('para') ) =~ s/\n//r } $_->findnodes('entry') ) . "\n"
    } $node->findnodes('row');
    my $columns = $node->getAttribute('cols');
    return ".PP\n.TS\n", join( '1 ', ('lb') x $columns ), "\n", join( '1 ', ('l') x $columns ), ".\n",
      shift(@rows), "_\n", @rows, ".TE\n";
}

sub parameters {
    my ($node) = @_;
    return ".PP\n", $node->getAttribute('kind') eq 'retval' ? "Errors:\n" : "Parameters:\n", ".RS 2\n",
      ( map { item( $_->findvalue('.//parametername'), $_->findnodes('parameterdescription/para') ) =~ s/\A\.TP/.TP 4/r }
          $node->findnodes('parameteritem') ),
      ".RE\n";
}

sub code {
    my ($text) = @_;
    return ".PP\n.RS 4\n", literal($text), ".RE\n";
}

sub listing {
    my ($node) = @_;
    $_->appendText(' ') for $node->findnodes('.//sp[not(text())]');
    return code( join "\n", map { $_->textContent } $node->findnodes('codeline') );
}

sub remark {
    my ($node) = @_;
    return item( ucfirst $node->getAttribute('kind'), $node->findnodes('para') );
}

my %block = (
    itemizedlist   => \&list,
    orderedlist    => \&list,
    table          => \&table,
    parameterlist  => \&parameters,
    programlisting => \&listing,
    simplesect     => \&remark,
    verbatim       => sub { code( $_[0]->textContent ) },
);

# Doxygen's <para> elements, which mix running text with blocks.
sub paragraphs {
    my @paras = @_;
    my ( $roff, @run ) = ('');
    my $end_run = sub { $roff .= line( splice @run ) =~ s/\A(?=.)/.PP\n/r };
    for my $para (@paras) {
        for my $node ( $para->childNodes ) {
            if ( my $render = $block{ $node->nodeName } ) {
                $end_run->();
                $roff .= join '', $render->($node);
            }
            else {
                push @run, $node;
            }
        }
        $end_run->();
    }
    return $roff;
}

1;
