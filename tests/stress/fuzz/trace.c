/* `devmem report`: the reader, the tally, and both printed forms. */
#include "fuzz.h"

#include "cli/report.h"

static struct report report;

static const char *read_trace(const uint8_t *data, size_t size)
{
    FILE *file = fmemopen((void *)data, size, "r");
    REQUIRE(file);
    const char *problem = report_read(file, "trace", &report);
    fclose(file);
    return problem;
}

static const struct trace *first_trace(void)
{
    return report.traces.items[0];
}

static void check_totals(void)
{
    for (size_t index = 0; index < report.row_count; index++) {
        const struct row *row = report.rows.items[index];
        const struct device *device = first_trace()->devices[row->device];
        REQUIRE(device && row->merged == row);
        for (int activity = 0; activity < KERNELS; activity++) {
            REQUIRE(row->moved[activity].count <= device->moved[activity].count * row->processes);
            REQUIRE(row->moved[activity].bytes / row->processes <= device->moved[activity].bytes);
        }
    }
    for (size_t index = 0; index < report.finding_count; index++) {
        const struct finding *finding = report.findings.items[index];
        const struct total *uploads = &finding->row->merged->moved[UPLOADS];
        if (finding->kind == UNUSED_UPLOAD || finding->kind == SAME_UPLOAD ||
            finding->kind == EQUAL_UPLOAD) {
            REQUIRE(finding->total.count <= uploads->count);
            REQUIRE(finding->total.bytes <= uploads->bytes);
        }
    }
}

static char *print(bool html)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    REQUIRE(out);
    report_print(out, &report, html);
    REQUIRE(fclose(out) == 0 && is_plain_text(text, size));
    return text;
}

/* With every label replaced, the page must have the same markup and the text the same lines. */
static void check_printing(void)
{
    char *text = print(false);
    char *page = print(true);
    for (size_t index = 0; index < report.rows.count; index++) {
        memcpy(((struct row *)report.rows.items[index])->label, "x", 2);
    }
    for (size_t index = 0; index < report.sites.count; index++) {
        char *name = ((struct site *)report.sites.items[index])->text;
        for (; *name; name++) {
            *name = (char)(strchr("<\n", *name) ? '~' : *name);
        }
    }
    for (size_t index = 0; index < report.unknown.name_count; index++) {
        memcpy(report.unknown.names[index], "x", 2);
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

/* The lines are left out, since finding them would open whatever files an input names. */
static void check_trace(const uint8_t *data, size_t size)
{
    const char *problem = read_trace(data, size);
    if (problem) {
        REQUIRE(*problem && is_plain_text(problem, strlen(problem)));
        return;
    }
    if (size % 2) { /* as if from a second process */
        REQUIRE(!read_trace(data, size));
    }
    report_finish(&report);
    check_totals();
    check_printing();

    /* Cut short, a good trace is neither called damaged nor passed off as whole. */
    const uint64_t events = first_trace()->events;
    const uint8_t *end = first_trace()->truncated ? NULL : memrchr(data, '}', size);
    if (end) {
        report_free(&report);
        problem = read_trace(data, (size_t)(end - data) * (data[size / 2] % 16 + 1U) / 16);
        REQUIRE(problem ? !strstr(problem, "damaged")
                        : first_trace()->truncated && first_trace()->events <= events);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_trace(data, size);
    report_free(&report);
    return 0;
}
