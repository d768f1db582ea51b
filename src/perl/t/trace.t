use Test2::V0;
use lib 't/lib';
use TestDevmem;

use File::Temp;
use JSON::PP;

use Devmem emulate => 1;

my $file = File::Temp->new;
Devmem->configure( trace => "$file" );
is status_of { Devmem->configure( trace => "$file" ) }, 'BUSY';
my $buffer = Devmem::Buffer->new(1000)->enter('to');
Devmem->configure( trace => undef );
$buffer->update('to');

my $trace = decode_json( join q{}, <$file> );
is $trace->{devmem_trace_version}, 1;
is [ map { $_->{args}{bytes} } grep { $_->{name} eq 'upload' } @{ $trace->{traceEvents} } ], [1000];

done_testing;
