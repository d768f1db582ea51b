package Devmem::Kernel;

use 5.020;
use warnings;

use Carp qw(carp);
use Config;
use FFI::Platypus 2.00;
use FFI::Platypus::DL qw(dlerror dlopen dlsym RTLD_NODELETE RTLD_NOW);
use List::Util        qw(any);

use Devmem        ();
use Devmem::Check qw(options refuse);
use Devmem::Error;
use Devmem::Kernel::Cache qw(digest octets read_file write_file);
use Devmem::Kernel::Signature;
use Devmem::Kernel::Toolchain qw(probe run);
use Devmem::Namespace;

our $VERSION = '0.1.0';

my @TOOLCHAIN_OPTIONS = qw(flags compiler target arch);

# Unloading the code that libgomp's threads are waiting in, or libgomp with it, is a crash.
my $NEVER_UNLOAD = '-Wl,-z,nodelete';

# An undefined name fails the link, and a function called, say, "step" is not displaced by libc's.
my @LIBRARY_FLAGS = ('-fPIC', '-shared', $NEVER_UNLOAD, '-Wl,-z,defs', '-Wl,-Bsymbolic-functions');

sub compile {
    my (undef, @pairs) = @_;
    my %option = options('Devmem::Kernel->compile', \@pairs, qw(source function args returns),
        @TOOLCHAIN_OPTIONS);
    my ($source, $name) = @option{qw(source function)};
    refuse('source must be a string of C') if !_is_text($source);
    refuse('function must be the name of a C function')
      if !_is_text($name) || $name !~ /\A[[:alpha:]_]\w*\z/ax;
    my $signature =
      Devmem::Kernel::Signature->new($name, $option{args} // [], $option{returns} // 'void');

    my @flags     = ('-O2', _own_flags(%option));
    my $toolchain = _toolchain(\@flags, %option);
    my $library   = _library($toolchain, \@flags, octets($source), $name);
    return $signature->wrap(_find_function($library, $name));
}

sub flags {
    my (undef, @pairs) = @_;
    my %option    = options('Devmem::Kernel->flags', \@pairs, @TOOLCHAIN_OPTIONS);
    my $toolchain = _toolchain(['-O2', _own_flags(%option)], %option);
    push @{ $toolchain->{link} }, $NEVER_UNLOAD;
    return { %{$toolchain}{qw(compiler target arch summary compile link library)} };
}

sub inline_config {
    my (undef, @pairs) = @_;
    my %option = options('Devmem::Kernel->inline_config', \@pairs, @TOOLCHAIN_OPTIONS);
    my @own    = _own_flags(%option);

    require Text::ParseWords;
    my @perls = Text::ParseWords::shellwords(@Config{qw(ccflags optimize lddlflags)});
    my $tools = _toolchain([(grep { $_ ne '-shared' } @perls), @own], %option);

    # MakeMaker puts these before the object, where a linker may drop libraries as not needed.
    my @link = (
        '-Wl,--push-state,--no-as-needed', @own, @{ $tools->{library} }, '-Wl,--pop-state',
        @{ $tools->{link} }, $NEVER_UNLOAD,
    );

    # Inline rebuilds only when the source changes. In one directory for all flags, a host-only
    # build would stay in use, with no warning, after the offload compiler was installed.
    my $directory = Devmem::Kernel::Cache->new("inline-$tools->{identity}")->directory;

    # OPTIMIZE follows Perl's ccflags on the command line, so these flags have the last word.
    return (
        DIRECTORY => $directory,
        CC        => _for_make($tools->{compiler}),
        LD        => _for_make($tools->{compiler}),
        OPTIMIZE  => "$Config{optimize} " . _for_make(@own, @{ $tools->{compile} }),
        LDDLFLAGS => "$Config{lddlflags} " . _for_make(@link),
    );
}

sub _is_text {
    my ($value) = @_;
    return !ref $value && length $value && index($value, "\0") < 0;
}

sub _own_flags {
    my (%option) = @_;
    my $flags = $option{flags} // [];
    refuse('flags must be a reference to an array of strings, one for each compiler argument')
      if ref $flags ne 'ARRAY' || any { !_is_text($_) || /\n/x } @{$flags};
    return map { octets($_) } @{$flags};
}

# Quotes words for the shell, and then for a variable in a Makefile.
sub _for_make {
    my @words = @_;
    for my $word (grep { m{[^\w,./=+:-]}ax } @words) {
        $word = q{'} . ($word =~ s/'/'\\''/gxr) . q{'};
        $word =~ s/[\$]/\$\$/gx;
        $word =~ s/(\\*)[#]/$1$1\\#/gx;
    }
    return join q{ }, @words;
}

sub _toolchain {
    my ($flags, %option) = @_;
    for my $key (qw(compiler target arch)) {
        refuse("$key must be a string") if defined $option{$key} && !_is_text($option{$key});
    }
    my $toolchain = probe(
        flags    => $flags,
        compiler => $option{compiler} // ($ENV{DEVMEM_CC} || 'gcc'),
        target   => $option{target}   // 'auto',
        arch     => $option{arch}     // q{},
    );

    my @warnings = @{ $toolchain->{warning} };
    unshift @warnings, "offload target $toolchain->{summary}." if $toolchain->{target} eq 'none';
    my $warning = join(q{ }, @warnings) =~ s/[.]\z//xr;
    state %warned;
    carp "Devmem::Kernel: $warning" if @warnings && !$warned{$warning}++;
    return $toolchain;
}

# The path of the compiled source. One entry lists the headers that the source includes, and the
# library's name depends on their contents.
sub _library {
    my ($toolchain, $flags, $source, $name) = @_;
    my $cache    = Devmem::Kernel::Cache->new('kernels');
    my $key      = digest($toolchain->{identity}, @LIBRARY_FLAGS, $source);
    my $entry_of = sub {
        my @headers = @_;
        return digest($key, map { read_file($_) // q{} } @headers) . '.so';
    };

    my $messages;
    my $find = sub {
        my $headers = $cache->fetch("$key.headers") // return;
        my $entry   = $entry_of->(split /\n/x, $headers);
        return defined $cache->fetch($entry) ? $entry : undef;
    };
    my $make = sub {
        my $built = _build($cache->scratch, $toolchain, $flags, $source, $name);
        my $entry = $entry_of->(@{ $built->{headers} });
        $cache->store($entry, $built->{library});
        $cache->store("$key.headers", join "\n", @{ $built->{headers} });
        $messages = $built->{messages};
        return $entry;
    };
    my $path = $cache->path($cache->find_or_make($key, $find, $make));
    carp "Devmem::Kernel: compiling '$name':\n$messages" if length $messages;
    return $path;
}

sub _build {
    my ($scratch, $toolchain, $flags, $source, $name) = @_;
    my ($input, $output, $rule) = map { "$scratch/kernel.$_" } qw(c so d);
    write_file($input, $source);

    # The source comes first, so that libraries among the flags are searched after it.
    my ($ok, undef, $messages) = run(
        $scratch, $toolchain->{compiler}, $input, '-o', $output, '-MMD', '-MT', 'kernel',
        '-MF', $rule, @LIBRARY_FLAGS, @{$flags},
        map { @{ $toolchain->{$_} } } qw(compile link library),
    );
    $messages =~ s{\Q$scratch\E/}{}gx;
    my $library = $ok ? read_file($output) : undef;
    Devmem::Error->throw('COMPILE', "cannot compile '$name':\n$messages") if !defined $library;

    my (undef, undef, @headers) = _rule_words(read_file($rule) // q{});
    return { library => $library, headers => \@headers, messages => $messages };
}

# The words of a Makefile rule as GCC writes it: the target, the source, then the headers.
sub _rule_words {
    my ($rule) = @_;
    $rule =~ s/\\\n/ /gx;
    return map { s/\\([ \t#])|[\$]([\$])/$1 \/\/ $2/gexr } $rule =~ /((?:\\[ \t]|[^ \t\n])+)/gx;
}

sub _find_function {
    my ($library, $name) = @_;
    my $handle = dlopen($library, RTLD_NOW | RTLD_NODELETE)
      // Devmem::Error->throw('COMPILE', "cannot load '$name': " . dlerror());
    my $address = dlsym($handle, $name);
    return $address if $address && _is_function_in($library, $address);
    return Devmem::Error->throw('COMPILE',
        "the source defines no function '$name', or it is static or hidden");
}

# dlsym also finds variables, and the functions of libc and libm.
sub _is_function_in {
    my ($library, $address) = @_;
    my ($RTLD_DL_SYMENT, $STT_OBJECT) = (1, 1);
    state $ffi     = FFI::Platypus->new(api => 2, lib => [undef]);
    state $dladdr1 = $ffi->function(dladdr1 => [qw(opaque opaque[4] opaque* int)] => 'int')->sub_ref;

    my ($symbol, @info) = (undef) x 5;
    return 0 if !$dladdr1->($address, \@info, \$symbol, $RTLD_DL_SYMENT);
    return 0 if $ffi->cast(opaque => 'string', $info[0]) ne $library;
    return 1 if !$symbol;

    my $st_info = $Config{ptrsize} == 8 ? 4 : 12;
    return ($ffi->cast(opaque => 'uint8[16]', $symbol)->[$st_info] & 0xF) != $STT_OBJECT;
}

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem::Kernel - compile OpenMP kernels from C source, and call them on Devmem buffers

=head1 SYNOPSIS

    use Devmem;
    use Devmem::Kernel;

    my $scale = Devmem::Kernel->compile(
        function => 'scale',
        args     => ['buffer', 'size_t', 'double'],
        source   => <<'C');
    #include <stddef.h>
    void scale(double *x, size_t n, double factor)
    {
    #pragma omp target teams distribute parallel for simd
        for (size_t i = 0; i < n; i++)
            x[i] *= factor;
    }
    C

    my $x = Devmem::Buffer->from_bytes(pack('d*', 1 .. 4), element_size => 8);
    $x->enter('to');
    $scale->($x, $x->count, 2.5);
    $x->exit('from');
    print join(' ', unpack 'd*', $x->read), "\n";    # prints 2.5 5 7.5 10

=head1 DESCRIPTION

L<Devmem> moves the data. A kernel is an ordinary C function with a C<#pragma omp target> region
that uses a buffer's I<host> address, which OpenMP translates to the device's copy. Enter the buffer
first, on the device that the region names (device 0 by default): calling a kernel moves nothing.

This module compiles such functions with the flags that libdevmem's F<offload-flags> script finds
for this machine. It needs GCC 12 or newer. Kernels for a GPU also need GCC's offload compiler
(Debian: C<gcc-N-offload-nvptx> or C<gcc-N-offload-amdgcn>, where N is GCC's version).

=head1 METHODS

All are class methods, and all take these options:

=over

=item flags => \@arguments

Your own compiler and linker arguments, one in each element, such as
C<['-O3', '-DWIDTH=64', '-I', $directory]>. Do not quote them.

=item compiler => $program

A path, or a name on C<PATH>. The default is C<DEVMEM_CC>, or else C<gcc>.

=item target => 'auto' | 'nvptx-none' | 'amdgcn-amdhsa' | 'none'

C<auto>, the default, builds a device image if it can, and otherwise L</HOST-ONLY KERNELS>.
C<nvptx-none> (NVIDIA), C<amdgcn-amdhsa> (AMD), or both with a comma, build those images or throw.
C<none> builds no image.

=item arch => 'sm_80'

The oldest GPU that must run the kernels. The default is the compiler's own, and newer GPUs run that
code too. AMD code runs only on the architecture that is named, such as C<gfx906>.

=back

=head2 compile

    my $function = Devmem::Kernel->compile(source => $c, function => $name, %options);

Returns a code reference that calls one function of the source. To call several, pass the same
source for each: it is compiled once, and they share its global variables. The library stays loaded
until the process ends.

=over

=item source => $c

The C source, compiled with C<-O2> and then your flags, and linked with libm. The compiler's
messages call it F<kernel.c>. Its warnings become Perl warnings, in the run that compiles it.

=item function => $name

A function that the source defines, and that is not C<static>.

=item args => \@types

See L</ARGUMENT TYPES>. The default is no arguments. Nothing compares these types with the source,
and a mismatch is undefined behaviour, as in C.

=item returns => $type

A type of L<FFI::Platypus>. The default is C<void>.

=back

=head2 inline_config

    use Devmem::Kernel;
    use Inline C => Config => Devmem::Kernel->inline_config;
    use Inline C => <<'C';
    void increment(void *address, size_t n)
    {
        int *x = address;
    #pragma omp target teams distribute parallel for simd
        for (size_t i = 0; i < n; i++)
            x[i]++;
    }
    C

    increment($buffer->address, $buffer->count);

Returns the settings with which L<Inline::C> builds kernels: C<CC>, C<LD>, C<OPTIMIZE>, C<LDDLFLAGS>
and C<DIRECTORY>. Perl's own flags are kept, except the stack protector, which a GPU cannot build.

Setting one of the first four yourself would replace the offload flags, so use C<flags> for that.
Inline's other settings, such as C<INC>, C<LIBS> and C<CCFLAGSEX>, are free.

Inline rebuilds only when the source changes, so C<DIRECTORY> is a part of L</THE CACHE> that
belongs to these tools and flags. If you name your own after it, empty that when they change.

=head2 flags

    my $found = Devmem::Kernel->flags;
    say $found->{summary};
    system $found->{compiler}, qw(-O2 -fPIC -shared -o kernel.so kernel.c),
      map { @{ $found->{$_} } } qw(compile link library);

Returns a hash reference, for builds of your own:

    compiler   the compiler's path
    target     'none', or the GPU targets, such as 'nvptx-none'
    arch       such as 'sm_30'; undef when the target is 'none'
    summary    the choice, in one line
    compile    [compiler arguments, to go after your own]
    link       [linker arguments, to go after your own]
    library    [linker arguments, to go after the objects]

The lists suit the C<flags> that you give, and do not repeat them. C<link> names a file in the cache,
so ask again for each build.

=head1 ARGUMENT TYPES

C<buffer> and C<device_buffer> are this module's own, and the others are those of
L<FFI::Platypus::Type>. Each call is checked before any C runs.

    buffer             a Devmem::Buffer; C receives its host address
    device_buffer      a device-only Devmem::Buffer; C receives its device address
    int, size_t, ...   a whole number that the type can hold
    float, double      a number
    opaque             an address, such as $buffer->device_pointer(0), or undef
    string             a string, or undef
    double*, ...       a reference to a scalar or an array, or undef
    double[3], ...     a reference to an array

If only a window of the buffer is mapped, pass the index of its first element too, and use a pointer
into the window in the C<target> region.

Name a C<device_buffer> in C<is_device_ptr>, and run the region on the buffer's device, which you can
pass as an C<int> from C<< $buffer->place >>:

    #pragma omp target teams distribute parallel for simd is_device_ptr(x) device(device)

A function that serves both host and device data takes an C<opaque>, from
C<< $buffer->address($buffer->place) >>.

=head1 HOST-ONLY KERNELS

A kernel has no device image if there is no offload compiler, if the flags ask for instrumentation
that a GPU lacks, or if you ask for none. It is then right on the host and on emulated devices.
B<With a GPU it is wrong>: it runs on the host's bytes while the data is on the device.

So every method warns about it, with the reason, once in each process and whether or not the kernel
was cached. C<< target => 'nvptx-none' >> makes it an error.

=head1 THE CACHE

The directory is the first of these that applies:

    $DEVMEM_CACHE
    $XDG_CACHE_HOME/devmem
    $HOME/.cache/devmem       if the home is yours and this can be written
    $TMPDIR/devmem-UID        TMPDIR defaults to /tmp

It is made with mode 0700. Code in it is run, so one that another user owns or can write is refused;
the directories above it are trusted. Its path may have spaces, but no colon, and its file system
must allow execution.

A cache hit starts no program. A kernel is compiled again after a change to its source, the headers
that it includes (other than the system's), the flags, the compiler, the offload compiler, C<ptxas>
or GCC's search path variables. With C<-march=native>, each host has its own entry. Object files and
static libraries in C<flags> count by name only.

Processes may share the cache, and those that want the same kernel wait for one build. A damaged
entry is built again. Nothing is ever evicted; you may delete the directory whenever no build is
running.

=head1 ERRORS

Errors are L<Devmem::Error> objects.

=over

=item COMPILE

The source does not compile, link or load, and the message has the compiler's or the loader's own
words. Or it lacks the function, or there is no usable compiler, or that refuses the flags, target or
architecture.

=item ARGUMENT

An unknown or malformed option, an unknown type, or a call with the wrong number or kind of
arguments.

=item UNSUPPORTED

The cache directory is not private, or cannot be written.

=back

=head1 SEE ALSO

L<Devmem>, L<Devmem::Buffer>, and the distribution's F<examples> directory.

=cut
