#include "report.h"
#include "commands.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char usage[] =
    "Usage: devmem report FILE... [--html OUT]\n\n"
    "Total traces by source line and by buffer, and say which copies could be saved.\n"
    "Make a trace with DEVMEM_TRACE=FILE, or with devmem run --trace FILE. Build with -g for "
    "lines.\n"
    "Several files, such as those of a program's MPI ranks, are reported together.\n\n"
    "  --html OUT  Also write one page with a timeline and a plot of memory";

static int fail(const char *path, const char *why)
{
    fprintf(stderr, "devmem report: %s: %s\n", path, why);
    return COMMAND_FAILED;
}

static int write_page(const struct report *report, const char *page)
{
    FILE *out = fopen(page, "w");
    if (!out) {
        return fail(page, strerror(errno));
    }
    report_print(out, report, true);
    const bool failed = ferror(out);
    return fclose(out) != 0 || failed ? fail(page, strerror(errno)) : COMMAND_OK;
}

static int report_on(struct report *report, char **paths, int count, const char *page)
{
    for (int index = 0; index < count; index++) {
        FILE *file = fopen(paths[index], "r");
        if (!file) {
            return fail(paths[index], strerror(errno));
        }
        const char *problem = report_read(file, paths[index], report);
        fclose(file);
        if (problem) {
            return fail(paths[index], problem);
        }
    }
    report_find_lines(report);
    report_finish(report);
    report_print(stdout, report, false);
    int status = page ? write_page(report, page) : COMMAND_OK;
    for (size_t index = 0; index < report->traces.count; index++) {
        const struct trace *trace = report->traces.items[index];
        if (trace->truncated) {
            status = fail(trace->path, "the file is truncated, so the report is partial");
        }
    }
    return status;
}

/* The first of the paths that names the same file as `path`, or NULL. */
static const char *same_file(const char *path, char **paths, const struct stat *files, int count)
{
    struct stat file;
    for (int index = stat(path, &file) == 0 ? 0 : count; index < count; index++) {
        if (files[index].st_dev == file.st_dev && files[index].st_ino == file.st_ino) {
            return paths[index];
        }
    }
    return NULL;
}

static int check_files(char **paths, int count, const char *page)
{
    struct stat *files = report_allocate((size_t)count * sizeof *files);
    int status = COMMAND_OK;
    for (int index = 0; index < count && status == COMMAND_OK; index++) {
        if (same_file(paths[index], paths, files, index)) {
            status = usage_error("report", "the trace '%s' is named twice", paths[index]);
        }
        stat(paths[index], &files[index]);
    }
    if (status == COMMAND_OK && page && same_file(page, paths, files, count)) {
        status = usage_error("report", "--html would overwrite the trace");
    }
    free(files);
    return status;
}

int command_report(int argc, char **argv)
{
    char **paths = argv + 1; /* they are moved to the front */
    int count = 0;
    const char *page = NULL;
    for (int index = 1; index < argc; index++) {
        char *argument = argv[index];
        if (is_help_option(argument)) {
            puts(usage);
            return COMMAND_OK;
        }
        if (strcmp(argument, "--html") == 0) {
            page = ++index < argc ? argv[index] : "";
        } else if (strncmp(argument, "--html=", 7) == 0) {
            page = argument + 7;
        } else if (argument[0] == '-') {
            return usage_error("report", "unexpected argument '%s'", argument);
        } else {
            paths[count++] = argument;
        }
    }
    if (count == 0 || (page && !page[0])) {
        return usage_error("report", "%s", count ? "--html needs a file" : "name a trace file");
    }
    int status = check_files(paths, count, page);
    if (status == COMMAND_OK) {
        signal(SIGXFSZ, SIG_IGN); /* so that a file-size limit is an error that can be reported */
        struct report report = {0};
        status = report_on(&report, paths, count, page);
        report_free(&report);
    }
    return status;
}
