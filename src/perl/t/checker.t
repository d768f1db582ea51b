use strict;
use warnings;
use Config;
use Test2::V0;

skip_all 'the checker needs x86-64' if $Config{archname} !~ /x86_64/xms;
require Devmem;

ok( lives { Devmem->configure( emulate_check => 1, emulate => 1 ) }, 'checking is set before the devices start' );
like( dies { Devmem->configure( emulate_check => 0 ) }, qr/have[ ]started/xms, 'and stays on afterwards' );

done_testing;
