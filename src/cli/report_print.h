/* The parts that the printed report is made of. */
#ifndef DEVMEM_CLI_REPORT_PRINT_H
#define DEVMEM_CLI_REPORT_PRINT_H

#include "report.h"

struct words {
    char text[48];
};

struct words size_words(uint64_t bytes);
struct words time_words(double microseconds);

/* Text from outside, which stays text on the page. */
void put_text(FILE *out, const char *text, bool html);

/* The same for devmem's own sentences, in which `this` is code. */
void put_sentence(FILE *out, const char *text, bool html);

/* A row's name in the table. */
void put_row_name(FILE *out, const struct row *row, bool html);

/* What is wasted, how much, and where. It does not end the line. */
void put_finding(FILE *out, const struct finding *finding, const char *unit, bool html);

/* A device's timeline, and its memory over time, as SVG. */
void put_plot(FILE *out, const struct trace *trace, const struct device *device);

#endif
