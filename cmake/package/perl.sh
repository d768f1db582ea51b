#!/bin/sh
# Packs the Perl distribution.
#   perl.sh tarball FOLDER VERSION               makes FOLDER/Devmem-VERSION.tar.gz
#   perl.sh deb     FOLDER VERSION MAINTAINER    makes FOLDER/libdevmem-perl_VERSION_all.deb
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
action=$1 folder=$(cd "$2" && pwd) version=$3

umask 022
unset PERL_MM_OPT MAKEFLAGS DESTDIR
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

# Runs a command, and shows its output only if it fails.
quietly() {
    "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2 && exit 1; }
}

# Leaves the distribution's own files in the current folder, less what MANIFEST.SKIP names.
copy_distribution() {
    mkdir "$work/source"
    cd "$root/src/perl"
    cp -R LICENSE MANIFEST.SKIP Makefile.PL README examples inc lib t "$work/source"
    cd "$work/source"
    chmod -R u+w,go=u-w .
    perl -MExtUtils::Manifest=manifind,maniskip -e 'my $skip = maniskip();
        unlink grep { $skip->($_) } keys %{ manifind() }'
}

tarball() {
    copy_distribution
    # Without the C source this needs no compiler.
    quietly perl Makefile.PL

    # The whole manual goes in, since its pages link to each other.
    mkdir libdevmem
    tar -C "$root" -cf "$work/library.tar" --exclude=src/perl CMakeLists.txt LICENSE cmake include src
    tar -C libdevmem -xf "$work/library.tar"
    cp -R "$root/docs" .
    quietly make manifest
    quietly make distdir
    tar -czf "$folder/Devmem-$version.tar.gz" --format=ustar --sort=name --owner=0 --group=0 \
        --mode=u+w,go=u-w "Devmem-$version"
    echo "Made $folder/Devmem-$version.tar.gz"
}

deb() {
    maintainer=$1 package=libdevmem-perl tree=$work/tree
    doc=$tree/usr/share/doc/$package
    copy_distribution
    quietly perl Makefile.PL INSTALLDIRS=vendor NO_PACKLIST=1
    quietly make pure_install DESTDIR="$tree"

    mkdir -p "$doc/docs"
    cp -R examples "$doc"
    sed -i '1s|^#!/usr/bin/env perl|#!/usr/bin/perl|' "$doc"/examples/*.pl
    cp LICENSE "$doc/copyright"
    # These are the pages that the POD names.
    grep -rhoE 'docs/[a-z-]+\.md' lib | sort -u | while read -r page; do
        cp "$root/$page" "$doc/docs"
    done
    perl "$root/cmake/package/changelog.pl" "$package" "$version" "$maintainer" >"$doc/changelog"

    cd "$tree"
    gzip -9nr usr/share/man "$doc/changelog"
    find . -type d -empty -delete
    chmod -R u+w,go=u-w .
    mkdir DEBIAN
    find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
    cat >DEBIAN/control <<END
Package: $package
Version: $version
Architecture: all
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size usr | cut -f1)
Depends: devmem (>= $version), libffi-checklib-perl (>= 0.25), libffi-platypus-perl (>= 2.00), perl:any
Recommends: binutils, gcc, libc6-dev
Suggests: gcc-offload-nvptx, libinline-c-perl, pdl
Section: perl
Priority: optional
Description: GPU memory and OpenMP offload kernels for Perl and PDL
 Devmem is the Perl interface to the devmem library. It moves strings and
 ndarrays to and from a GPU, and compiles C kernels that work on them. It also
 runs scripts that were written for Task::MemManager.
END
    quietly dpkg-deb --root-owner-group -Zxz --build . "$folder"
    echo "Made $folder/${package}_${version}_all.deb"
}

case $action in
tarball) tarball ;;
deb) deb "$4" ;;
*) echo "perl.sh: the action is '$action', but must be tarball or deb" >&2 && exit 2 ;;
esac
