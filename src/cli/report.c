#include "report.h"
#include "commands.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int fail(const char *path, const char *why)
{
    fprintf(stderr, "devmem report: %s: %s\n", path, why);
    return COMMAND_FAILED;
}

static int write_page(const struct report *report, const char *path, const char *page)
{
    FILE *out = fopen(page, "w");
    if (!out) {
        return fail(page, strerror(errno));
    }
    report_print(out, report, path, true);
    const bool failed = ferror(out);
    return fclose(out) != 0 || failed ? fail(page, strerror(errno)) : COMMAND_OK;
}

static int report_on(const char *path, const char *page)
{
    static struct report report; /* only the pages that a trace needs are ever touched */
    FILE *file = fopen(path, "r");
    if (!file) {
        return fail(path, strerror(errno));
    }
    const char *problem = report_read(file, &report);
    problem = ferror(file) ? strerror(errno) : problem;
    fclose(file);
    if (problem) {
        return fail(path, problem);
    }
    report_finish(&report);
    report_print(stdout, &report, path, false);
    const int status = page ? write_page(&report, path, page) : COMMAND_OK;
    return report.truncated ? fail(path, "the file is truncated, so the report is partial")
                            : status;
}

int command_report(int argc, char **argv)
{
    const char *path = NULL;
    const char *page = NULL;
    for (int index = 1; index < argc; index++) {
        const char *argument = argv[index];
        if (is_help_option(argument)) {
            puts("Usage: devmem report FILE [--html OUT]\n\n"
                 "Total a trace by buffer, and say which copies could be saved.\n"
                 "Make the trace with DEVMEM_TRACE=FILE, or with devmem run --trace FILE.\n\n"
                 "  --html OUT  Also write one page with a timeline and a plot of memory");
            return COMMAND_OK;
        }
        if (strcmp(argument, "--html") == 0) {
            page = ++index < argc ? argv[index] : "";
        } else if (strncmp(argument, "--html=", 7) == 0) {
            page = argument + 7;
        } else if (argument[0] == '-' || path) {
            return usage_error("report", "unexpected argument '%s'", argument);
        } else {
            path = argument;
        }
    }
    if (!path || (page && !page[0])) {
        return usage_error("report", "%s", path ? "--html needs a file" : "name a trace file");
    }
    struct stat in;
    struct stat out;
    if (page && stat(path, &in) == 0 && stat(page, &out) == 0 && in.st_dev == out.st_dev &&
        in.st_ino == out.st_ino) {
        return usage_error("report", "--html would overwrite the trace");
    }
    signal(SIGXFSZ, SIG_IGN); /* so that a file-size limit is an error that can be reported */
    return report_on(path, page);
}
