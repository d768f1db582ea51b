# When Devmem::Kernel compiles, when it does not, and where it keeps the result.
use 5.020;
use warnings;

use Test2::V0;
use Cwd        qw(abs_path);
use File::Path qw(make_path remove_tree);
use File::Spec;
use File::Temp;
use FindBin;
use POSIX ();
use lib "$FindBin::Bin/lib";
use TestDevmem qw(run_perl write_gcc_wrapper);

use Devmem emulate => 1;
use Devmem::Kernel;
use Devmem::Kernel::Cache qw(read_file write_file);

my ($gcc) = grep { -x } map { "$_/gcc" } File::Spec->path;
skip_all 'gcc is not installed' if !$gcc;

my $temporary = File::Temp->newdir('devmem cache XXXXXX', TMPDIR => 1);
my $top       = abs_path("$temporary");
my $cache     = "$top/the cache";
make_path("$top/bin");

# GCC, but it logs each run, and has an offload compiler only while $mkoffload exists.
my $compiler  = "$top/bin/logging gcc";
my $mkoffload = "$top/accel/nvptx-none/mkoffload";
write_gcc_wrapper($compiler);
local @ENV{qw(DEVMEM_CACHE DEVMEM_CC TEST_TOP TEST_GCC)} = ($cache, $compiler, $top, $gcc);

# What the compiler has done since the last call.
sub work {
    my $log = read_file("$top/log") // return 'nothing';
    unlink "$top/log" or die "$top/log: $!\n";
    return join q{ }, ('probe') x (() = $log =~ /-print-search-dirs/gx),
      ('build') x (() = $log =~ /kernel[.]c[ ]-o[ ]/gx);
}

my $PROGRAM = <<'PERL';
use Devmem::Kernel;
print Devmem::Kernel->compile(source => $ENV{TEST_SOURCE}, function => 'f', returns => 'int')->();
PERL

sub in_new_process {
    my (@environment) = @_;
    my $run = run_perl($PROGRAM, TEST_SOURCE => 'int f(void) { return 42; }', @environment);
    return [$run->{status}, $run->{out}, work()];
}

sub value_of {
    my ($source, @options) = @_;
    my $f;
    warnings {
        $f = Devmem::Kernel->compile(source => $source, function => 'f', returns => 'int', @options)
    };
    return [$f->(), work()];
}

sub entries {
    my ($section, $pattern) = @_;
    opendir my $names, "$cache/$section" or die "$cache/$section: $!\n";
    return map { "$cache/$section/$_" } grep { $_ =~ $pattern } readdir $names;
}

subtest 'a second process starts no compiler' => sub {
    is in_new_process(), [0, 42, 'probe build'], 'the first';
    is in_new_process(), [0, 42, 'nothing'],     'the second';
};

subtest 'damaged entries are made again' => sub {
    my ($library) = entries(kernels => qr/[.]so\z/x);
    for my $size (int((-s $library) / 2), 0) {
        truncate $library, $size or die "$library: $!\n";
        is in_new_process(), [0, 42, 'build'], "a library cut to $size bytes";
    }
    my ($report) = entries(flags => qr/\A[[:xdigit:]]+\z/x);
    truncate $report, 100 or die "$report: $!\n";
    is in_new_process(), [0, 42, 'probe'], 'a truncated list of flags';
};

subtest 'concurrent builds' => sub {
    remove_tree($cache);
    my @children;
    for (1 .. 6) {
        my $pid = fork // die "fork: $!\n";
        if (!$pid) {
            local $SIG{__WARN__} = sub { };
            my @kernel = (source => 'int f(void) { return 42; }', function => 'f', returns => 'int');
            POSIX::_exit(eval { Devmem::Kernel->compile(@kernel)->() } // 1);
        }
        push @children, $pid;
    }
    is [map { waitpid($_, 0) && $? >> 8 } @children], [(42) x 6], 'all get the kernel';
    is work(), 'probe build', 'one of them builds it';
    is [map { entries($_ => qr/scratch|probe/x) } qw(flags kernels)], [], 'no scratch files are left';
};

subtest 'what makes a new kernel' => sub {
    is value_of('int f(void) { return 1; }'), [1, 'build'], 'the source';
    is value_of('int f(void) { return N; }', flags => ["-DN=$_"]), [$_, 'probe build'], "-DN=$_"
      for 2, 3;

    my $header = "$top/a \$ #.h";
    my $source = qq{#include "$header"\nint f(void) { return N; }};
    for my $case ([4, 'build'], [5, 'build'], [4, 'nothing']) {
        write_file($header, "#define N $case->[0]\n");
        is value_of($source), $case, "a header with $case->[0]: $case->[1]";
    }

    utime 1, 1, $compiler or die "$compiler: $!\n";
    is in_new_process(), [0, 42, 'probe build'], 'the compiler';

    write_file("$top/bin/ptxas", "#!/bin/sh\n");
    chmod oct 700, "$top/bin/ptxas" or die "ptxas: $!\n";
    is in_new_process(PATH => "$top/bin:$ENV{PATH}"), [0, 42, 'probe build'], 'ptxas';
};

subtest 'an upgrade of offload-flags' => sub {
    my $installed = abs_path(Devmem->library_path);
    my $folder    = $installed =~ s{/[^/]*\z}{}xr;
    make_path("$top/lib/devmem");
    system('cp', $installed, "$top/lib/libdevmem.so") == 0 or die "cannot copy $installed\n";
    system('cp', '-RL', (map { "$folder/devmem/offload-flags$_" } q{}, '.d'), "$top/lib/devmem") == 0
      or die "cannot copy offload-flags\n";

    my $summary = sub {
        my $run = run_perl('use Devmem::Kernel; print Devmem::Kernel->flags->{summary}',
            DEVMEM_LIBRARY => "$top/lib/libdevmem.so", DEVMEM_EMULATE => undef);
        return [$run->{out}, work()];
    };
    like $summary->(), [qr/\Anone/x, 'probe'],   'the first run';
    like $summary->(), [qr/\Anone/x, 'nothing'], 'the second';

    my $part = "$top/lib/devmem/offload-flags.d/gcc.sh";
    chmod oct 600, $part or die "$part: $!\n";
    write_file($part, read_file($part) . "echo summary upgraded\n");
    is $summary->(), ['upgraded', 'probe'], 'a change to one of its parts alone';
};

subtest 'host-only kernels are never silent' => sub {
    my $run = run_perl($PROGRAM x 2, TEST_SOURCE => 'int f(void) { return 42; }');
    is work(), 'nothing', 'on a cache hit';
    like $run->{err}, qr/\A.*never[ ]on[ ]a[ ]GPU.*offload-nvptx.*\n\z/x, 'one warning has the remedy';
    like warnings { Devmem::Kernel->flags(target => 'none') }, [qr/as[ ]asked/x], 'also when asked';
    like dies { Devmem::Kernel->flags(target => 'nvptx-none') }, qr/no[ ]offload[ ]compiler/x,
      'an error when an image is required';
    work();
};

subtest 'the offload compiler is installed later' => sub {
    skip_all 'there is no offload compiler'
      if Devmem::Kernel->flags(compiler => $gcc)->{target} eq 'none';
    make_path("$top/accel/nvptx-none");
    write_file($mkoffload, q{});
    is in_new_process(), [0, 42, 'probe build'], 'the kernel is built again';

    my $found = Devmem::Kernel->flags;
    is $found->{target}, 'nvptx-none', 'with an image';
    my ($table) = map { /\A-B(.*)/x } @{ $found->{link} };
    remove_tree($table);
    is value_of('int f(void) { return 6; }'), [6, 'probe build'], 'a lost file is made again';
};

sub location {
    my (%setting) = @_;
    delete local @ENV{qw(DEVMEM_CACHE XDG_CACHE_HOME HOME)};
    local @ENV{ keys %setting } = values %setting;
    return Devmem::Kernel::Cache->new('x')->directory =~ s{/x\z}{}xr;
}

subtest 'the place of the cache' => sub {
    make_path(map { "$top/$_" } qw(home tmp));
    local $ENV{TMPDIR} = "$top/tmp";
    my $umask = umask 0;
    for my $case (
        ['own/new',            DEVMEM_CACHE   => "$top/own/new/", XDG_CACHE_HOME => "$top/xdg"],
        ['xdg/devmem',         XDG_CACHE_HOME => "$top/xdg",      HOME           => "$top/home"],
        ['home/.cache/devmem', XDG_CACHE_HOME => 'relative',      HOME           => "$top/home"],
        ["tmp/devmem-$>",      HOME           => "$top/absent"],
        ["tmp/devmem-$>"],
      )
    {
        my ($expected, @settings) = @{$case};
        is location(@settings),                       "$top/$expected", $expected;
        is +(stat "$top/$expected")[2] & oct 7777, oct 700,          'is private';
    }
    umask $umask;

    remove_tree("$top/tmp/devmem-$>");
    symlink "$top/own/new", "$top/tmp/devmem-$>" or die "symlink: $!\n";
    like dies { location() }, qr/symbolic[ ]link/x, 'a link in the shared directory is refused';
};

subtest 'a cache that is not private is refused' => sub {
    my $refused = sub {
        my ($directory, $reason) = @_;
        local $ENV{DEVMEM_CACHE} = $directory;
        my $error = dies { value_of('int f(void) { return 42; }') };
        like [$error->status, "$error"], ['UNSUPPORTED', qr/\Q$reason\E.*DEVMEM_CACHE/x], $reason;
    };
    for my $mode (qw(0770 0707 1777)) {
        chmod oct $mode, $cache or die "$cache: $!\n";
        $refused->($cache, "mode $mode");
    }
    chmod oct 700, $cache or die "$cache: $!\n";
    $refused->("$compiler/below", 'cannot make');
  SKIP: {
        skip 'only root can give a directory away', 1 if !chown $> + 1, -1, $cache;
        $refused->($cache, 'belongs to another user');
    }
    is work(), 'nothing', 'no compiler was run';
};

done_testing;
