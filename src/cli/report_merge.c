/*
 * Puts together what is of one source line: the compiler may have made several copies of a
 * directive, and each process of a parallel program has its own trace.
 */
#include "report.h"

#include "base/unicode.h"

#include <inttypes.h>
#include <string.h>

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void name_site(struct site *site)
{
    if (site->source) {
        /* The line must survive a file's name that is too long. */
        const char *name = base_name(site->source);
        const size_t length = strlen(name);
        name += length < LABEL_SIZE ? 0 : length - (LABEL_SIZE - 1);
        snprintf(site->text, LABEL_SIZE, "%s", name);
    } else if (site->object) {
        snprintf(site->text, LABEL_SIZE, "%.120s+0x%" PRIx64, base_name(site->object),
                 site->address);
    } else {
        snprintf(site->text, LABEL_SIZE, "code at 0x%" PRIx64, site->id);
    }
    dm_make_printable(site->text);
}

static const char *identity(const struct site *site)
{
    return !site ? "" : site->source ? site->source : site->text;
}

/* ---- Rows ---- */

static int compare_lines(const struct row *a, const struct row *b)
{
    const int order = compare_numbers(a->buffer != 0, b->buffer != 0);
    return order ? order : strcmp(identity(a->site), identity(b->site));
}

/* Two buffers are the same one in two processes if they have the same name, or else handle. */
static int compare_subjects(const struct row *a, const struct row *b)
{
    int order = compare_lines(a, b);
    order = order ? order : a->buffer ? strcmp(a->label, b->label) : 0;
    order = order ? order : a->buffer ? 0 : compare_numbers(a->clause, b->clause);
    return order ? order : compare_numbers(a->device, b->device);
}

static int by_subject(const void *first, const void *second)
{
    const struct row *a = *(struct row *const *)first;
    const struct row *b = *(struct row *const *)second;
    int order = compare_subjects(a, b);
    order = order ? order : compare_numbers(a->trace, b->trace);
    return order ? order : compare_numbers(a->buffer, b->buffer);
}

static uint64_t traffic(const struct row *row)
{
    struct total sum = row->moved[UPLOADS];
    add_total(&sum, row->moved[DOWNLOADS]);
    return sum.bytes;
}

static int by_traffic(const void *first, const void *second)
{
    const struct row *a = *(struct row *const *)first;
    const struct row *b = *(struct row *const *)second;
    const int order = compare_numbers(traffic(b), traffic(a));
    return order ? order : by_subject(first, second);
}

static void keep(struct list *list, size_t index, size_t *kept)
{
    void *item = list->items[index];
    list->items[index] = list->items[*kept];
    list->items[(*kept)++] = item;
}

static void merge_rows(struct report *report)
{
    list_sort(&report->rows, report->rows.count, by_subject);
    const struct row *previous = NULL;
    for (size_t index = 0; index < report->rows.count; index++) {
        struct row *row = report->rows.items[index];
        /* A report on one process keeps its buffers apart, whatever their names. */
        const bool joins = previous && compare_subjects(previous, row) == 0 &&
                           (!row->buffer || report->traces.count > 1);
        struct row *merged = joins ? previous->merged : row;
        row->merged = merged;
        merged->processes += !joins || previous->trace != row->trace;
        if (joins) {
            merged->size = larger(merged->size, row->size);
            merged->arrays += row->arrays;
            merged->mappings += row->mappings;
            for (int activity = 0; activity < KERNELS; activity++) {
                add_total(&merged->moved[activity], row->moved[activity]);
            }
        } else {
            keep(&report->rows, index, &report->row_count);
        }
        previous = row;
    }
}

/* Numbers the arrays of a directive that has several. The rows are in the order of by_subject(). */
static void number_rows(struct report *report)
{
    struct row **rows = (struct row **)report->rows.items;
    for (size_t first = 0, end = 0; first < report->row_count; first = end) {
        unsigned number = 0;
        for (; end < report->row_count && compare_lines(rows[first], rows[end]) == 0; end++) {
            number += end == first || rows[end]->clause != rows[end - 1]->clause;
            rows[end]->number = number;
        }
        for (size_t index = first; index < end && (number == 1 || rows[first]->buffer); index++) {
            rows[index]->number = 0;
        }
    }
}

/* ---- Findings ---- */

static int compare_findings(const struct finding *a, const struct finding *b)
{
    int order = compare_numbers(a->kind, b->kind);
    order = order ? order : by_subject(&a->row->merged, &b->row->merged);
    order = order ? order : compare_numbers((uintptr_t)a->row->merged, (uintptr_t)b->row->merged);
    return order ? order : strcmp(identity(a->site), identity(b->site));
}

static int by_finding(const void *first, const void *second)
{
    const struct finding *a = *(struct finding *const *)first;
    const struct finding *b = *(struct finding *const *)second;
    const int order = compare_findings(a, b);
    return order ? order : compare_numbers(a->row->trace, b->row->trace);
}

static int by_time(const void *first, const void *second)
{
    const struct finding *a = *(struct finding *const *)first;
    const struct finding *b = *(struct finding *const *)second;
    int order = (a->total.time < b->total.time) - (a->total.time > b->total.time);
    order = order ? order : compare_numbers(b->total.bytes, a->total.bytes);
    return order ? order : compare_findings(a, b);
}

static void merge_findings(struct report *report)
{
    list_sort(&report->findings, report->findings.count, by_finding);
    struct finding *merged = NULL;
    size_t last_trace = 0;
    for (size_t index = 0; index < report->findings.count; index++) {
        struct finding *finding = report->findings.items[index];
        if (merged && compare_findings(merged, finding) == 0) {
            add_total(&merged->total, finding->total);
            merged->processes += last_trace != finding->row->trace;
        } else {
            merged = finding;
            merged->processes = 1;
            keep(&report->findings, index, &report->finding_count);
        }
        last_trace = finding->row->trace;
    }
}

static int by_rank(const void *first, const void *second)
{
    const struct trace *a = *(struct trace *const *)first;
    const struct trace *b = *(struct trace *const *)second;
    const int order = compare_numbers(a->rank, b->rank);
    return order ? order : strverscmp(a->path, b->path);
}

void report_finish(struct report *report)
{
    for (size_t index = 0; index < report->sites.count; index++) {
        name_site(report->sites.items[index]);
    }
    merge_rows(report);
    number_rows(report);
    merge_findings(report);
    list_sort(&report->rows, report->row_count, by_traffic);
    list_sort(&report->findings, report->finding_count, by_time);
    list_sort(&report->traces, report->traces.count, by_rank);
}
