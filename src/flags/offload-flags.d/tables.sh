# shellcheck shell=sh disable=SC2154,SC2034 # It shares its variables with offload-flags.
# The part of offload-flags that looks after the host's tables of kernels and variables under GCC.

# GCC's crtoffloadtable.o keeps four addresses in .rodata, which gives every PIE and shared object
# with an image a text relocation. A copy with that section renamed is relocated and then made
# read-only, like any other table of pointers. Sets $table_dir, for -B, or leaves it empty.
patch_offload_table() {
    table_dir=
    table=$("$@" -print-file-name=crtoffloadtable.o)
    objcopy=$("$@" -print-prog-name=objcopy)
    [ -f "$table" ] || return 0
    "$objcopy" --rename-section .rodata=.data.rel.ro,alloc,load,data,contents \
        "$table" "$scratch/crtoffloadtable.o" 2>"$scratch/log" || return 0
    # Named by content and renamed into place, so other runs and running links see a whole file.
    table_dir=$work_dir/table-$(cksum <"$table" | tr -s ' \t' '--')
    mkdir -p "$table_dir"
    mv -f "$scratch/crtoffloadtable.o" "$table_dir/"
}

# The runtime finds the tables by the symbols before and after them. Nothing refers to the entries,
# so --gc-sections drops them, and the runtime then finds fewer than the image has. That option is
# often added where the probe does not see it, so every link gets a script that keeps them.
#
# The specs let the link itself choose what suits its linker: gold and mold cannot add a script to
# their own layout, so they collect nothing. GNU ld refuses a -T that is repeated, as these flags
# may be, but takes the last of several default scripts. Sets $linker and $keep_dir.
write_keep_files() {
    linker=$("$("$@" -print-prog-name=ld)" --version 2>/dev/null) || linker=
    keep=--default-script=keep-tables.ld
    case $linker in
    'GNU ld'*) otherwise=$keep ;;
    *) otherwise=--no-gc-sections ;;
    esac
    choice="fuse-ld=gold|fuse-ld=mold:--no-gc-sections;fuse-ld=lld:-T keep-tables.ld;fuse-ld=bfd:$keep"
    printf '*endfile:\n+ %%{r:;%s;:%s}\n\n' "$choice" "$otherwise" >"$scratch/keep-tables.specs"
    {
        echo 'SECTIONS {'
        for section in .gnu.offload_funcs .gnu.offload_vars .gnu.offload_ind_funcs; do
            echo "    $section : { KEEP(*($section)) }"
        done
        echo '} INSERT AFTER .data;'
    } >"$scratch/keep-tables.ld"
    share keep-tables.specs keep-tables.ld
    keep_dir=$shared_dir
}

emit_keep_flags() {
    emit link "-specs=$keep_dir/keep-tables.specs" "-L$keep_dir"
    emit file "$keep_dir/keep-tables.specs" "$keep_dir/keep-tables.ld"
}

# If the flags collect sections, checks that the linked probe still has its table of kernels.
check_tables_kept() {
    case $* in *[!o]-gc-sections*) ;; *) return 0 ;; esac
    case $linker in
    'GNU gold'* | mold*)
        cause="This linker cannot keep the table of kernels under --gc-sections"
        emit note "$cause, so that option is turned off. GNU ld can: link with -fuse-ld=bfd."
        ;;
    esac
    "$("$@" -print-prog-name=objcopy)" -O binary --only-section=.gnu.offload_funcs \
        "$scratch/probe" "$scratch/kernels" 2>/dev/null || return 0
    [ -s "$scratch/kernels" ] ||
        die 1 "--gc-sections drops the table of kernels with these flags. Leave it out, or have your" \
            "linker script KEEP the sections .gnu.offload_funcs, .gnu.offload_vars and" \
            ".gnu.offload_ind_funcs."
}
