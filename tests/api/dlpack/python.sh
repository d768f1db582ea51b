#!/bin/sh
# python.sh SCRIPT PACKAGE GLUE LIBRARY
# Runs the script with the first python3 that has the package. PYTHON names one to try first.
script=$1 package=$2 glue=$3 library=$4
has_package='import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'

# conda's Python would load its own libgomp, which finds no device.
runtime=$(ldd "$library" | sed -n 's/.*libgomp.* => \(.*\) (.*/\1/p')

try() {
    if "$1" -c "$has_package" "$package" 2>/dev/null; then
        # LD_PRELOAD cannot hold a path with a space. The kit's runtime is found without it.
        case $runtime in
        '' | *' '*) ;;
        *) export LD_PRELOAD="$runtime${LD_PRELOAD:+ $LD_PRELOAD}" ;;
        esac
        exec "$1" -B "$script" "$package" "$glue" "$library"
    fi
}

[ -z "${PYTHON:-}" ] || try "$PYTHON"
IFS=:
for folder in $PATH /usr/bin; do
    try "$folder/python3"
done
echo "skipped: this needs the Python package $package"
exit 77
