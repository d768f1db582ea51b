/* Reading the records that run_records.h describes. */
#include "base/parse.h"
#include "plugin/checker/run_records.h"
#include "run_check.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIELDS_OF_PLACE = 4
};

static const char failure[] = "cannot read the checker's findings";

void run_findings_add(struct run_findings *findings, struct run_finding finding)
{
    findings->list[findings->count++] = finding;
    if (finding.suppression) {
        findings->suppressed++;
    } else if (finding.is_error) {
        findings->errors++;
    } else {
        findings->warnings++;
    }
}

/* A field that is missing is empty, so that a finding which was cut short still counts. */
static const char *next_field(char **rest)
{
    const char *field = strsep(rest, "\t");
    return field ? field : "";
}

static size_t next_number(char **rest)
{
    size_t number = 0;
    dm_parse_count(next_field(rest), &number);
    return number;
}

/* Gives the number of places that it used. */
static size_t read_finding(char *rest, struct run_place *places, struct run_findings *findings)
{
    const char *level = next_field(&rest);
    struct run_finding finding = {.is_error = strcmp(level, DM_RECORD_ERROR) == 0,
                                  .places = places};
    if (!finding.is_error && strcmp(level, DM_RECORD_WARNING) != 0) {
        return 0;
    }
    finding.kind = next_field(&rest);
    finding.rank = next_field(&rest);
    finding.suppression = next_number(&rest);
    finding.message = next_field(&rest);
    while (rest) {
        struct run_place *place = &places[finding.place_count++];
        place->role = next_field(&rest);
        place->function = next_field(&rest);
        place->file = next_field(&rest);
        place->line = next_number(&rest);
    }
    run_findings_add(findings, finding);
    return finding.place_count;
}

static size_t count_bytes(const char *text, size_t size, char byte)
{
    size_t count = 0;
    for (size_t at = 0; at < size; at++) {
        count += text[at] == byte;
    }
    return count;
}

int run_findings_read(int records, struct run_findings *findings)
{
    *findings = (struct run_findings){0};
    struct stat status;
    if (fstat(records, &status) != 0) {
        return run_fail(failure);
    }
    const size_t size = (size_t)status.st_size;
    char *text = findings->text = calloc(size + 1, 1);
    if (!text || pread(records, text, size, 0) != status.st_size) {
        return run_fail(failure);
    }
    findings->list = calloc(count_bytes(text, size, '\n') + 2, sizeof *findings->list);
    findings->places =
        calloc(count_bytes(text, size, '\t') / FIELDS_OF_PLACE + 1, sizeof *findings->places);
    if (!findings->list || !findings->places) {
        return run_fail(failure);
    }
    struct run_place *free_places = findings->places;
    for (char *line = text, *end = NULL; line < text + size; line = end + 1) {
        end = memchr(line, '\n', (size_t)(text + size - line));
        end = end ? end : text + size;
        *end = '\0';
        const char *record = next_field(&line);
        if (strcmp(record, DM_RECORD_FINDING) == 0) {
            free_places += read_finding(line, free_places, findings);
        }
        findings->has_kernel |= strcmp(record, DM_RECORD_KERNEL) == 0;
        findings->has_openacc |= strcmp(record, DM_RECORD_OPENACC) == 0;
        findings->was_stopped |= strcmp(record, DM_RECORD_STOPPED) == 0;
    }
    return 0;
}

void run_findings_free(struct run_findings *findings)
{
    free(findings->text);
    free(findings->places);
    free(findings->list);
}
