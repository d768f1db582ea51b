# shellcheck shell=sh disable=SC2154,SC2034 # It shares its variables with offload-flags.
# The part of offload-flags that adds what C++ and Fortran kernels need to GCC's flags for C.
# Each of its kernels uses more of the language than a user's must, so a failure is only a note.

# note_failure KERNELS COMMAND...: says that such kernels do not link, and why.
note_failure() {
    kernels=$1
    shift
    cause=$(blame_flag "$@")
    said=$(grep -E 'error|unresolved|undefined' "$scratch/log" | sed 1q)
    emit note "$kernels cannot be linked for a GPU with these flags.$cause The compiler said: $said"
}

# GCC makes one of the two symbols of a constructor or destructor an alias of the other, which stays
# unless it is inlined. PTX has aliases from version 6.3 on, which some architectures bring along.
# The GPU's linker takes a global alias for undefined, so the image's symbols are made local too.
add_cxx_flags() {
    options=-foffload-options=nvptx-none=
    if wants nvptx-none; then
        emit link "$options-malias" >>"$scratch/flags"
        case $* in
        *"$options-fno-whole-program"*) ;;
        *) emit link "$options-fwhole-program" >>"$scratch/flags" ;;
        esac
        grep -a -q -E '^ *\.version *(6\.[3-9]|[7-9]|[1-9][0-9])' "$scratch/probe" ||
            emit link "$options-mptx=6.3" >>"$scratch/flags"
    fi
    probe=$parts/probe.cpp
    link_probe "$@" && return 0

    # This pass of the optimiser crashes on a function that returns a small class. It is left on
    # where it can be, because GCC prints a note at every link that turns it off.
    if grep -q 'pass: nrv' "$scratch/log"; then
        emit link "$options-fdisable-tree-nrv" >>"$scratch/flags"
        link_probe "$@" && return 0
    fi
    note_failure "C++ kernels that use std::complex or std::array" "$@"
}

# GCC 12 to 14 have no Fortran I/O for NVIDIA GPUs, and the linker names only a symbol that few users
# know. So a library claims to have those functions, and needs a symbol whose name is an explanation.
# An object for that linker is text, whose comments are its symbol table. Sets $shared_dir.
write_io_library() {
    {
        printf '// BEGIN PREAMBLE\n.version 6.0\n.target sm_30\n.address_size 64\n// END PREAMBLE\n'
        echo "// BEGIN GLOBAL FUNCTION DECL: _gfortran_st_write (devmem: $no_io)"
        for statement in write read; do
            printf '// BEGIN GLOBAL FUNCTION DEF: _gfortran_st_%s\n' $statement ${statement}_done
        done
        for type in integer real complex logical character character_wide array; do
            printf '// BEGIN GLOBAL FUNCTION DEF: _gfortran_transfer_%s\n' $type ${type}_write
        done
    } >"$scratch/no_io.o"
    (cd "$scratch" && ar rcSD libdevmem_no_io.a no_io.o) 2>/dev/null && share libdevmem_no_io.a
}

explain_missing_io() {
    no_io="This GCC cannot build print, write or read into a kernel for NVIDIA GPUs."
    no_io="$no_io Map the values back and print them on the host, or build for the target none."
    # GCC splits an offload option at its spaces.
    if [ "${work_dir#* }" = "$work_dir" ] && write_io_library; then
        options=-foffload-options=nvptx-none=
        cp "$scratch/flags" "$scratch/flags.before"
        {
            emit link "$options-L$shared_dir" "$options-ldevmem_no_io"
            emit file "$shared_dir/libdevmem_no_io.a"
        } >>"$scratch/flags"
        link_probe "$@" && return 0
        mv -f "$scratch/flags.before" "$scratch/flags"
    fi
    emit note "$no_io"
}

# The statement stop, run-time checks and most array intrinsics call the device's own libgfortran.
add_fortran_flags() {
    cp "$scratch/flags" "$scratch/flags.before"
    for gpu in nvptx-none amdgcn-amdhsa; do
        ! wants $gpu || emit link "-foffload-options=$gpu=-lgfortran" >>"$scratch/flags"
    done
    probe=$parts/probe.f90
    if ! link_probe "$@"; then
        note_failure "Fortran kernels that use stop or array intrinsics" "$@"
        # The library itself may be what is missing.
        probe=$parts/probe.c
        link_probe "$@" || mv -f "$scratch/flags.before" "$scratch/flags"
        return 0
    fi
    wants nvptx-none || return 0

    printf '%s\n' "!\$omp target" 'print *, 1' "!\$omp end target" end >"$scratch/print.f90"
    probe=$scratch/print.f90
    link_probe "$@" && return 0
    probe=$parts/probe.c
    explain_missing_io "$@"
}

add_language_flags() {
    if grep -q '^int devmem_language_is_cxx;' "$scratch/probe.i"; then
        add_cxx_flags "$@"
        return
    fi
    case $("$@" --version 2>/dev/null) in 'GNU Fortran'*) add_fortran_flags "$@" ;; esac
}
