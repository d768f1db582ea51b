#!/bin/sh
# python.sh SCRIPT PACKAGE ARGUMENT...
# Runs the script with the first python3 that has the package. PYTHON names one to try first.
script=$1
package=$2
shift
has_package='import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'

try() {
    python=$1
    shift
    if "$python" -c "$has_package" "$package" 2>/dev/null; then
        exec "$python" -B "$script" "$@"
    fi
}

[ -z "${PYTHON:-}" ] || try "$PYTHON" "$@"
IFS=:
for folder in $PATH /usr/bin; do
    try "$folder/python3" "$@"
done
echo "skipped: this needs the Python package $package"
exit 77
