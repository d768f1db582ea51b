use 5.020;
use warnings;

use ExtUtils::MakeMaker 6.64;

WriteMakefile(
    NAME             => 'Devmem',
    VERSION_FROM     => 'lib/Devmem.pm',
    ABSTRACT_FROM    => 'lib/Devmem.pm',
    AUTHOR           => 'The devmem developers',
    LICENSE          => 'mit',
    MIN_PERL_VERSION => '5.020',
    PREREQ_PM        => { 'FFI::CheckLib' => '0.25', 'FFI::Platypus' => '2.00' },
    TEST_REQUIRES    => { 'Test2::V0'     => 0 },
    META_MERGE       => {
        'meta-spec' => { version => 2 },
        prereqs     => { runtime => { suggests => { 'Inline::C' => 0, PDL => '2.081' } } },
    },
);
