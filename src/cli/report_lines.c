/* Finds the sites' source lines in the files that were traced. */
#include "elf_file.h"
#include "report.h"
#include "source_lines.h"

#include "base/unicode.h"

#include <elfutils/libdwelf.h>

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

/* A line in the C++ library's headers or in devmem's gives way to that of the call around it. */
static bool take_line(void *context, const char *line, Dwarf_Die *call)
{
    (void)call;
    struct site *site = context;
    free(site->source);
    site->source = report_need(strdup(line));
    return strstr(line, "/include/c++/") || strstr(line, "/include/devmem/");
}

/* NULL, or why none of these sites, which are of one file, has a line. */
static const char *find_lines_in_file(struct site **sites, size_t count)
{
    const char *problem = check_file(sites[0]);
    if (problem) {
        return problem;
    }
    Dwfl *dwfl = NULL;
    Dwfl_Module *module = source_open(sites[0]->object, &dwfl);
    report_need(dwfl);
    bool has_lines = false;
    for (size_t index = 0; module && index < count; index++) {
        source_visit_lines(module, sites[index]->address, take_line, sites[index]);
        has_lines |= sites[index]->source != NULL;
    }
    dwfl_end(dwfl);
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
