# shellcheck shell=sh disable=SC2154,SC2034 # It shares its variables with offload-flags.
# The part of offload-flags that prints its answer and its errors.

# die STATUS WORD...
die() {
    status=$1
    shift
    printf 'offload-flags: %s\n' "$*" >&2
    exit "$status"
}

# Fails with the compiler's own words from the latest attempt.
die_with_log() {
    printf 'offload-flags: %s The compiler said:\n' "$*" >&2
    sed -e 's/^/    /' -e 20q "$scratch/log" >&2
    exit 1
}

# emit KEY VALUE...: one line for each value.
emit() {
    key=$1
    shift
    for value; do
        printf '%s %s\n' "$key" "$value"
    done
}
