/* `devmem report`: the reader, the tally, and both printed forms. */
#include "fuzz.h"

#include "cli/report.h"

#include <stddef.h>

static struct report report;

/* Clears only what was used, since the tables are tens of megabytes. */
static void forget(void)
{
    for (struct device *device = report.devices; device < report.devices + DEVICES_MAX; device++) {
        if (device->seen) {
            memset(device, 0, sizeof *device);
        }
        device->uses = 0;
    }
    if (report.row_count > 0) {
        memset(report.rows, 0, (report.row_count + 1) * sizeof *report.rows);
        memset(report.slots, 0, sizeof report.slots);
    }
    report.row_count = 0;
    memset(&report, 0, offsetof(struct report, devices));
}

static const char *read_trace(const uint8_t *data, size_t size)
{
    forget();
    FILE *file = fmemopen((void *)data, size, "r");
    REQUIRE(file);
    const char *problem = report_read(file, &report);
    fclose(file);
    return problem;
}

static void check_totals(void)
{
    for (const struct row *row = report.rows; row < report.rows + report.row_count; row++) {
        const struct device *device = &report.devices[row->device];
        REQUIRE(device->seen && row->held <= device->peak);
        for (int activity = 0; activity < KERNELS; activity++) {
            REQUIRE(row->moved[activity].count <= device->moved[activity].count);
            REQUIRE(row->moved[activity].bytes <= device->moved[activity].bytes);
        }
        REQUIRE(row->advice[UNUSED_UPLOAD].count <= row->moved[UPLOADS].count);
        REQUIRE(row->advice[UNUSED_UPLOAD].bytes <= row->moved[UPLOADS].bytes);
        REQUIRE(row->advice[SAME_UPLOAD].count <= row->moved[UPLOADS].count);
        REQUIRE(row->advice[SAME_UPLOAD].bytes <= row->moved[UPLOADS].bytes);
    }
}

static char *print(bool html)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    REQUIRE(out);
    report_print(out, &report, "trace", html);
    REQUIRE(fclose(out) == 0 && is_plain_text(text, size));
    return text;
}

/* With every label replaced, the page must have the same markup and the text the same lines. */
static void check_printing(void)
{
    char *text = print(false);
    char *page = print(true);
    for (size_t index = 0; index < report.row_count; index++) {
        memcpy(report.rows[index].label, "x", 2);
    }
    char *bare_text = print(false);
    char *bare_page = print(true);
    REQUIRE(occurrences(text, "\n") == occurrences(bare_text, "\n"));
    REQUIRE(occurrences(page, "<") == occurrences(bare_page, "<"));
    REQUIRE(!strstr(bare_page, "nan") && !strstr(bare_page, "inf") && !strstr(bare_page, "V-"));
    free(text);
    free(page);
    free(bare_text);
    free(bare_page);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *problem = read_trace(data, size);
    if (problem) {
        REQUIRE(*problem && is_plain_text(problem, strlen(problem)));
        return 0;
    }
    report_finish(&report);
    check_totals();
    check_printing();

    /* Cut short, a good trace is neither called damaged nor passed off as whole. */
    const uint64_t events = report.events;
    const uint8_t *end = report.truncated ? NULL : memrchr(data, '}', size);
    if (end) {
        problem = read_trace(data, (size_t)(end - data) * (data[size / 2] % 16 + 1U) / 16);
        REQUIRE(problem ? !strstr(problem, "damaged")
                        : report.truncated && report.events <= events);
    }
    return 0;
}
