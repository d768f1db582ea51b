package Devmem::Kernel;

use 5.020;
use warnings;

use Carp qw(carp);
use Config;
use List::Util qw(any);

use Devmem        ();
use Devmem::Check qw(options refuse);
use Devmem::Error;
use Devmem::Kernel::Build qw(NEVER_UNLOAD find_function library_of);
use Devmem::Kernel::Cache qw(octets);
use Devmem::Kernel::Call;
use Devmem::Kernel::Signature;
use Devmem::Kernel::Toolchain qw(probe);
use Devmem::Namespace;

our $VERSION = '0.2.0';

my @TOOLCHAIN_OPTIONS = qw(flags compiler target arch);

sub compile {
    my (undef, @pairs) = @_;
    my %option = options('Devmem::Kernel->compile', \@pairs, qw(source function args returns),
        @TOOLCHAIN_OPTIONS);
    my ($source, $name) = @option{qw(source function)};
    refuse('source must be a string of C') if !_is_text($source);
    refuse('function must be the name of a C function')
      if defined $name && (!_is_text($name) || $name !~ /\A[[:alpha:]_]\w*\z/ax);

    my @flags     = ('-O2', _own_flags(%option));
    my $toolchain = _toolchain(\@flags, %option);
    my ($library, $prototypes) = library_of($toolchain, \@flags, octets($source), $name // 'the kernel');
    $name //= _only_function($prototypes);
    my $address   = find_function($library, $name);
    my $signature = Devmem::Kernel::Signature->new($name, $prototypes->{$name}, @option{qw(args returns)});
    $signature->{has_no_image} = $toolchain->{target} eq 'none';
    return Devmem::Kernel::Call::wrap($signature, $address);
}

# The function to call when none is named: the only one that no other function of the source calls.
sub _only_function {
    my ($prototypes) = @_;
    my @names = sort grep { !$prototypes->{$_}{is_called} } keys %{$prototypes};
    return $names[0] if @names == 1;
    refuse('the source defines several functions (' . join(', ', @names) . '); choose one with function => NAME')
      if @names;
    return Devmem::Error->throw('COMPILE',
        'the source defines no function that is not static, or the flags strip its debugging information');
}

sub flags {
    my (undef, @pairs) = @_;
    my %option    = options('Devmem::Kernel->flags', \@pairs, @TOOLCHAIN_OPTIONS);
    my $toolchain = _toolchain(['-O2', _own_flags(%option)], %option);
    push @{ $toolchain->{link} }, NEVER_UNLOAD;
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
        @{ $tools->{link} }, NEVER_UNLOAD,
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

Devmem::Namespace::hide_helpers(__PACKAGE__);

1;

__END__

=head1 NAME

Devmem::Kernel - compile OpenMP kernels from C source, and call them on ndarrays and buffers

=head1 SYNOPSIS

    use PDL;
    use Devmem;
    use Devmem::Kernel;

    my $saxpy = Devmem::Kernel->compile(source => <<'C');
    #include <stddef.h>
    void saxpy(const float *x, float *y, float a, size_t n)
    {
    #pragma omp target teams distribute parallel for simd
        for (size_t i = 0; i < n; i++)
            y[i] += a * x[i];
    }
    C

    my ($x, $y) = (sequence(float, 4), ones(float, 4));
    $saxpy->($x, $y, 2, $x->nelem);
    print "$y\n";    # prints [1 3 5 7]

=head1 DESCRIPTION

A kernel is an ordinary C function with a C<#pragma omp target> region. The function receives the
I<host> address of each array, and inside the region OpenMP translates that to the device's copy. So
the region needs no C<map> clause for those arrays. L<Devmem::Tutorial> has a longer example.

This module compiles such functions with the flags that libdevmem's F<offload-flags> script finds
for this machine. It needs GCC 12 or newer, and C<readelf> from binutils. Kernels for a GPU also need
GCC's offload compiler (Debian: C<gcc-N-offload-nvptx> or C<gcc-N-offload-amdgcn>, where N is GCC's
version).

=head1 METHODS

All the methods are class methods, and all take these options:

=over

=item flags => \@arguments

Your own compiler and linker arguments, one argument in each element, such as
C<['-O3', '-DWIDTH=64', '-I', $directory]>. Do not add shell quotes.

=item compiler => $program

The compiler, as a path or as a name on C<PATH>. The default is the value of C<DEVMEM_CC>, or else
C<gcc>.

=item target => 'auto' | 'nvptx-none' | 'amdgcn-amdhsa' | 'none'

The GPUs to build code for. C<auto>, the default, builds a device image (the GPU's code) if it can, and
otherwise builds L</HOST-ONLY KERNELS>. C<nvptx-none> builds an image for NVIDIA, and C<amdgcn-amdhsa>
one for AMD; name both, with a comma, to build both. The method dies if it cannot build an image that
you have named. C<none> builds no image.

=item arch => 'sm_80'

The oldest GPU architecture that must run the kernels. The default is the compiler's own default. Newer
NVIDIA GPUs run that code too, but AMD code runs only on the architecture that is named, such as
C<gfx906>.

=back

=head2 compile

    my $function = Devmem::Kernel->compile(source => $c, %options);

Compiles the source, and returns a code reference that calls one of its functions. To call several
functions, pass the same source for each. It is compiled only once, and the functions share its global
variables. The compiled library stays loaded until the process ends.

=over

=item source => $c

The C source. It is compiled with C<-O2>, your flags and C<-g>, and linked with libm. Devmem reads the
prototypes from the debugging information, so do not pass flags that strip it. The compiler's messages
refer to the source as F<kernel.c>. The compiler's warnings become Perl warnings, but only in the run
that compiles the source, and not when it is found in the cache.

=item function => $name

The function to call. The source must define it, and it must not be C<static>. You can leave this option
out if the source has only one such function, not counting those that it calls.

=item args => \@types

The types of the arguments. By default they come from the prototype, so you need this option only for
L</TYPES THAT YOU NAME>.

=item returns => $type

The type of the result, as a type of L<FFI::Platypus>. By default it comes from the prototype: a numeric
result is returned as a number, a C<const char *> as a string, and any other pointer as an address. A
type that disagrees with the prototype is an error, except that C<void> discards any result.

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

Returns the settings with which L<Inline::C> builds kernels: C<CC>, C<LD>, C<OPTIMIZE>, C<LDDLFLAGS> and
C<DIRECTORY>. They keep Perl's own flags, except for the stack protector, which cannot be built for a
GPU.

Do not set any of the first four yourself, because that would replace the offload flags. Pass your own
flags in the C<flags> option instead. You are free to use Inline's other settings, such as C<INC>,
C<LIBS> and C<CCFLAGSEX>.

Inline rebuilds only when the source changes. So C<DIRECTORY> names a folder in L</THE CACHE> that is
used only with the current tools and flags. If you override it with a directory of your own, empty that
directory whenever the tools or the flags change.

=head2 flags

    my $found = Devmem::Kernel->flags;
    say $found->{summary};
    system $found->{compiler}, qw(-O2 -fPIC -shared -o kernel.so kernel.c),
      map { @{ $found->{$_} } } qw(compile link library);

Returns the compiler and the offload flags, for builds that you run yourself. The result is a hash
reference:

    compiler   the compiler's path
    target     'none', or the GPU targets, such as 'nvptx-none'
    arch       such as 'sm_30'; undef when the target is 'none'
    summary    the choice, in one line
    compile    [compiler arguments, to go after your own]
    link       [linker arguments, to go after your own]
    library    [linker arguments, to go after the objects]

The lists are chosen to work with the C<flags> that you pass, and do not repeat them. C<link> names a
file in the cache, so call this method again for each build.

=head1 ARGUMENT TYPES

Devmem checks every argument before any C code runs. It cannot check that a count that you pass fits its
array.

    In the prototype     In the call
    int, size_t, ...     a whole number that the type can hold
    float, double, ...   a number; for a complex type also [$real, $imaginary]
    a pointer            an ndarray or a Devmem::Buffer
    const char *         also a string, if only the host reads it

You can pass an ndarray of one element, such as the result of C<sum>, as a number.

=head2 Ndarrays

A call uploads each ndarray. Afterwards it downloads each one whose pointer is not C<const>. The
download has the effect of C<.=>, so slices that were made earlier see the new values. An ndarray that
is L<resident|Devmem::Resident> stays on the device instead.

The ndarray must have exactly the type that the pointer names, since nothing is converted:

    C                            PDL
    signed, unsigned char        sbyte, byte (a plain char takes both, and bool takes byte)
    short, unsigned short        short, ushort
    int, unsigned int            long, ulong
    long, unsigned long, size_t  longlong or indx, ulonglong, ulonglong
    float, double, long double   float, double, ldouble
    the same, with complex       cfloat, cdouble, cldouble
    void                         any type
    a struct                     none; pass a buffer, which may wrap an ndarray

A conversion such as C<float($x)> makes a new ndarray, so keep it in a variable if it is an output.

You can pass any slice. The kernel sees its elements in order and with no gaps, with PDL's first
dimension varying fastest. A contiguous slice is used in place, and a slice with gaps goes through a
temporary copy. Contiguous arguments that overlap share one copy on the device. A call dies with
C<UNSUPPORTED> if the kernel would change both a slice with gaps and another argument that shares some
of that slice's elements.

A kernel knows nothing of PDL's bad values. It sees a bad element as the number C<< $x->badvalue >>,
which you can pass as another argument. A call never changes an ndarray's bad flag. A bad element is
refused as the value of a numeric argument.

=head2 Buffers

You must enter an ordinary buffer before the call, which otherwise dies with C<NOT_MAPPED>. The call
copies none of the buffer's bytes. If only one range of the buffer (its I<window>) is mapped, also pass
the index of the window's first element, and have the region use a pointer into the window.

For a tracked buffer, the call opens an access on the device. That access writes, unless the pointer is
C<const>. If you have already opened an access on that device, the call uses yours.

For a device-only buffer, the function must name the pointer in C<is_device_ptr>, and the region must
run on the buffer's device.

=head2 What Devmem reads from the directives

Devmem looks at the function's directives, after macros have been expanded, to learn where each
pointer is used. It follows a pointer into local pointers and into the source's other functions, but
not through a struct or a global variable.

=over

=item The device

Arrays are sent to the device that the C<device> clause names, if the clause holds a number or one of
the function's arguments. Otherwise they are sent to OpenMP's default device.

=item Device pointers

A pointer that the function names in C<is_device_ptr> receives the address of the device's copy. For
such a pointer you can also pass a device address as a number, such as one from L<Devmem::Pipeline>.

=item The function's own C<map> clauses

Devmem leaves the copying of an array to the function's own clauses, if they map the array in every
region that uses it and bring any results back. A buffer that the function maps need not be entered.

=item Pointers that only the host uses

Devmem uploads nothing for a pointer that no region uses. This suits a result that the function stores
after its region, as in C<*out = sum>.

=item Pointers that both sides use

The host and the device each have their own copy of the array, so one would miss the other's changes. A
call therefore dies with C<UNSUPPORTED>, without running, if the function's host code writes to an array
that a region uses, or reads an array after a region has written to it. Move that code into a region, or
give the function C<map> clauses or a C<target update> of its own. Other reads on the host are allowed,
and Devmem first fetches a resident array for them.

=item Arrays that cannot stay resident

If a region has an C<if> clause, every call uploads and downloads each array that is not C<const>, even
if the array is resident or tracked. The same holds for an array that the function maps itself and also
uses on the host.

=back

=head1 TYPES THAT YOU NAME

The C<args> option has one entry for each argument, and replaces the default types described above. If
an entry disagrees with the prototype, C<compile> dies, except that one integer type may stand for
another. C<buffer> and C<device_buffer> are this module's own types, and the others are those of
L<FFI::Platypus::Type>.

    buffer             a Devmem::Buffer or an ndarray; C receives its host address
    device_buffer      a device-only Devmem::Buffer or an ndarray; C receives its device address
    int, size_t, ...   a whole number that the type can hold
    float, double      a number
    opaque             an address, such as $buffer->device_pointer(0), or undef; it is not checked
    string             a string, or undef
    double*, ...       a reference to a scalar or an array, or undef; it is not sent to the device
    double[3], ...     a reference to an array; it is not sent to the device

=head1 HOST-ONLY KERNELS

A kernel has no device image if there is no offload compiler, if the flags ask for instrumentation that
a GPU lacks, or if you ask for no image. Such a kernel gives correct results on the host and on emulated
devices. B<With a GPU it gives wrong results>, because it runs on the host's bytes while the data is on
the device.

Every method therefore warns when there is no image, and gives the reason. The warning comes once in
each process, whether or not the kernel was cached. To make it an error, pass
C<< target => 'nvptx-none' >>.

=head1 THE CACHE

Compiled kernels are kept in a cache directory, which is the first of these that applies:

    $DEVMEM_CACHE
    $XDG_CACHE_HOME/devmem
    $HOME/.cache/devmem       if the home is yours and this can be written
    $TMPDIR/devmem-UID        TMPDIR defaults to /tmp

Devmem creates the directory with mode 0700. Because it runs the code that it finds there, it refuses a
directory that another user owns or can write to. It trusts the directories above it. The path may
contain spaces, but no colon, and the file system must allow execution.

When a kernel is found in the cache, no compiler or other program is started. A kernel is compiled again
after a change to its source, the headers that it includes (other than the system's), the flags, the
compiler, the offload compiler, C<ptxas> or GCC's search path variables. With C<-march=native>, each
host has its own entry. For object files and static libraries in C<flags>, Devmem compares only the
names, so it does not notice a change in their contents.

Processes may share the cache. If several need the same kernel, one builds it and the others wait. A
damaged entry is built again. Devmem never removes old entries, but you may delete the directory
whenever no build is running.

=head1 ERRORS

Errors are L<Devmem::Error> objects.

=over

=item COMPILE

The source does not compile, link or load; the message then quotes the compiler or the loader. This is
also the status if the source lacks the function, if there is no usable compiler, or if the compiler
refuses the flags, the target or the architecture.

=item ARGUMENT

An option is unknown or malformed, a type is unknown or disagrees with the prototype, or a call has the
wrong number or kind of arguments.

=item NOT_MAPPED, DIRECTION

C<NOT_MAPPED> means that a buffer is not on the kernel's device. C<DIRECTION> means that a read-only
ndarray was passed for a pointer that is not C<const>.

=item UNSUPPORTED

The cache directory is not private, or cannot be written. L</ARGUMENT TYPES> describes the kernel calls
that die with this status.

=back

=head1 SEE ALSO

L<Devmem::Tutorial>, L<Devmem::Resident>, L<Devmem::Buffer>, and the distribution's F<examples> directory.

=cut
