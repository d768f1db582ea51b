# shellcheck shell=sh disable=SC2154,SC2034 # It shares its variables with offload-flags.
# The part of offload-flags that reads its options.

usage() {
    cat <<'EOF'
usage: offload-flags --work-dir DIR [OPTION...] [--] COMPILER [FLAG...]

  COMPILER FLAG...  the driver of GCC (C, C++, Fortran) or Clang, with your own compile and link flags.
                    The flags are for kernels in that driver's language
  --work-dir DIR    a folder that only you can write, made if missing. The link flags name files
                    in it, so keep it while you use them. Runs may share it, also at the same time
  --target TARGET   auto (default): the GPUs in --arch. With none there, GCC takes nvptx-none if it
                        can work, and Clang those that libdevmem was built for; else none
                    nvptx-none, amdgcn-amdhsa, or both with a comma: these images, or failure
                    none: no image for a GPU; kernels run on emulated or CPU devices
                    custom: the FLAGs name the targets, and are only checked
  --arch ARCH       sm_NN, gfxNNN, or one of each with a comma. GCC's code for sm_NN runs on newer
                    GPUs too; all other code runs only on the one named
  --check           flags for the checker's exact mode, in place of a target and an architecture
  --check-dir DIR   the same, with the mode's files in DIR, where they may be yet to be built
  --runtime NAME    libgomp, libomptarget or any: refuse a compiler whose kernels use another
                    (default: that of the libdevmem that this script is installed with)

Each line of output is a key, one space, and a value that runs to the end of the line, unquoted.
Skip keys that you do not know.

  target   none, custom, or the GPU targets, as --target takes them
  arch     what the images were compiled for, such as sm_30; absent when the target is none
  summary  the choice, in one line for people
  warning  (any number) something that the user should be shown
  note     (any number) the same, where it is no fault of the build
  compile  (any number) one compiler argument, to go after your own
  link     (any number) one linker argument, to go after your own
  library  (any number) one linker argument, to go after the objects
  file     (any number) a file in DIR that the flags need; run again if it is gone

The flags suit executables and shared objects; add -fPIC and -shared yourself.
Exit status: 0 success; 1 no flags work; 2 bad arguments. Reasons go to standard error.
EOF
}

normalise() {
    case $1 in *[A-Z\ ]*) ;; *) printf '%s\n' "$1" && return ;; esac
    printf '%s\n' "$1" | tr '[:upper:]' '[:lower:]' | sed -e 's/^ *//' -e 's/ *$//'
}

# read_options ARGUMENT...: sets a variable for each option, and sets $option_count to the number of
# arguments that come before the compiler.
read_options() {
    given=$#
    work_dir='' target=auto arch='' runtime='' exact='' check_dir=''
    while [ $# -gt 0 ]; do
        case $1 in
        --help | -h) usage && exit 0 ;;
        --) shift && break ;;
        --check) option=$1 ;;
        --work-dir=* | --target=* | --arch=* | --runtime=* | --check-dir=*) option=${1%%=*} value=${1#*=} ;;
        --work-dir | --target | --arch | --runtime | --check-dir)
            [ $# -ge 2 ] || die 2 "$1 needs a value."
            option=$1 value=$2
            shift
            ;;
        -*) die 2 "unknown option '$1'; see --help." ;;
        *) break ;;
        esac
        shift
        case $option in
        --work-dir) work_dir=$value ;;
        --check) exact=yes ;;
        --check-dir) exact=yes check_dir=$value ;;
        --target) target=$(normalise "$value") ;;
        --arch) arch=$(normalise "$value") ;;
        --runtime) runtime=$(normalise "$value") ;;
        esac
    done
    [ $# -gt 0 ] || die 2 "name a compiler; see --help."
    option_count=$((given - $#))
}
