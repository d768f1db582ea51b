# shellcheck shell=sh disable=SC2154,SC2034 # It shares its variables with offload-flags.
# The part of offload-flags that turns --target and --arch into the GPUs to build for.

# wants TARGET: succeeds if an image is to be built for that target.
wants() {
    case ,$gpus, in *,"$1",*) return 0 ;; *) return 1 ;; esac
}

# read_archs LIST: sets $sm to a number and $gfx to a name, or leaves them empty.
read_archs() {
    sm='' gfx=''
    while read -r word; do
        case $word in
        '') continue ;;
        sm_[3-9][0-9] | sm_[1-9][0-9][0-9] | [3-9][0-9] | [1-9][0-9][0-9])
            [ -n "$sm" ] || { sm=${word#sm_} && continue; } ;;
        fiji | gfx[1-9][0-9][0-9a-f] | gfx1[0-9][0-9][0-9a-f])
            [ -n "$gfx" ] || { gfx=$word && continue; } ;;
        esac
        die 2 "the architecture is '$1', but must be one such as sm_80 or gfx906, or one of each."
    done <<EOF
$(printf '%s\n' "$1" | tr ',' '\n')
EOF
}

# comma_list WORD...: prints the words that are not empty, with commas between them.
comma_list() {
    list=
    for word; do
        list=$list${list:+${word:+,}}$word
    done
    printf '%s\n' "$list"
}

gpus_with_arch() {
    comma_list "${sm:+nvptx-none}" "${gfx:+amdgcn-amdhsa}"
}

# Sets $gpus, $sm and $gfx from the options, and refuses options that contradict each other.
choose_gpus() {
    read_archs "$arch"
    case $target in
    auto)
        gpus=$(gpus_with_arch)
        [ -z "$gfx" ] || target=$gpus # which is no default, and so is required
        ;;
    none | custom) gpus='' sm='' gfx='' ;;
    nvptx-none | amdgcn-amdhsa) gpus=$target ;;
    nvptx-none,amdgcn-amdhsa | amdgcn-amdhsa,nvptx-none) gpus=nvptx-none,amdgcn-amdhsa ;;
    *)
        die 2 "the target is '$target', but must be auto, none or nvptx-none (NVIDIA);" \
            "or amdgcn-amdhsa (AMD), or those two with a comma."
        ;;
    esac
    for gpu in ${sm:+nvptx-none} ${gfx:+amdgcn-amdhsa}; do
        wants "$gpu" || die 2 "the architecture '$arch' does not suit the target $target."
    done
}
