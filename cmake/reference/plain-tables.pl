#!/usr/bin/env perl
# An input filter for Doxygen, whose man pages would run the cells of a table together. It prints a
# header with each Markdown table turned into verbatim text.
use 5.020;
use warnings;

local $/ = undef;
print <> =~ s{((?:^[ ]\*[ ]\|.*\n)+)}{ " * \@verbatim\n" . ( $1 =~ s/^[ ]\*[ ]|`//mgr ) . "\@endverbatim\n" }mger;
