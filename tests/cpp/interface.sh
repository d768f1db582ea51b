#!/bin/sh
# interface.sh INCLUDE_DIR: the headers match the record, and each kind of change to them would show.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
include=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

perl "$here/interface.pl" "$include" "$here/released.txt"

# after_editing HEADER SCRIPT VERDICT: the verdict is a pattern, or "same" if the check must pass.
after_editing() {
    rm -rf "$scratch/include"
    cp -R "$include" "$scratch/include"
    sed -i "$2" "$scratch/include/devmem/cpp/$1"
    if cmp -s "$include/devmem/cpp/$1" "$scratch/include/devmem/cpp/$1"; then
        echo "FAILED: '$2' changes nothing" && exit 1
    fi
    verdict=$(perl "$here/interface.pl" "$scratch/include" "$here/released.txt" 2>&1 && echo same) || true
    echo "$verdict" | grep -q "$3" || { echo "FAILED: '$2' gave: $verdict" && exit 1; }
}

after_editing mapped.hpp 's/void discard()/void drop()/' 'would break'
after_editing mapped.hpp 's/int device = default_device()/int device = 0/' 'would break'
after_editing view.hpp 's/void reset() noexcept/void reset()/' 'would break'
after_editing queue.hpp 's/^  public:/  private:/' 'would break'
after_editing error.hpp 's/public std::runtime_error/public std::logic_error/' 'would break'
after_editing storage.hpp 's/none = 0/none = 16/' 'would break'
after_editing array.hpp 's/^  private:/void clear();\n&/' 'are new'
after_editing array.hpp 's/^  private:/&\nvoid clear();/' '^same$'
