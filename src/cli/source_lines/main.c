/*
 * The program that the checker runs to name a place, so that libdw stays out of the checked
 * program. It stands in for `addr2line -Cfie FILE ADDRESS`, which in binutils 2.40 names the wrong
 * file for code in a header, and the wrong function for some inlined code. It prints a function and
 * a "path:number", each on a line, for the code and then for each inlined call around it.
 */
#include "cli/source_lines.h"

#include <dwarf.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*): libstdc++'s header is only for C++. */
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

/* A line waits here until the next call outward tells which function it is in. */
struct place {
    const char *symbol;
    char *line;
};

static void print_demangled(const char *name)
{
    char *demangled = strncmp(name, "_Z", 2) == 0 ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    fputs(demangled ? demangled : name, stdout);
    free(demangled);
}

/* Prints the namespaces and classes in which the called function is declared. */
static void print_scopes(Dwarf_Die *call)
{
    Dwarf_Attribute value;
    Dwarf_Die function = *call, *scopes = NULL;
    dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &value), &function);
    dwarf_formref_die(dwarf_attr_integrate(&function, DW_AT_specification, &value), &function);
    for (int index = dwarf_getscopes_die(&function, &scopes) - 1; index > 0; index--) {
        const int tag = dwarf_tag(&scopes[index]);
        const char *name = dwarf_diename(&scopes[index]);
        if (tag == DW_TAG_namespace) {
            printf("%s::", name ? name : "(anonymous namespace)");
        } else if (name && (tag == DW_TAG_class_type || tag == DW_TAG_structure_type)) {
            printf("%s::", name);
        }
    }
    free(scopes);
}

/* `call` is the inlined call that the line is in, or NULL. */
static void print_place(const struct place *place, Dwarf_Die *call)
{
    Dwarf_Attribute value;
    const char *linked =
        call ? dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &value)) : NULL;
    const char *name = call ? dwarf_diename(call) : NULL;
    if (linked) {
        print_demangled(linked);
    } else if (name && dwarf_hasattr_integrate(call, DW_AT_main_subprogram)) {
        fputs("MAIN__", stdout); /* a Fortran program's name wherever it is not inlined */
    } else if (name && strncmp(name, "operator()", strlen("operator()")) != 0) {
        print_scopes(call); /* a function that is local to its file has no linkage name */
        fputs(name, stdout);
    } else { /* code that is not inlined, or a lambda, whose own name says nothing */
        print_demangled(place->symbol ? place->symbol : "??");
    }
    printf("\n%s\n", place->line ? place->line : "??:0");
}

static bool take_line(void *context, const char *line, Dwarf_Die *call)
{
    struct place *place = context;
    if (call) {
        print_place(place, call);
    }
    free(place->line);
    place->line = strdup(line);
    return true;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    const Dwarf_Addr address = argc == 4 ? strtoull(argv[3], &end, 16) : 0;
    if (!end || end == argv[3] || *end || strcmp(argv[1], "-Cfie") != 0) {
        fputs("usage: source-lines -Cfie FILE HEXADECIMAL_ADDRESS\n", stderr);
        return 2;
    }
    Dwfl *dwfl = NULL;
    Dwfl_Module *module = source_open(argv[2], &dwfl);
    if (module) {
        struct place place = {dwfl_module_addrname(module, address), NULL};
        source_visit_lines(module, address, take_line, &place);
        print_place(&place, NULL);
        free(place.line);
    } else {
        fprintf(stderr, "source-lines: cannot read %s: %s\n", argv[2], dwfl_errmsg(-1));
    }
    dwfl_end(dwfl);
    return module ? 0 : 1;
}
