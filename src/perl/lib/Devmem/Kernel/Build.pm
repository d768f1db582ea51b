package Devmem::Kernel::Build;

# Compiles a kernel's source into a cached library, learns its functions' prototypes, and loads it.
# Private to the distribution.

use 5.020;
use warnings;

use Carp qw(carp);
use Config;
use Exporter qw(import);
use FFI::Platypus 2.00;
use FFI::Platypus::DL qw(dlerror dlopen dlsym RTLD_NODELETE RTLD_NOW);
use List::Util        qw(any);
use Storable          qw(nfreeze thaw);

use Devmem::Error;
use Devmem::Kernel::Cache     qw(digest read_file write_file);
use Devmem::Kernel::Toolchain qw(run);

our $VERSION   = '0.2.0';
our @EXPORT_OK = qw(NEVER_UNLOAD find_function library_of);
our @CARP_NOT  = qw(Devmem::Kernel);

# Unloading the code that libgomp's threads are waiting in, or libgomp with it, is a crash.
use constant NEVER_UNLOAD => '-Wl,-z,nodelete';

# An undefined name fails the link, and a function called, say, "step" is not displaced by libc's.
my @LIBRARY_FLAGS = ('-fPIC', '-shared', NEVER_UNLOAD, '-Wl,-z,defs', '-Wl,-Bsymbolic-functions');

# The path of the compiled source, and its prototypes. One entry lists the headers that the source
# includes, and the library's name depends on their contents.
sub library_of {
    my ($toolchain, $flags, $source, $name) = @_;
    my $cache    = Devmem::Kernel::Cache->new('kernels');
    my $key      = digest($VERSION, $toolchain->{identity}, @LIBRARY_FLAGS, $source);
    my $entry_of = sub {
        my @headers = @_;
        return digest($key, map { read_file($_) // q{} } @headers) . '.so';
    };

    my ($messages, $prototypes);
    my $find = sub {
        my $headers = $cache->fetch("$key.headers") // return;
        my $entry   = $entry_of->(split /\n/x, $headers);
        $prototypes = thaw($cache->fetch("$entry.prototypes") // return);
        return defined $cache->fetch($entry) ? $entry : undef;
    };
    my $make = sub {
        my $built = _build($cache->scratch, $toolchain, $flags, $source, $name);
        my $entry = $entry_of->(@{ $built->{headers} });
        $cache->store($entry, $built->{library});
        $cache->store("$entry.prototypes", nfreeze($prototypes = $built->{prototypes}));
        $cache->store("$key.headers", join "\n", @{ $built->{headers} });
        $messages = $built->{messages};
        return $entry;
    };
    my $path = $cache->path($cache->find_or_make($key, $find, $make));
    carp "Devmem::Kernel: compiling '$name':\n$messages" if length $messages;
    return ($path, $prototypes);
}

sub _build {
    my ($scratch, $toolchain, $flags, $source, $name) = @_;
    my ($input, $output, $rule) = map { "$scratch/kernel.$_" } qw(c so d);
    write_file($input, $source);

    # The source comes first, so that libraries among the flags are searched after it. The
    # prototypes are read from what -g adds.
    my ($ok, undef, $messages) = run(
        $scratch, $toolchain->{compiler}, $input, '-o', $output, '-MMD', '-MT', 'kernel',
        '-MF', $rule, @LIBRARY_FLAGS, @{$flags}, '-g',
        map { @{ $toolchain->{$_} } } qw(compile link library),
    );
    $messages =~ s{\Q$scratch\E/}{}gx;
    my $library = $ok ? read_file($output) : undef;
    Devmem::Error->throw('COMPILE', "cannot compile '$name':\n$messages") if !defined $library;

    my (undef, undef, @headers) = _rule_words(read_file($rule) // q{});
    my $prototypes = _prototypes($scratch, $toolchain, $flags, $input, $output);
    return { library => $library, headers => \@headers, messages => $messages, prototypes => $prototypes };
}

sub _output_of {
    my ($scratch, @command) = @_;
    my ($ok, $output, $errors) = run($scratch, @command);
    return $ok ? $output : Devmem::Error->throw('COMPILE', "cannot read the kernel's prototypes: $errors");
}

sub _prototypes {
    my ($scratch, $toolchain, $flags, $source, $library) = @_;
    require Devmem::Kernel::Directives;
    require Devmem::Kernel::Prototypes;
    require Devmem::Kernel::Source;
    my $prototypes =
      Devmem::Kernel::Prototypes::from_dump(_output_of($scratch, qw(readelf --wide --debug-dump=info), $library));
    my @preprocess = ($toolchain->{compiler}, $source, @{$flags}, @{ $toolchain->{compile} }, qw(-E -P));
    my $function_of = Devmem::Kernel::Source::functions_in(_output_of($scratch, @preprocess));
    my $has_other_code = any { /\A-l(?!m\z)|[.](?:a|o|so[.\d]*)\z/x } @{$flags};
    for my $name (keys %{$prototypes}) {
        Devmem::Kernel::Directives::describe($prototypes->{$name}, $name, $function_of, $has_other_code);
        $prototypes->{$name}{is_called} =
          any { $_ ne $name && $function_of->{$_}{body} =~ /(?<![\w.>])\Q$name\E\s*[(]/x } keys %{$function_of};
    }
    return $prototypes;
}

# The words of a Makefile rule as GCC writes it: the target, the source, then the headers.
sub _rule_words {
    my ($rule) = @_;
    $rule =~ s/\\\n/ /gx;
    return map { s/\\([ \t#])|[\$]([\$])/$1 \/\/ $2/gexr } $rule =~ /((?:\\[ \t]|[^ \t\n])+)/gx;
}

sub find_function {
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

1;
