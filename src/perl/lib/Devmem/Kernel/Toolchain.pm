package Devmem::Kernel::Toolchain;

use 5.020;
use warnings;

use Cwd        qw(abs_path);
use Exporter   qw(import);
use List::Util qw(all any first pairs);
use File::Spec;

use Devmem ();
use Devmem::Error;
use Devmem::Kernel::Cache qw(digest octets read_file);

our $VERSION   = '0.2.0';
our @EXPORT_OK = qw(probe run);

# With these, the same compiler and flags find other programs, headers or libraries.
my @ENVIRONMENT = qw(GCC_EXEC_PREFIX COMPILER_PATH CPATH C_INCLUDE_PATH LIBRARY_PATH LD_RUN_PATH);

# The compiler proper and the offload compilers, as the driver looks for them.
my @PROGRAMS =
  ('cc1', map { ("accel/nvptx-none/$_", "accel/amdgcn-amdhsa/$_") } qw(mkoffload lto1 as));

sub _fail {
    my ($message) = @_;
    return Devmem::Error->throw('COMPILE', $message =~ s/\s+\z//xr);
}

sub run {
    my ($scratch, @command) = @_;
    require POSIX;
    local $SIG{CHLD} = 'DEFAULT';
    my $pid = fork // _fail("cannot start $command[0]: $!");
    _become($scratch, @command) if !$pid;

    # Dying while $? is localised would reset the program's exit status.
    my $status = do { local $? = 0; waitpid($pid, 0) == $pid ? $? : undef }
      // _fail("lost track of $command[0]: $!");

    my ($output, $errors) = map { read_file("$scratch/$_") // q{} } qw(stdout stderr);
    $errors .= sprintf "%s was ended by signal %d\n", $command[0], $status & 127 if $status & 127;
    return ($status == 0, $output, $errors);
}

# Works on descriptors, since the program may have closed, tied or reopened Perl's own handles.
# Never returns, and runs none of the parent's destructors.
sub _become {
    my ($scratch, @command) = @_;
    my @files = (File::Spec->devnull, "$scratch/stdout", "$scratch/stderr");
    for my $target (0 .. $#files) {
        my $mode       = $target ? POSIX::O_WRONLY() | POSIX::O_CREAT() | POSIX::O_TRUNC() : 0;
        my $descriptor = POSIX::open($files[$target], $mode, oct 600) // POSIX::_exit(127);
        POSIX::dup2($descriptor, $target) // POSIX::_exit(127);
    }
    local $ENV{LC_ALL}   = 'C';
    local $SIG{__WARN__} = sub { };
    exec { $command[0] } @command or do {
        my $message = "cannot run $command[0]: $!\n";
        POSIX::write(2, $message, length $message);
    };
    return POSIX::_exit(127);
}

sub _which {
    my ($name) = @_;
    my @places = $name =~ m{/}x ? $name : map { "$_/$name" } File::Spec->path;
    my $found  = first { -f && -x } @places;
    return defined $found ? File::Spec->rel2abs($found) : undef;
}

# Leaves out the inode, which differs between the nodes of a cluster that share one cache.
sub _stamp {
    my ($path) = @_;
    my @status = defined $path ? stat $path : ();
    return @status ? digest(abs_path($path), @status[7, 9]) : 'absent';
}

sub _script {
    my $library = Devmem->library_path;
    my @places  = map { s{[^/]*\z}{devmem/offload-flags}xr } $library, abs_path($library) // ();
    return (first { -f } @places)
      // _fail("cannot find '$places[0]', which is installed with libdevmem; install it again");
}

# The rest of the script and the kernels that it links. It finds them as this does.
sub _parts_of {
    my ($script) = @_;
    my $directory = -d "$script.d" ? "$script.d" : abs_path($script) . '.d';
    opendir my $names, $directory
      or _fail("cannot read '$directory', which is installed with libdevmem: $!; install it again");
    return grep { -f } map { "$directory/$_" } sort readdir $names;
}

sub _parse {
    my ($text) = @_;
    my %report = map { $_ => [] } qw(target arch summary warning compile link library file watch);
    push @{ $report{ $_->[0] } }, $_->[1] for pairs $text =~ /^(\w+)[ ](.*)$/gmx;
    return \%report;
}

sub _is_current {
    my ($report) = @_;
    return 0 if any { !-s } @{ $report->{file} };
    return all { my ($stamp, $path) = split /[ ]/x, $_, 2; $stamp eq _stamp($path) }
      @{ $report->{watch} };
}

# The script's report, and a "watch" line for each place where the driver looks for its programs.
# Those lines show later, with no compiler run, that one was installed, upgraded or removed.
sub _ask {
    my ($cache, $arguments, $command) = @_;
    my $scratch = $cache->scratch;
    my ($ok, $text, $errors) =
      run($scratch, '/bin/sh', @{$arguments}, '--work-dir', $cache->directory, '--', @{$command});
    _fail("cannot find flags for kernels: $errors") if !$ok;

    ($ok, my $search, $errors) = run($scratch, @{$command}, '-print-search-dirs');
    my ($directories) = $search =~ /^programs:[ ]=?(.*)$/mx
      or _fail("$command->[0] does not say where its programs are: $errors");
    for my $directory (split /:/x, $directories) {
        $text .= sprintf "watch %s %s\n", _stamp("$directory$_"), "$directory$_" for @PROGRAMS;
    }
    return $text;
}

sub probe {
    my (%option) = @_;
    my $name     = octets($option{compiler});
    my $compiler = _which($name)
      // _fail("cannot find the compiler '$name'. Kernels need GCC 12 or newer: install it, "
          . 'or name it in DEVMEM_CC or the option compiler');

    my $script    = _script();
    my @arguments = ($script, map { octets("--$_=$option{$_}") } qw(target arch));
    my @command   = ($compiler, map { octets($_) } @{ $option{flags} });
    my @inputs    = map { _stamp($_) } $script, _parts_of($script), $compiler, _which('ptxas');
    push @inputs, map { $_ // q{} } @ENV{@ENVIRONMENT};
    if (any { /=native\z/x } @command) {
        require Sys::Hostname;
        push @inputs, Sys::Hostname::hostname();
    }

    my $cache = Devmem::Kernel::Cache->new('flags');
    my $key   = digest(@arguments, @command, @inputs, $cache->directory);
    my $text  = $cache->find_or_make(
        $key,
        sub {
            my $saved = $cache->fetch($key) // return;
            return _is_current(_parse($saved)) ? $saved : undef;
        },
        sub {
            my $answer = _ask($cache, \@arguments, \@command);
            $cache->store($key, $answer);
            return $answer;
        },
    );

    my $report = _parse($text);
    return {
        compiler => $compiler,
        identity => digest($key, $text),
        (map { $_ => $report->{$_}[0] } qw(target arch summary)),
        (map { $_ => $report->{$_} } qw(warning compile link library)),
    };
}

1;

__END__

=head1 NAME

Devmem::Kernel::Toolchain - finds the compiler and its offload flags, and runs programs

=head1 DESCRIPTION

This module is internal to L<Devmem::Kernel>.

=head1 FUNCTIONS

=over

=item probe(compiler => $name, flags => \@flags, target => $target, arch => $arch)

Returns the output of libdevmem's F<offload-flags> script as a hash reference. The hash also has the
path of the C<compiler>, and an C<identity> that changes whenever the tools or the flags do. If the
output is in the cache, no program is started.

=item run($scratch_directory, $program, @arguments)

Runs a program with no shell. Returns whether it succeeded, its output and its error output.

=back

=cut
