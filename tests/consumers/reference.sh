#!/bin/sh
# The API reference, and the faults in a header that stop it.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$(dirname "$0")/common.sh"

generate() {
    perl "$SOURCE_DIR/cmake/reference/make-reference.pl" "$VERSION" "$1" "$PWD/the reference"
}

test_pages() {
    need doxygen
    need man
    succeeds generate "$SOURCE_DIR/include"
    mv "the reference" out
    if grep -rlF -e "$SOURCE_DIR/" -e "$PWD" out; then
        fail "these files name the source or the build"
    fi

    nm -D --defined-only "$BINARY_DIR"/lib/libdevmem*.so |
        sed -n 's/.* T \(devmem_[a-z0-9_]*\).*/\1/p' |
        grep -v '^devmem_fortran_' >exported # those are the module's, which devmem.f90 describes
    grep -qx devmem_enter exported || fail "cannot read the exports"
    cat out/html/*_8h.html >html
    while read -r function; do
        page=out/man3/$function.3
        [ -f "$page" ] || fail "$function has no man page"
        link=$(sed -n '1s/^\.so //p' "$page")
        grep -qE "^\.SS .*[ *]$function \(" "out/${link:-man3/$function.3}" || fail "$page lacks $function"
        grep -q "memtitle.*>$function()" html || fail "the HTML lacks $function"
    done <exported

    export MANWIDTH=80
    grep -l '^\.TH' out/man3/* | xargs -n 1 groff -t -man -Tutf8 -ww -z >log 2>&1
    [ ! -s log ] || fail "groff warns: $(cat log)"
    succeeds man -M "$PWD/out" devmem_exit
    log_has 'devmem_status devmem_exit \(devmem_buffer \* ?buffer, int device,.* DEVMEM_ERR_NOT_MAPPED'
    log_has '\| update \| upload \| download \|'
    succeeds man -M "$PWD/out" 3 devmem
    log_has 'SEE ALSO .*devmem_map\.h\(3\)'
    if find out/man3 -type f ! -name 'devmem*' | grep .; then
        fail "these pages could clash with another package's"
    fi
}

# is_refused MESSAGE LINE...: a header of these lines gives that message, and no reference.
is_refused() {
    message=$1
    shift
    printf '%s\n' "$@" >include/devmem.h
    refuses generate "$PWD/include"
    log_has "$message"
    [ ! -e "the reference/man3" ] || fail "a failure left man pages"
}

test_faults() {
    need doxygen
    mkdir include
    top='/** @file
          * A header. */'
    printf '%s\n' "$top" '/** Like devmem_f(). */' 'void devmem_f(void);' >include/devmem.h
    succeeds generate "$PWD/include"

    is_refused 'devmem_f.* is not documented' "$top" 'void devmem_f(void);'
    is_refused 'DEVMEM_N.* is not documented' "$top" '#define DEVMEM_N 1'
    is_refused 'field.* is not documented' "$top" '/** A. */' 'struct devmem_s { int field; };'
    is_refused 'no @file comment' 'void devmem_f(void);'
    is_refused "devmem.h:3: 'devmem_g' is not declared" "$top" '/** Like devmem_g(). */' 'void devmem_f(void);'
    is_refused "'DEVMEM_ERR_X' is not declared" "$top" '/** A. @retval DEVMEM_ERR_X */' 'int devmem_f(void);'
    is_refused "'devmem_g' is not declared" '/** @file' ' * See devmem_g(). */'
}

run_case "$1"
