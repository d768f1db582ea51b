/* Finds the sites' source lines, by asking addr2line about the files that were traced. */
#include "elf_file.h"
#include "report.h"

#include "base/unicode.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BATCH = 1024, /* addresses on one command line */
    FIXED_ARGUMENTS = 3
};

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

static bool has_build_id(const struct elf_file *file, const char *digits)
{
    unsigned char id[BUILD_ID_SIZE / 2];
    size_t length = 0;
    for (; digits[0] && digits[1]; digits += 2) {
        id[length++] = (unsigned char)strtoul((char[]){digits[0], digits[1], '\0'}, NULL, 16);
    }
    return memmem(file->bytes, file->size, id, length) != NULL;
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

/* An answer is "path:line", perhaps with a remark after it, or has '?' or 0 for the line. */
static char *source_in(char *answer)
{
    answer[strcspn(answer, "\n")] = '\0';
    char *colon = strrchr(answer, ':');
    if (!colon || !isdigit((unsigned char)colon[1]) || colon[1] == '0' || answer[0] == '?') {
        return NULL;
    }
    colon[1 + strspn(colon + 1, "0123456789")] = '\0';
    return report_need(strdup(answer));
}

/* NULL if it cannot be run. */
static FILE *start_addr2line(char **arguments, pid_t *child)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return NULL;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const int error = posix_spawnp(child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return NULL;
    }
    return report_need(fdopen(ends[0], "r"));
}

/* Whether there is no line yet, or only one in the C++ library's headers or in devmem's. */
static bool can_be_bettered(const char *source)
{
    return !source || strstr(source, "/include/c++/") || strstr(source, "/include/devmem/");
}

/* The sites are of one file. False if addr2line cannot be run. */
static bool look_up(struct site **sites, size_t count)
{
    static char addresses[BATCH][20];
    char *arguments[FIXED_ARGUMENTS + BATCH + 1] = {"addr2line", "-aie", sites[0]->object};
    for (size_t index = 0; index < count; index++) {
        snprintf(addresses[index], sizeof *addresses, "0x%" PRIx64, sites[index]->address);
        arguments[FIXED_ARGUMENTS + index] = addresses[index];
    }
    pid_t child = 0;
    FILE *answers = start_addr2line(arguments, &child);
    if (!answers) {
        return false;
    }
    char *answer = NULL;
    size_t room = 0;
    /* Each address is followed by its inlined lines, from the innermost to the outermost. */
    for (size_t seen = 0; getline(&answer, &room, answers) > 0;) {
        if (strncmp(answer, "0x", 2) == 0 && !strchr(answer, ':')) {
            seen++;
        } else if (seen > 0 && seen <= count && can_be_bettered(sites[seen - 1]->source)) {
            free(sites[seen - 1]->source);
            sites[seen - 1]->source = source_in(answer);
        }
    }
    free(answer);
    fclose(answers);
    waitpid(child, NULL, 0);
    return true;
}

/* NULL, or why none of these sites, which are of one file, has a line. */
static const char *find_lines_in_file(struct site **sites, size_t count)
{
    const char *problem = check_file(sites[0]);
    for (size_t done = 0; done < count && !problem; done += BATCH) {
        if (!look_up(sites + done, count - done < BATCH ? count - done : BATCH)) {
            problem = "addr2line cannot be run; install binutils";
        }
    }
    for (size_t index = 0; index < count && !problem; index++) {
        if (sites[index]->source) {
            return NULL;
        }
    }
    return problem ? problem : "it has no debugging information; build it with -g";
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
