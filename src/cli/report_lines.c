/* Finds the sites' source lines with libdw, in the files that were traced. */
#include "elf_file.h"
#include "report.h"

#include "base/unicode.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>

#include <stdlib.h>
#include <string.h>

static int compare_files(const struct site *a, const struct site *b)
{
    const int order = strcmp(a->object ? a->object : "", b->object ? b->object : "");
    return order ? order : strcmp(a->build_id, b->build_id);
}

static int by_place(const void *first, const void *second)
{
    const struct site *a = *(struct site *const *)first;
    const struct site *b = *(struct site *const *)second;
    const int order = compare_files(a, b);
    return order ? order : compare_numbers(a->address, b->address);
}

/* The trace has the id in hexadecimal. It may have only the start of a long id, or none. */
static bool has_build_id(const struct elf_file *file, const char *traced)
{
    const void *id = NULL;
    const ssize_t length = dwelf_elf_gnu_build_id(file->elf, &id);
    char digits[BUILD_ID_SIZE + 1] = "";
    for (ssize_t index = 0; index < length && index < BUILD_ID_SIZE / 2; index++) {
        snprintf(digits + 2 * index, 3, "%02x", ((const unsigned char *)id)[index]);
    }
    return strncmp(digits, traced, strlen(traced)) == 0;
}

/* NULL, or why this is not the file that was traced. Another build would give wrong lines. */
static const char *check_file(const struct site *site)
{
    struct elf_file file;
    const char *problem = elf_file_open(&file, site->object);
    if (!problem) {
        problem =
            has_build_id(&file, site->build_id) ? NULL : "it has been rebuilt since it was traced";
        elf_file_close(&file);
    }
    return problem;
}

/* Whether there is no line yet, or only one in the C++ library's headers or in devmem's. */
static bool can_be_bettered(const char *source)
{
    return !source || strstr(source, "/include/c++/") || strstr(source, "/include/devmem/");
}

static void set_source(struct site *site, Dwarf_Die *unit, const char *path, Dwarf_Word line)
{
    Dwarf_Attribute value;
    const char *folder = dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &value));
    char *source = NULL;
    if (path && line > 0 &&
        asprintf(&source, "%s/%s:%lu", folder && path[0] != '/' ? folder : "",
                 path + (path[0] == '/'), line) >= 0) {
        free(site->source);
        site->source = source;
    }
}

/*
 * Moves the site's line out through the inlined calls around it, until it is the program's own.
 * dwarf_getscopes() would miss the body of a parallel region, which GCC describes inside a function
 * that does not hold its code.
 */
/* NOLINTNEXTLINE(misc-no-recursion): it goes only as deep as the program's scopes. */
static void leave_inlined_calls(struct site *site, Dwarf_Die *unit, Dwarf_Die *parent,
                                Dwarf_Addr address)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end && can_be_bettered(site->source);
         end = dwarf_siblingof(&child, &child)) {
        const bool is_call = dwarf_tag(&child) == DW_TAG_inlined_subroutine;
        if (!is_call || dwarf_haspc(&child, address) > 0) {
            leave_inlined_calls(site, unit, &child, address);
            Dwarf_Attribute value;
            Dwarf_Files *files = NULL;
            Dwarf_Word file = 0, line = 0;
            if (is_call && can_be_bettered(site->source) &&
                dwarf_formudata(dwarf_attr(&child, DW_AT_call_file, &value), &file) == 0 &&
                dwarf_formudata(dwarf_attr(&child, DW_AT_call_line, &value), &line) == 0 &&
                dwarf_getsrcfiles(unit, &files, NULL) == 0) {
                set_source(site, unit, dwarf_filesrc(files, file, NULL, NULL), line);
            }
        }
    }
}

/* It tries every unit, since Clang leaves out the index of addresses that libdw would use. */
static void find_line(Dwarf *dwarf, Dwarf_Addr address, struct site *site)
{
    Dwarf_Die unit, split; /* with -gsplit-dwarf, `split` is the unit's part in a .dwo file */
    uint8_t type = 0;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, &split) == 0;) {
        Dwarf_Line *entry =
            dwarf_haspc(&unit, address) > 0 ? dwarf_getsrc_die(&unit, address) : NULL;
        int line = 0;
        if (dwarf_lineno(entry, &line) == 0) {
            set_source(site, &unit, dwarf_linesrc(entry, NULL, NULL), (Dwarf_Word)line);
            leave_inlined_calls(site, &unit, type == DW_UT_skeleton && split.addr ? &split : &unit,
                                address);
            return;
        }
    }
}

/* NULL, or why none of these sites, which are of one file, has a line. */
static const char *find_lines_in_file(struct site **sites, size_t count)
{
    const char *problem = check_file(sites[0]);
    if (problem) {
        return problem;
    }
    /* This finds a separate debug file too. It must not ask a server for one. */
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo};
    unsetenv("DEBUGINFOD_URLS");
    Dwfl *session = report_need(dwfl_begin(&callbacks));
    Dwfl_Module *module = dwfl_report_elf(session, "traced", sites[0]->object, -1, 0, true);
    dwfl_report_end(session, NULL, NULL);
    Dwarf_Addr bias = 0;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    bool has_lines = false;
    for (size_t index = 0; dwarf && index < count; index++) {
        find_line(dwarf, sites[index]->address - bias, sites[index]);
        has_lines |= sites[index]->source != NULL;
    }
    dwfl_end(session);
    return has_lines ? NULL : "it has no debugging information; build it with -g";
}

void report_find_lines(struct report *report)
{
    list_sort(&report->sites, report->sites.count, by_place);
    struct site **sites = (struct site **)report->sites.items;
    for (size_t first = 0, end = 0; first < report->sites.count; first = end) {
        while (end < report->sites.count && compare_files(sites[first], sites[end]) == 0) {
            end++;
        }
        const char *problem =
            sites[first]->object ? find_lines_in_file(sites + first, end - first) : NULL;
        char *note = NULL;
        if (problem &&
            asprintf(&note, "No source lines for %s: %s.", sites[first]->object, problem) >= 0) {
            dm_make_printable(note);
            list_add(&report->notes, note);
        }
    }
}
