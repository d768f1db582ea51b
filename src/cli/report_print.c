/* The report as text, or as one page of HTML that needs no script and no other file. */
#include "report.h"

#include <inttypes.h>
#include <string.h>

enum {
    TEXT_ROWS = 30,
    HTML_ROWS = 1000,
    ADVICE_ROWS = 10,
    LEFT = 110,
    WIDTH = 860,
    PLOT = 90
};

static const struct {
    const char *title, *unit, *remedy;
} advice[ADVICE_KINDS] = {
    {"The same bytes uploaded twice", "uploads",
     "Upload once, unless a kernel overwrites them in between."},
    {"Round trips", "copies",
     "These bytes went back unchanged. Leave them on the device, and map inputs with `to`."},
    {"Uploads never used", "uploads",
     "No kernel or copy ran before they were replaced or unmapped. Use `alloc`."},
    {"Repeated mapping", "mappings",
     "Enter once, outside the loop. The bytes are those that a later mapping copied unchanged."},
    {"Many small copies", "copies",
     "Unless a kernel needs each in turn, copy one range or rectangle: it saves calls, not bytes."},
};

struct words {
    char text[32];
};

static struct words size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    while (unit < 6 && bytes >> 10 * (unit + 1)) {
        unit++;
    }
    struct words words;
    snprintf(words.text, sizeof words.text, "%.*f %s", unit > 0,
             (double)bytes / (double)(UINT64_C(1) << 10 * unit), units[unit]);
    return words;
}

static void put_text(FILE *out, const char *text, bool html)
{
    for (; *text; text++) {
        if (html && strchr("<>&\"'", *text)) {
            fprintf(out, "&#%d;", *text);
        } else {
            fputc(*text, out);
        }
    }
}

static void draw(FILE *out, const struct report *report, const struct device *device)
{
    static const char *const activities[ACTIVITIES][2] = {{"uploads", "#0072b2"},
                                                          {"downloads", "#d55e00"},
                                                          {"on the device", "#cc79a7"},
                                                          {"kernels", "#009e73"}};
    const int bins = (int)(report->end / report->bin_width) + 1;
    const double step = (double)WIDTH / bins;
    const int base = 22 * ACTIVITIES + 10 + PLOT;
    fprintf(out, "<svg viewBox='0 0 %d %d' role='img' aria-label='Timeline, and memory over time'>",
            LEFT + WIDTH, base + 22);
    for (int activity = 0; activity < (report->sees_kernels ? ACTIVITIES : KERNELS); activity++) {
        fprintf(out,
                "<text y='%d'>%s</text><rect x='%d' y='%d' width='%d' height='18' "
                "fill='#8882'/><path fill='%s' d='",
                22 * activity + 14, activities[activity][0], LEFT, 22 * activity, WIDTH,
                activities[activity][1]);
        for (int bin = 0; bin < bins; bin++) {
            if (device->bins[bin].busy[activity]) {
                fprintf(out, "M%.2f %dh%.2fv18h-%.2fz", LEFT + bin * step, 22 * activity, step,
                        step);
            }
        }
        fputs("'/>\n", out);
    }
    fprintf(out,
            "<text y='%d'>%s</text><text y='%d'>memory in use</text><text y='%d'>0</text><path "
            "fill='#56b4e9' d='M%d %d",
            base - PLOT + 10, size(device->peak).text, base - PLOT / 2 + 5, base, LEFT, base);
    uint64_t level = 0;
    for (int index = 0; index < bins && device->peak; index++) {
        const struct bin *bin = &device->bins[index];
        const uint64_t top = bin->peak > level ? bin->peak : level;
        fprintf(out, "V%.1fH%.2f", base - PLOT * (double)top / (double)device->peak,
                LEFT + (index + 1) * step);
        level = bin->has_memory ? bin->last : level;
    }
    fprintf(out, "V%dz'/>\n", base);
    for (int tick = 0; tick <= 4; tick++) {
        fprintf(out, "<text x='%d' y='%d' text-anchor='%s'>%.2f ms</text>", LEFT + WIDTH * tick / 4,
                base + 16,
                tick == 4 ? "end"
                : tick    ? "middle"
                          : "start",
                bins * report->bin_width * tick / 4000);
    }
    fputs("</svg>\n", out);
}

static void print_row(FILE *out, const struct row *row, bool html)
{
    if (html) {
        fputs("<tr><td>", out);
        put_text(out, row->label, true);
    }
    fprintf(out,
            html ? "<td>%" PRIu64 "<td>%" PRIu64 "<td>%" PRIu64 "<td>%s<td>%" PRIu64
                   "<td>%s<td>%s<td>%.2f%.0s\n"
                 : "%6" PRIu64 " %8" PRIu64 " %8" PRIu64 " %10s %9" PRIu64 " %10s %10s %9.2f  %s\n",
            row->device, row->mappings, row->moved[UPLOADS].count,
            size(row->moved[UPLOADS].bytes).text, row->moved[DOWNLOADS].count,
            size(row->moved[DOWNLOADS].bytes).text, size(row->moved[ON_DEVICE].bytes).text,
            row->time / 1000, row->label);
}

static void print_table(FILE *out, const struct report *report, bool html)
{
    fputs(html ? "<h2>Buffers</"
                 "h2><table><tr><th>Buffer<th>Device<th>Mappings<th>Uploads<th>Up<th>Downloads<th>"
                 "Down<th>On device<th>ms\n"
               : "\ndevice mappings  uploads         up downloads       down  on device        ms  "
                 "buffer\n",
          out);
    const size_t most = html ? HTML_ROWS : TEXT_ROWS;
    for (size_t index = 0; index < report->row_count && index < most; index++) {
        print_row(out, &report->rows[index], html);
    }
    fputs(html ? "</table><p>" : "", out);
    if (report->row_count > most) {
        fprintf(out, "%zu%s quieter buffers are not listed.\n", report->row_count - most,
                report->row_count == ROWS_MAX ? " or more" : "");
    }
    if (report->row_count == ROWS_MAX) {
        fprintf(out, "Buffers after the first %d count only in the devices' totals.\n", ROWS_MAX);
    }
}

static bool print_advice(FILE *out, const struct report *report, int kind, bool html)
{
    struct total sum = {0};
    for (size_t index = 0; index < report->row_count; index++) {
        const struct total *found = &report->rows[index].advice[kind];
        sum.count += found->count;
        sum.bytes += found->count ? found->bytes : 0;
    }
    if (sum.count == 0) {
        return false;
    }
    fprintf(out, "%s%s: %s %" PRIu64 " bytes (%s)%s%s%s", html ? "<h3>" : "\n", advice[kind].title,
            kind == SMALL_COPIES ? "they carry" : "would save", sum.bytes, size(sum.bytes).text,
            html ? "</h3><p>" : "\n  ", advice[kind].remedy, html ? "<ul>" : "\n");
    for (size_t index = 0, shown = 0; index < report->row_count && shown < ADVICE_ROWS; index++) {
        const struct row *row = &report->rows[index];
        if (row->advice[kind].count) {
            shown++;
            fputs(html ? "<li>" : "  - ", out);
            put_text(out, row->label, html);
            fprintf(out, ", device %" PRIu64 ": %s in %" PRIu64 " of its %s\n", row->device,
                    size(row->advice[kind].bytes).text, row->advice[kind].count, advice[kind].unit);
        }
    }
    fputs(html ? "</ul>" : "", out);
    return true;
}

void report_print(FILE *out, const struct report *report, const char *path, bool html)
{
    const char *paragraph = html ? "<p>" : "\n";
    if (html) {
        fputs("<!DOCTYPE html>\n<html lang='en'><meta charset='utf-8'><meta name='viewport' "
              "content='width=device-width'><title>devmem report</title><style>\n"
              ":root{color-scheme:light dark}body{font:14px "
              "system-ui,sans-serif;max-width:970px;margin:1em auto;padding:0 "
              "1em;overflow-wrap:anywhere}\n"
              "text{font-size:12px;fill:currentColor}table{border-collapse:collapse;width:100%}h3,"
              "p,ul{margin:.4em 0}\n"
              "td,th{text-align:right;padding:3px 8px;border-bottom:1px solid "
              "#8884}td:first-child,th:first-child{text-align:left}\n</style><h1>",
              out);
    }
    put_text(out, path, html);
    fprintf(out, "%s%" PRIu64 " events in %.2f ms\n", html ? "</h1><p>" : ": ", report->events,
            report->end / 1000);
    if (report->truncated || !report->ended) {
        fprintf(out, "%s%s\n", paragraph,
                report->truncated ? "The file is truncated. This covers the events before the cut."
                                  : "The trace has no end: the program crashed, was killed or is "
                                    "still running, or a write to the file failed.");
    }
    for (int id = 0; id < DEVICES_MAX; id++) {
        const struct device *device = &report->devices[id];
        if (!device->seen) {
            continue;
        }
        fprintf(out, "%sDevice %d%s%s up, %s down, at most %s in use", html ? "<h2>" : "\n", id,
                html ? "</h2><p>" : ": ", size(device->moved[UPLOADS].bytes).text,
                size(device->moved[DOWNLOADS].bytes).text, size(device->peak).text);
        if (device->peak_reserved) {
            fprintf(out, ", %s reserved by the pool", size(device->peak_reserved).text);
        }
        if (report->sees_kernels) {
            fprintf(out, ", kernel launches: %" PRIu64, device->moved[KERNELS].count);
        }
        fputs(html ? "</p>" : "\n", out);
        if (html) {
            draw(out, report, device);
        }
    }
    print_table(out, report, html);
    fputs(html ? "<h2>Advice</h2>" : "", out);
    int kinds = 0;
    for (int kind = 0; kind < ADVICE_KINDS; kind++) {
        kinds += print_advice(out, report, kind, html);
    }
    if (kinds != 1) {
        fprintf(out, "%s%s\n", paragraph,
                kinds ? "One copy can count under several headings." : "No advice.");
    }
    if (!report->sees_kernels) {
        fprintf(out,
                "%sKernels are recorded only on emulated devices, so this trace cannot show "
                "whether an upload was read.\n",
                paragraph);
    }
}
