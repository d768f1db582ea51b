/* The report as text, or as one page of HTML that needs no script and no other file. */
#include "report_print.h"

#include <inttypes.h>

enum {
    TEXT_ROWS = 30,
    HTML_ROWS = 1000,
    ADVICE_ROWS = 10,
    OPEN_TRACES = 2 /* with more, each one's plots are folded away */
};

static const struct {
    const char *title, *unit, *remedy;
} advice[ADVICE_KINDS] = {
    [SAME_UPLOAD] = {"The same bytes uploaded twice", "uploads",
                     "Map and upload them once, unless a kernel overwrites them in between."},
    [ROUND_TRIP] = {"Round trips", "copies",
                    "These bytes went back unchanged. Leave them on the device, and map inputs "
                    "with `to`."},
    [UNUSED_UPLOAD] = {"Uploads never used", "uploads",
                       "No kernel or copy ran before they were replaced or unmapped. Remove the "
                       "upload, or map with `alloc`."},
    [REMAPPING] = {"Repeated mapping", "mappings",
                   "Enter once, outside the loop. The bytes are those that one mapping brought "
                   "back and the next took up again."},
    [SMALL_COPIES] = {"Many small copies", "copies",
                      "Unless a kernel needs each in turn, copy one range or rectangle: it saves "
                      "calls, not bytes."},
    [EQUAL_UPLOAD] = {"Equal uploads from different arrays", "uploads",
                      "Another array had already taken these bytes to the device. Share it, or "
                      "fill or copy on the device."},
    [UNUSED_ALLOCATION] = {"Unused allocations", "mappings",
                           "No kernel ran and nothing was copied while they were on the device. "
                           "Do not map them."},
};

static const char page_start[] =
    "<!DOCTYPE html>\n<html lang='en'><meta charset='utf-8'>"
    "<meta name='viewport' content='width=device-width'><title>devmem report</title><style>\n"
    ":root{color-scheme:light dark}\n"
    "body{font:14px/1.4 system-ui,sans-serif;max-width:970px;margin:1em auto;padding:0 1em;"
    "overflow-wrap:anywhere}\n"
    "h1{font-size:1.5em;margin:.3em 0}h2{font-size:1.25em;margin:.9em 0 .3em}\n"
    "h3{font-size:1em;margin:.8em 0 0}p,ul,summary{margin:.25em 0}summary{cursor:pointer}\n"
    "code{font-size:.92em;background:#8882;padding:0 .2em;border-radius:3px}\n"
    ".note{margin:.8em 0;font-style:italic}\n"
    ".wide{overflow-x:auto}svg{min-width:700px;display:block}\n"
    "text{font-size:12px;fill:currentColor}table{border-collapse:collapse;width:100%}\n"
    "td,th{text-align:right;padding:3px 8px;border-bottom:1px solid #8884;white-space:nowrap}\n"
    "td:first-child,th:first-child{text-align:left;white-space:normal;min-width:14em}\n"
    "</style>";

static void print_paragraph(FILE *out, const char *text, bool html)
{
    fputs(html ? "<p class='note'>" : "\n", out);
    put_text(out, text, html);
    fputs("\n", out);
}

/* ---- Traces and their devices ---- */

static void print_device(FILE *out, const struct trace *trace, int id, bool html)
{
    const struct device *device = trace->devices[id];
    fprintf(out, "%sDevice %d:%s %s up, %s down, at most %s in use", html ? "<p><b>" : "\n", id,
            html ? "</b>" : "", size_words(device->moved[UPLOADS].bytes).text,
            size_words(device->moved[DOWNLOADS].bytes).text, size_words(device->peak).text);
    if (device->peak_reserved) {
        fprintf(out, ", %s reserved by the pool", size_words(device->peak_reserved).text);
    }
    if (trace->sees_kernels) {
        fprintf(out, ", kernel launches: %" PRIu64, device->moved[KERNELS].count);
    }
    fputs(html ? "</p><div class='wide'>" : "\n", out);
    if (html) {
        put_plot(out, trace, device);
        fputs("</div>", out);
    }
}

static void print_trace(FILE *out, const struct trace *trace, size_t traces, bool html)
{
    const bool folds = html && traces > 1;
    fputs(!html                  ? ""
          : !folds               ? "<h1>"
          : traces > OPEN_TRACES ? "<details><summary>"
                                 : "<details open><summary>",
          out);
    put_text(out, trace->path, html);
    fprintf(out, "%s%" PRIu64 " events in %.2f ms", html && !folds ? "</h1><p>" : ": ",
            trace->events, trace->end / 1000);
    if (trace->rank != NO_RANK) {
        fprintf(out, ", rank %" PRIu64, trace->rank);
    }
    fputs(!folds                              ? "\n"
          : trace->truncated || !trace->ended ? ", cut short</summary>\n"
                                              : "</summary>\n",
          out);
    if (trace->truncated) {
        print_paragraph(out, "The file is truncated. This covers the events before the cut.", html);
    } else if (!trace->ended) {
        print_paragraph(out,
                        "The trace has no end: the program crashed, was killed or is still "
                        "running, or a write to the file failed.",
                        html);
    }
    for (int id = 0; id < DEVICES_MAX; id++) {
        if (trace->devices[id]) {
            print_device(out, trace, id, html);
        }
    }
    fputs(folds ? "</details>" : "", out);
}

static void print_sum_of_traces(FILE *out, const struct report *report, bool html)
{
    struct total moved[ACTIVITIES] = {{0}};
    for (size_t index = 0; index < report->traces.count; index++) {
        const struct trace *trace = report->traces.items[index];
        for (int id = 0; id < DEVICES_MAX; id++) {
            for (int activity = 0; activity < ACTIVITIES && trace->devices[id]; activity++) {
                add_total(&moved[activity], trace->devices[id]->moved[activity]);
            }
        }
    }
    fprintf(out, "%s%zu traces%s%s up, %s down. The table and the advice are their sums.\n",
            html ? "<h1>" : "", report->traces.count, html ? "</h1><p>" : ": ",
            size_words(moved[UPLOADS].bytes).text, size_words(moved[DOWNLOADS].bytes).text);
}

/* ---- The table ---- */

static void print_row(FILE *out, const struct row *row, bool html)
{
    if (html) {
        fputs("<tr><td>", out);
        put_row_name(out, row, true);
    }
    const struct total *moved = row->moved;
    fprintf(out,
            html ? "<td>%" PRIu64 "<td>%" PRIu64 "<td>%" PRIu64 "<td>%s<td>%" PRIu64
                   "<td>%s<td>%s<td>%.2f"
                 : "%6" PRIu64 " %8" PRIu64 " %8" PRIu64 " %10s %9" PRIu64 " %10s %10s %9.2f  ",
            row->device, row->mappings, moved[UPLOADS].count, size_words(moved[UPLOADS].bytes).text,
            moved[DOWNLOADS].count, size_words(moved[DOWNLOADS].bytes).text,
            size_words(moved[ON_DEVICE].bytes).text,
            (moved[UPLOADS].time + moved[DOWNLOADS].time + moved[ON_DEVICE].time) / 1000);
    if (!html) {
        put_row_name(out, row, false);
    }
    fputs("\n", out);
}

static void print_table(FILE *out, const struct report *report, bool html)
{
    fputs(html ? "<h2>Arrays and buffers</h2><div class='wide'><table><tr><th>Mapped at, or name"
                 "<th>Device<th>Mappings<th>Uploads<th>Up<th>Downloads<th>Down<th>On device<th>ms\n"
               : "\ndevice mappings  uploads         up downloads       down  on device        ms  "
                 "buffer\n",
          out);
    const size_t most = html ? HTML_ROWS : TEXT_ROWS;
    for (size_t index = 0; index < report->row_count && index < most; index++) {
        print_row(out, report->rows.items[index], html);
    }
    fputs(html ? "</table></div><p>" : "", out);
    bool has_too_many = false;
    for (size_t index = 0; index < report->traces.count; index++) {
        has_too_many |= ((const struct trace *)report->traces.items[index])->has_too_many_rows;
    }
    if (report->row_count > most) {
        fprintf(out, "%zu%s quieter buffers are not listed.\n", report->row_count - most,
                has_too_many ? " or more" : "");
    }
    if (has_too_many) {
        fprintf(out, "Buffers after the first %d count only in the devices' totals.\n", ROWS_MAX);
    }
}

/* ---- The advice ---- */

static void print_heading(FILE *out, const struct report *report, enum advice kind,
                          struct total sum, bool html)
{
    fprintf(out, "%s%s: %s %" PRIu64 " bytes (%s)", html ? "<h3>" : "\n", advice[kind].title,
            kind == SMALL_COPIES ? "they carry" : "would save", sum.bytes,
            size_words(sum.bytes).text);
    if (kind == UNUSED_ALLOCATION) {
        fputs(" of device memory", out);
    } else {
        fprintf(out, " %s %s", kind == SMALL_COPIES ? "in" : "and", time_words(sum.time).text);
    }
    fputs(html ? "</h3><p>" : "\n  ", out);
    put_sentence(out, advice[kind].remedy, html);
    fputs(html ? "<ul>" : "\n", out);
    size_t count = 0;
    for (size_t index = 0; index < report->finding_count; index++) {
        const struct finding *finding = report->findings.items[index];
        if (finding->kind == kind && count++ < ADVICE_ROWS) {
            fputs(html ? "<li>" : "  - ", out);
            put_finding(out, finding, advice[kind].unit, html);
            fputs("\n", out);
        }
    }
    if (count > ADVICE_ROWS) {
        fprintf(out, "%sand %zu more\n", html ? "<li>" : "  - ", count - ADVICE_ROWS);
    }
    fputs(html ? "</ul>" : "", out);
}

/* The heading with the most time of those that are left, or ADVICE_KINDS. */
static enum advice costliest(const struct total sums[ADVICE_KINDS])
{
    enum advice best = ADVICE_KINDS;
    for (enum advice kind = 0; kind < ADVICE_KINDS; kind++) {
        if (sums[kind].count && (best == ADVICE_KINDS || sums[kind].time > sums[best].time)) {
            best = kind;
        }
    }
    return best;
}

static void print_advice(FILE *out, const struct report *report, bool html)
{
    struct total sums[ADVICE_KINDS] = {{0}};
    for (size_t index = 0; index < report->finding_count; index++) {
        const struct finding *finding = report->findings.items[index];
        add_total(&sums[finding->kind], finding->total);
    }
    /* Only these two headings count copies that the others count too. */
    const bool may_overlap = sums[REMAPPING].count || sums[SMALL_COPIES].count;
    fputs(html ? "<h2>Advice</h2>" : "", out);
    int headings = 0;
    for (enum advice kind = 0; (kind = costliest(sums)) != ADVICE_KINDS; headings++) {
        print_heading(out, report, kind, sums[kind], html);
        sums[kind].count = 0;
    }
    if (headings == 0) {
        print_paragraph(out, "No advice.", html);
        return;
    }
    if (headings > 1 && may_overlap) {
        print_paragraph(out, "One copy can count under several headings.", html);
    }
    print_paragraph(out,
                    "The advice is ranked by the time that the copies took in this run. On an "
                    "emulated device that is not a GPU's time.",
                    html);
}

static void print_unknown_events(FILE *out, const struct unknown_events *unknown, bool html)
{
    fprintf(out, "%sThe report skipped %" PRIu64 " event%s that it does not know: ",
            html ? "<p class='note'>" : "\n", unknown->count, unknown->count == 1 ? "" : "s");
    for (size_t index = 0; index < unknown->name_count; index++) {
        fputs(index > 0 ? ", " : "", out);
        put_text(out, unknown->names[index][0] ? unknown->names[index] : "(no name)", html);
    }
    fprintf(out, "%s. A newer devmem or another tool may have written %s.\n",
            unknown->has_more_names ? " and others" : "", unknown->count == 1 ? "it" : "them");
}

static void print_notes(FILE *out, const struct report *report, bool html)
{
    if (report->unknown.count > 0) {
        print_unknown_events(out, &report->unknown, html);
    }
    bool sees_kernels = true;
    for (size_t index = 0; index < report->traces.count; index++) {
        sees_kernels &= ((const struct trace *)report->traces.items[index])->sees_kernels;
    }
    if (!sees_kernels) {
        print_paragraph(out,
                        "Kernels are recorded only on emulated devices and under the GPU plugin, "
                        "so this trace cannot show whether an upload was read.",
                        html);
    }
    for (size_t index = 0; index < report->notes.count; index++) {
        print_paragraph(out, report->notes.items[index], html);
    }
}

void report_print(FILE *out, const struct report *report, bool html)
{
    const size_t traces = report->traces.count;
    fputs(html ? page_start : "", out);
    if (traces > 1) {
        print_sum_of_traces(out, report, html);
    }
    for (size_t index = 0; index < traces; index++) {
        fputs(traces > 1 && !html ? "\n" : "", out);
        print_trace(out, report->traces.items[index], traces, html);
    }
    /* On the page a long table would push the advice out of sight; in a terminal, it is the end. */
    if (html) {
        print_advice(out, report, true);
        print_notes(out, report, true);
        print_table(out, report, true);
    } else {
        print_table(out, report, false);
        print_advice(out, report, false);
        print_notes(out, report, false);
    }
}
