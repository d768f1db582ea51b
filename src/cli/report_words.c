/* How the report names sizes, times, rows and findings. */
#include "report_print.h"

#include <inttypes.h>
#include <string.h>

struct words size_words(uint64_t bytes)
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

struct words time_words(double microseconds)
{
    struct words words = {"under 0.001 ms"};
    if (microseconds >= 1) {
        snprintf(words.text, sizeof words.text, "%.*f ms", microseconds < 100 ? 3 : 2,
                 microseconds / 1000);
    }
    return words;
}

static void put_character(FILE *out, char character, bool html)
{
    if (html && strchr("<>&\"'", character)) {
        fprintf(out, "&#%d;", character);
    } else {
        fputc(character, out);
    }
}

void put_text(FILE *out, const char *text, bool html)
{
    for (; *text; text++) {
        put_character(out, *text, html);
    }
}

void put_sentence(FILE *out, const char *text, bool html)
{
    for (bool in_code = false; *text; text++) {
        if (html && *text == '`') {
            in_code = !in_code;
            fputs(in_code ? "<code>" : "</code>", out);
        } else {
            put_character(out, *text, html);
        }
    }
}

static void put_site(FILE *out, const struct site *site, bool html)
{
    fputs(html ? "<code>" : "", out);
    put_text(out, site->text, html);
    fputs(html ? "</code>" : "", out);
}

/* libgomp is not told a variable's name, so its size and its number have to tell it apart. */
static void put_arrays(FILE *out, const struct row *row)
{
    if (row->number) {
        fprintf(out, "#%u, ", row->number);
    }
    if (row->arrays > row->processes) {
        fprintf(out, "%" PRIu64 " arrays of up to ", row->arrays);
    }
    fputs(size_words(row->size).text, out);
}

/* A buffer's name, or a clause's line. */
static void put_subject(FILE *out, const struct row *row, bool html)
{
    if (row->buffer || !row->site) {
        put_text(out, row->label, html);
        return;
    }
    put_site(out, row->site, html);
    fputs(" (", out);
    put_arrays(out, row);
    fputs(")", out);
}

void put_row_name(FILE *out, const struct row *row, bool html)
{
    put_subject(out, row, html);
    if (row->buffer && row->site && row->site->source) {
        fputs(" (", out);
        put_site(out, row->site, html);
        fputs(")", out);
    }
    if (row->processes > 1) {
        fprintf(out, ", in %zu processes", row->processes);
    }
}

void put_finding(FILE *out, const struct finding *finding, const char *unit, bool html)
{
    const struct row *row = finding->row->merged;
    const struct site *site = finding->site;
    if (!row->buffer && row->site && site && strcmp(site->text, row->site->text) != 0) {
        put_site(out, site, html);
        fputs(" (", out);
        put_arrays(out, row);
        fputs(", mapped at ", out);
        put_site(out, row->site, html);
        fputs(")", out);
    } else {
        put_subject(out, row, html);
    }
    fprintf(out, ", device %" PRIu64 ": %s in %" PRIu64 " of its %s", row->device,
            size_words(finding->total.bytes).text, finding->total.count, unit);
    if (finding->kind != UNUSED_ALLOCATION) {
        fprintf(out, ", %s", time_words(finding->total.time).text);
    }
    if (row->buffer && site && site->source) {
        fputs(", at ", out);
        put_site(out, site, html);
    }
    if (finding->processes > 1) {
        fprintf(out, ", in %zu processes", finding->processes);
    }
    if (finding->other && finding->other->merged == row) {
        fputs("; equal to each other", out);
    } else if (finding->other) {
        fputs("; equal to ", out);
        put_subject(out, finding->other->merged, html);
    }
}
