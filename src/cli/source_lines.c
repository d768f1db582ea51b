#include "source_lines.h"

#include <dwarf.h>

#include <stdio.h>
#include <stdlib.h>

struct search {
    Dwarf_Addr address;
    source_visitor *visit;
    void *context;
    bool wants_more;
};

Dwfl_Module *source_open(const char *path, Dwfl **dwfl)
{
    /* This finds a separate debug file too. It must not ask a server for one. */
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo};
    unsetenv("DEBUGINFOD_URLS");
    *dwfl = dwfl_begin(&callbacks);
    if (!*dwfl) {
        return NULL;
    }
    Dwfl_Module *module = dwfl_report_elf(*dwfl, "code", path, -1, 0, true);
    dwfl_report_end(*dwfl, NULL, NULL);
    return module;
}

/* A function that the linker discarded keeps a range that starts at 0, and may cover live code. */
static bool holds(Dwarf_Die *scope, Dwarf_Addr address)
{
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(scope, next, &base, &start, &end)) > 0;) {
        if (start > 0 && start <= address && address < end) {
            return true;
        }
    }
    return false;
}

static void visit_line(struct search *search, Dwarf_Die *unit, const char *path, Dwarf_Word number,
                       Dwarf_Die *call)
{
    Dwarf_Attribute value;
    const char *folder = dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &value));
    char *line = NULL;
    if (path && number > 0 &&
        asprintf(&line, "%s/%s:%lu", folder && path[0] != '/' ? folder : "",
                 path + (path[0] == '/'), number) >= 0) {
        search->wants_more = search->visit(search->context, line, call);
        free(line);
    }
}

/*
 * The innermost call comes first. dwarf_getscopes() would miss the body of a parallel region, which
 * GCC describes inside a function that does not hold its code.
 */
/* NOLINTNEXTLINE(misc-no-recursion): it goes only as deep as the program's scopes. */
static void visit_inlined_calls(struct search *search, Dwarf_Die *unit, Dwarf_Die *parent)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end && search->wants_more;
         end = dwarf_siblingof(&child, &child)) {
        const bool is_call = dwarf_tag(&child) == DW_TAG_inlined_subroutine;
        if (!is_call || holds(&child, search->address)) {
            visit_inlined_calls(search, unit, &child);
            Dwarf_Attribute value;
            Dwarf_Files *files = NULL;
            Dwarf_Word file = 0, line = 0;
            if (is_call && search->wants_more &&
                dwarf_formudata(dwarf_attr(&child, DW_AT_call_file, &value), &file) == 0 &&
                dwarf_formudata(dwarf_attr(&child, DW_AT_call_line, &value), &line) == 0 &&
                dwarf_getsrcfiles(unit, &files, NULL) == 0) {
                visit_line(search, unit, dwarf_filesrc(files, file, NULL, NULL), line, &child);
            }
        }
    }
}

/* It tries every unit, since Clang leaves out the index of addresses that libdw would use. */
void source_visit_lines(Dwfl_Module *module, Dwarf_Addr address, source_visitor *visit,
                        void *context)
{
    Dwarf_Addr bias = 0;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    struct search search = {address - bias, visit, context, true};
    Dwarf_Die unit, split; /* with -gsplit-dwarf, `split` is the unit's part in a .dwo file */
    uint8_t type = 0;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, &split) == 0;) {
        Dwarf_Line *entry =
            holds(&unit, search.address) ? dwarf_getsrc_die(&unit, search.address) : NULL;
        int line = 0;
        if (dwarf_lineno(entry, &line) == 0) {
            visit_line(&search, &unit, dwarf_linesrc(entry, NULL, NULL), (Dwarf_Word)line, NULL);
            visit_inlined_calls(&search, &unit,
                                type == DW_UT_skeleton && split.addr ? &split : &unit);
            return;
        }
    }
}
