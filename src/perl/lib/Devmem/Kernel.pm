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

    my $function = Devmem::Kernel->compile(source => $c, %options);

Returns a code reference that calls one function of the source. To call several, pass the same
source for each: it is compiled once, and they share its global variables. The library stays loaded
until the process ends.

=over

=item source => $c

The C source, compiled with C<-O2>, your flags and C<-g>, and linked with libm. Devmem reads the
prototypes from the debugging information, so do not strip that. The compiler's messages call the
source F<kernel.c>. Its warnings become Perl warnings, in the run that compiles it.

=item function => $name

A function that the source defines, and that is not C<static>. You can leave this out if there is only
one, apart from those that it calls.

=item args => \@types

The default comes from the prototype. Give it only for L</TYPES THAT YOU NAME>.

=item returns => $type

A type of L<FFI::Platypus>. The default comes from the prototype: a number, a string for
C<const char *>, and an address for any other pointer. A type that disagrees with the prototype is an
error, except that C<void> discards any result.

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

Every argument is checked before any C runs. Nothing checks that a count is within its array.

    In the prototype     In the call
    int, size_t, ...     a whole number that the type can hold
    float, double, ...   a number; for a complex type also [$real, $imaginary]
    a pointer            an ndarray or a Devmem::Buffer
    const char *         also a string, if only the host reads it

An ndarray of one element, such as the result of C<sum>, serves as a number.

=head2 Ndarrays

A call uploads each ndarray. Afterwards it downloads those whose pointer is not C<const>, with the
effect of C<.=>, so older slices see the new values. An ndarray that is L<resident|Devmem::Resident>
stays on the device instead.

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

Any slice will do. The kernel sees its elements in order and with no gaps, with PDL's first dimension
varying fastest. A contiguous slice is used in place, and one with gaps goes through a copy. Contiguous
arguments that overlap share one copy on the device. It is C<UNSUPPORTED> if a kernel changes both a
slice with gaps and another argument that has some of its elements.

A kernel knows nothing of bad values. It sees a bad element as the number C<< $x->badvalue >>, which
you can pass as another argument, and no ndarray's bad flag changes. A bad value is refused as a number.

=head2 Buffers

An ordinary buffer must have been entered, or the call is C<NOT_MAPPED>, and the call moves none of its
bytes. If only a window of it is mapped, pass the index of the window's first element too, and use a
pointer into the window in the region.

For a tracked buffer, the call opens an access on the device, which writes unless the pointer is
C<const>. If you have opened one there yourself, the call uses that.

A device-only buffer needs a pointer that is named in C<is_device_ptr>, and a region that runs on its
device.

=head2 What Devmem reads from the directives

Devmem looks at the function's directives, after macros have been expanded, to learn where each
pointer is used. It follows a pointer into local pointers and into the source's other functions, but
not through a struct or a global variable.

=over

=item The device

Arrays go to the device that the C<device> clause names, if that is a number or one of the function's
arguments. Otherwise they go to OpenMP's default device.

=item Device pointers

A pointer that the function names in C<is_device_ptr> receives the address of the device's copy. It also
takes a device address as a number, as L<Devmem::Pipeline> gives them.

=item The function's own C<map> clauses

If the function maps an array wherever a region uses it, and its clauses bring any results back, Devmem
leaves the copying to those clauses. A buffer that the function maps need not be entered.

=item Pointers that only the host uses

Nothing is uploaded for them. This suits a result that the function stores after its region, as in
C<*out = sum>.

=item Pointers that both sides use

The host and the device each have a copy of the array. So a call is C<UNSUPPORTED>, and does not run,
if the host's code writes an array that a region uses, or reads one after a region has written it. Move
that code into a region, or give the function C<map> clauses or a C<target update> of its own. Other
reads on the host are fine, and a resident array is first fetched for them.

=item Arrays that cannot stay resident

If a region has an C<if> clause, an array that is not C<const> makes the journey in every call, even if
it is resident or tracked. The same holds for one that the function maps itself and also uses on the
host.

=back

=head1 TYPES THAT YOU NAME

C<args> has one entry for each argument, and replaces the defaults above. An entry that disagrees with
the prototype is an error from C<compile>, except that one integer type may stand for another. C<buffer> and
C<device_buffer> are this module's own types, and the others are those of L<FFI::Platypus::Type>.

    buffer             a Devmem::Buffer or an ndarray; C receives its host address
    device_buffer      a device-only Devmem::Buffer or an ndarray; C receives its device address
    int, size_t, ...   a whole number that the type can hold
    float, double      a number
    opaque             an address, such as $buffer->device_pointer(0), or undef; it is not checked
    string             a string, or undef
    double*, ...       a reference to a scalar or an array, or undef; it is not sent to the device
    double[3], ...     a reference to an array; it is not sent to the device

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

An unknown or malformed option, a type that is unknown or disagrees with the prototype, or a call with
the wrong number or kind of arguments.

=item NOT_MAPPED, DIRECTION

A buffer is not on the kernel's device, or a read-only ndarray is given for a pointer that is not
C<const>.

=item UNSUPPORTED

The cache directory is not private, or cannot be written.

=back

=head1 SEE ALSO

L<Devmem::Tutorial>, L<Devmem::Resident>, L<Devmem::Buffer>, and the distribution's F<examples> directory.

=cut
