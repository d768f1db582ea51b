package Devmem::Kernel::Cache;

use 5.020;
use warnings;

use Cwd         qw(abs_path);
use Digest::SHA qw(sha256 sha256_hex);
use Exporter    qw(import);
use Fcntl       qw(LOCK_EX S_IMODE S_IWGRP S_IWOTH);
use File::Spec;

use Devmem::Error;

our $VERSION   = '0.2.0';
our @EXPORT_OK = qw(digest octets read_file write_file);

my $SEAL_BYTES = length sha256(q{});

# The bytes that Perl would hand to the system for this string.
sub octets {
    my ($text) = @_;
    utf8::encode($text) if utf8::is_utf8($text);
    return $text;
}

sub digest {
    my @parts = @_;
    return substr sha256_hex(pack '(N/a)*', map { octets($_) } @parts), 0, 32;
}

sub read_file {
    my ($path) = @_;
    open my $file, '<:raw', $path or return;
    my $bytes = do { local $/ = undef; <$file> };
    close $file or return;
    return $bytes;
}

sub write_file {
    my ($path, $bytes) = @_;
    local $\ = undef;
    open my $file, '>:raw', $path or _refuse("cannot write '$path': $!");
    my $written = print {$file} $bytes;
    _refuse("cannot write '$path': $!") if !(close($file) && $written);
    return;
}

sub _refuse {
    my ($reason) = @_;
    return Devmem::Error->throw('UNSUPPORTED',
        "kernel cache: $reason. Set DEVMEM_CACHE to a directory that only you can write");
}

# Another process may be making the same directories. Leaves the reason for a failure in $!.
sub _make_directory {
    my ($path) = @_;
    return 1 if -d $path;
    my $parent = $path =~ s{[^/]+/*\z}{}xr;
    return 0 if length $parent && $parent ne $path && !_make_directory($parent);
    return mkdir($path, oct 700) || ($!{EEXIST} && -d $path);
}

sub _location {
    return $ENV{DEVMEM_CACHE} if length $ENV{DEVMEM_CACHE};

    my ($xdg, $home) = map { $_ // q{} } @ENV{qw(XDG_CACHE_HOME HOME)};
    return "$xdg/devmem" if $xdg =~ m{\A/}x;

    # Services and batch jobs often have no home, a read-only one, or that of another user.
    my $usual = "$home/.cache/devmem";
    return $usual if $home =~ m{\A/}x && -o $home && _make_directory($usual) && -w $usual;

    # Anyone can make this name first, and could later point a link of theirs elsewhere.
    my $fallback = File::Spec->tmpdir . "/devmem-$>";
    _refuse("'$fallback' is a symbolic link") if _make_directory($fallback) && -l $fallback;
    return $fallback;
}

# What the cache holds is run, so whoever can write there can act as this user.
sub _private_directory {
    my ($path) = @_;
    _make_directory($path) or _refuse("cannot make the directory '$path': $!");
    my $real = abs_path($path) // _refuse("cannot reach '$path': $!");
    my ($mode, $owner) = (stat $real)[2, 4];
    _refuse("'$path' belongs to another user (uid $owner)") if $owner != $>;
    _refuse(sprintf q{other users can write to '%s' (mode %04o)}, $path, S_IMODE($mode))
      if $mode & (S_IWGRP | S_IWOTH);
    return $real;
}

sub new {
    my ($class, $section) = @_;
    my $root = _private_directory(octets(_location()));
    return bless { directory => _private_directory("$root/$section") }, $class;
}

sub directory {
    my ($self) = @_;
    return $self->{directory};
}

sub path {
    my ($self, $name) = @_;
    return "$self->{directory}/$name";
}

sub fetch {
    my ($self, $name) = @_;
    my $bytes = read_file($self->path($name)) // return;
    return if length $bytes < $SEAL_BYTES;
    my $seal = substr $bytes, -$SEAL_BYTES, $SEAL_BYTES, q{};
    return if $seal ne sha256($bytes);
    return $bytes;
}

sub store {
    my ($self, $name, $bytes) = @_;
    my ($scratch, $path) = ($self->scratch, $self->path($name));
    write_file("$scratch/entry", $bytes . sha256($bytes));
    rename "$scratch/entry", $path or _refuse("cannot write '$path': $!");
    return;
}

sub scratch {
    my ($self) = @_;
    require File::Temp;
    local $@ = q{};
    return
      eval { File::Temp->newdir('scratch-XXXXXXXX', DIR => $self->{directory}) }
      // _refuse("cannot write in '$self->{directory}': $!");
}

sub find_or_make {
    my ($self, $key, $find, $make) = @_;
    my $found = $find->();
    return $found if defined $found;

    # The lock only saves work, so a file system that has no locks is fine.
    my $path = $self->path("$key.lock");
    open my $lock, '>>', $path or _refuse("cannot write '$path': $!");
    flock $lock, LOCK_EX;
    $found = $find->() // $make->();
    close $lock or _refuse("cannot write '$path': $!");
    return $found;
}

1;

__END__

=head1 NAME

Devmem::Kernel::Cache - the private directory in which Devmem::Kernel keeps its work

=head1 DESCRIPTION

This module is internal. L<Devmem::Kernel/THE CACHE> describes the cache for users.

Each entry is one file, which ends with the SHA-256 of the rest of the file. The dynamic loader ignores
those extra bytes. The checksum is needed because the loader would crash the process on a truncated
library.

=head1 METHODS

=over

=item new($section), directory, path($name)

C<new> opens one subdirectory of the cache, and creates it if necessary. C<directory> returns the path
of that subdirectory, and C<path> returns the path of an entry in it.

=item fetch($name), store($name, $bytes)

C<fetch> returns an entry's bytes, or nothing if the entry is absent or damaged. C<store> replaces an
entry atomically.

=item scratch

Creates a temporary directory, and returns an object that removes the directory when it is destroyed.

=item find_or_make($key, $find, $make)

Returns the result of C<$find> if that is defined, and otherwise the result of C<$make>. Processes that
fail to find the same key take turns, so only the first one makes the entry.

=back

=head1 FUNCTIONS

=over

=item digest(@strings), octets($string)

C<digest> returns a file name that stands for the list of strings. C<octets> returns a string as bytes.

=item read_file($path), write_file($path, $bytes)

Read or write a whole file. On a failure, C<read_file> returns nothing and C<write_file> dies.

=back

=cut
