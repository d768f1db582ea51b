# Prints one line for each thing that a module of src/fortran declares, with all that a program or
# its binary can depend on. Comments and line breaks make no difference.
{
    sub(/!.*/, "")
    line = line $0
    if (sub(/& *$/, "", line)) {
        next
    }
    gsub(/ +/, " ", line)
    gsub(/^ | $/, "", line)
    statement = line
    line = ""
}
statement == "" || statement ~ /^(import$|implicit none$|use[ ,]|end module)/ { next }
statement ~ /^module / { module = $2; next }
# A module procedure's own declarations end at the interface inside it, and the rest is private.
entry != "" && statement == "interface" { in_body = 1; depth = 0 }
in_body {
    depth += statement ~ /^(subroutine |function |pure |interface)/
    depth -= statement ~ /^end (subroutine|function|interface)/
    if (depth >= 0) {
        next
    }
    in_body = 0
}
statement ~ /^subroutine deliver/ { in_body = 1; depth = 0; next }
statement == "contains" || statement ~ /^integer, parameter ::/ || statement ~ /^end / && entry == "" && statement != "end interface" { next }
statement ~ /^interface/ { generic = $2 == "" ? "" : "generic " $2 ": "; next }
statement == "end interface" { generic = ""; next }
statement ~ /^public ::/ {
    count = split(substr(statement, length("public :: ") + 1), names, ", ")
    for (i = 1; i <= count; i++) {
        print module ": public " names[i]
    }
    next
}
statement ~ /^(subroutine |function |pure |type,)/ { entry = statement; next }
statement ~ /^end / { print module ": " generic entry; entry = ""; next }
entry != "" { entry = entry "; " statement; next }
{ print module ": " statement }
