#!/bin/sh
# What a release is made of: the source tarball, and what users make from it.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

name=devmem-$VERSION
# What the cases "tarball" and "from_tarball" leave.
tarball=$SCRATCH_DIR/release.tarball/$name.tar.gz
built=$SCRATCH_DIR/release.from_tarball/devmem-build

# The tests may be running in a git hook, or for a user who signs commits.
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
export GIT_CONFIG_GLOBAL=/dev/null

files_in() {
    tar tzf "$1" | sed -n "s|^$name/\(.*[^/]\)$|\1|p" | sort
}

consumer_works() {
    configure -DDEVMEM_OFFLOAD=none "$@"
    build direct
    runs_emulated build/direct
}

# The command under a prefix runs the consumer on the emulated device.
command_works() {
    succeeds env -u DEVMEM_EMULATE DEVMEM_LOG=info "$1/bin/devmem" run -- build/direct
    log_has EMULATED
}

test_tarball() {
    succeeds "$CPACK" --config "$BINARY_DIR/CPackSourceConfig.cmake" -B "$PWD"
    files_in "$tarball" >packed
    grep -qx include/devmem.h packed || fail "the tarball lacks the sources"
    if grep -E '^(build|\.git)(/|$)' packed; then
        fail "these are not sources"
    fi
    if [ -e "$SOURCE_DIR/.git" ] && git -C "$SOURCE_DIR" ls-files >tracked; then
        while read -r file; do
            [ ! -e "$SOURCE_DIR/$file" ] || grep -qxF "$file" packed ||
                fail "the tarball lacks $file; see cmake/package/sources.cmake"
        done <tracked
    fi
}

test_from_tarball() {
    mkdir no-git
    printf '#!/bin/sh\n: >"%s/used-git"\nexit 127\n' "$PWD" >no-git/git
    chmod +x no-git/git
    PATH=$PWD/no-git:$PATH

    tar xzf "$tarball"
    succeeds "$CMAKE" -S "$name" -B "$built" -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX=/usr \
        -DDEVMEM_BUILD_TESTS=OFF -DDEVMEM_BUILD_EXAMPLES=OFF
    succeeds "$CMAKE" --build "$built" --parallel 2
    succeeds "$CMAKE" --install "$built" --prefix "$PWD/first"
    mv first moved
    consumer_works -Ddevmem_DIR="$(find "$PWD/moved" -path '*/cmake/devmem')"
    command_works moved

    # Packing it again gives the same files, whatever has been left among them.
    (cd "$name" && mkdir .git build src/perl/blib &&
        touch .git/HEAD build/a notes.txt src/perl/blib/a src/perl/Makefile src/.env dev~ src/a.c~)
    succeeds "$CPACK" --config "$built/CPackSourceConfig.cmake" -B "$PWD"
    files_in "$tarball" >before
    files_in "$name.tar.gz" | diff before - || fail "the second tarball differs"
    [ ! -e used-git ] || fail "the build ran git"
}

test_fetch_content() {
    need git
    tar xzf "$tarball"
    succeeds git -C "$name" init
    succeeds git -C "$name" add .
    succeeds git -C "$name" -c user.name=test -c user.email=test@example.invalid commit -m Sources
    succeeds git -C "$name" tag release
    consumer_works -DDEVMEM_GIT="file://$PWD/$name" -DDEVMEM_MPI=OFF
    [ -f build/_deps/devmem-build/lib/libdevmem.so ] || fail "the fetched library was not built"
    [ ! -e build/CPackConfig.cmake ] || fail "devmem's packaging reaches the parent"
}

# maintainer_is EXPECTED CONTACT [NAME=VALUE...]
maintainer_is() {
    expected=$1 contact=$2
    shift 2
    succeeds env -u DEBEMAIL -u DEBFULLNAME "$@" "$CMAKE" "$built" -DCPACK_PACKAGE_CONTACT="$contact"
    succeeds grep -F "set(CPACK_DEBIAN_PACKAGE_MAINTAINER \"$expected\")" "$built/CPackConfig.cmake"
}

test_deb() {
    [ -f /etc/debian_version ] || skip "this is not Debian or one of its kin"
    need dpkg-shlibdeps
    need file
    need doxygen
    maintainer_is 'A B <a@example.invalid>' '' DEBFULLNAME=' A B' DEBEMAIL=a@example.invalid
    maintainer_is 'A B <a@example.invalid>' '' DEBEMAIL='A B <a@example.invalid>'
    maintainer_is 'C <c@example.invalid>' 'C <c@example.invalid>' DEBFULLNAME=A DEBEMAIL=a@example.invalid
    maintainer_is 'The devmem developers <no-mailbox@devmem.invalid>' ''

    rm -rf "$built/reference"
    refuses "$CPACK" --config "$built/CPackConfig.cmake" -B "$PWD"
    log_has 'Build devmem_docs first'
    succeeds "$CMAKE" --build "$built" --target devmem_docs
    (umask 077 && succeeds "$CPACK" --config "$built/CPackConfig.cmake" -B "$PWD")

    succeeds dpkg-deb --raw-extract devmem_"$VERSION"_*.deb root
    [ "$(echo root/*)" = "root/DEBIAN root/usr" ] || fail "the package has files outside /usr"
    succeeds dpkg-deb --field devmem_"$VERSION"_*.deb Depends
    log_has '^libc6 \([^)]*\)(, lib(dw1|elf1|gomp1|omp5|stdc\+\+6|yajl2)[-0-9t]* \([^)]*\)){5} $'
    [ "$(cat root/DEBIAN/shlibs)" = "libdevmem 0 devmem (>= $VERSION)" ] ||
        fail "shlibs has: $(cat root/DEBIAN/shlibs)"
    succeeds grep -x 'activate-noawait ldconfig' root/DEBIAN/triggers
    [ -z "$(find root/usr ! -perm -o=r)" ] || fail "the packager's umask hides files from users"
    [ ! -e root/DEBIAN/postinst ] || fail "a script runs ldconfig, which the trigger does"
    gzip -dc root/usr/share/doc/devmem/changelog.gz >changelog
    succeeds dpkg-parsechangelog -l changelog
    log_has "Source: devmem Version: $VERSION .* Maintainer: [^<]+ <[^>]+@[^>]+> .* \* Upgrading"
    succeeds ls root/usr/share/doc/devmem/copyright root/usr/share/doc/devmem/html/index.html \
        root/usr/share/man/man1/devmem.1.gz root/usr/share/man/man3/devmem_enter.3.gz

    libdir=$PWD/root/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)
    consumer_works -Ddevmem_DIR="$libdir/cmake/devmem"
    command_works root/usr

    if [ -e "$built/lib/libdevmem_fortran.so" ]; then
        succeeds dpkg-deb --field devmem-fortran_"$VERSION"_*.deb Depends
        log_has "devmem \(= $VERSION\).*libgfortran"
        log_lacks mpi
        succeeds dpkg-deb --contents devmem-fortran_"$VERSION"_*.deb
        log_has 'fortran/devmem\.f90 .*fortran/devmem\.mod .*libdevmem_fortran\.so\.0 '
    fi

    [ -e "$built/lib/libdevmem_mpi.so" ] || return 0
    [ -z "$(find root -regex '.*[/_-]mpi[^/]*' ! -path '*/share/*')" ] ||
        fail "the core package has MPI files"
    succeeds dpkg-deb --field devmem-mpi_"$VERSION"_*.deb Depends
    log_has "devmem \(= $VERSION\).*lib[a-z]*mpi"
    succeeds dpkg-deb --extract devmem-mpi_"$VERSION"_*.deb root
    configure -DCOMPONENTS=mpi -Ddevmem_DIR="$libdir/cmake/devmem"
    build ranks
    runs_on_two_ranks build/ranks
}

run_case "$1"
