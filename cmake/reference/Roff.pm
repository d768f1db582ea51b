package Roff;

# Turns the descriptions in Doxygen's XML into man(7) markup.
use 5.020;
use warnings;

use List::Util qw(first max sum);

# The room for text on an 80-column terminal.
use constant WIDTH => 71;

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

# In a table that is too wide, the widest column takes the room that is left, and wraps.
sub table {
    my ($node)  = @_;
    my @rows    = map { [ $_->findnodes('entry') ] } $node->findnodes('row');
    my @columns = keys @{ $rows[0] };
    my @widths;
    for my $column (@columns) {
        push @widths, max map { $_->[$column]->findvalue('string-length(normalize-space())') } @rows;
    }
    my $wrapped = sum(@widths) + $#widths > WIDTH ? first { $widths[$_] == max @widths } @columns : -1;

    my $format = join '1 ', map { $_ == $wrapped ? 'lx' : 'l' } @columns;
    my @lines;
    for my $row (@rows) {
        my @cells = map { line( $_->findnodes('para') ) =~ s/\n//r } @{$row};
        $cells[$wrapped] = "T{\n$cells[$wrapped]\nT}" if $wrapped >= 0;
        push @lines, join( "\t", @cells ) . "\n";
    }
    return ".PP\n.TS\n", $format =~ s/l/lb/gr, "\n$format.\n", shift(@lines), "_\n", @lines, ".TE\n";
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
