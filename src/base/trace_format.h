/* The text of a trace file. Each function adds to the line, which begins with a length of 0. */
#ifndef DM_BASE_TRACE_FORMAT_H
#define DM_BASE_TRACE_FORMAT_H

#include "base/trace_file.h"
#include "base/trace_sites.h"

/* Room for every member, and for the longest text when all of its bytes need an escape. */
struct dm_trace_line {
    size_t length;
    char text[1024 + 6 * DM_TRACE_OBJECT_MAX];
};

void dm_trace_format_header(struct dm_trace_line *line);

/* Times are given from `origin`. */
void dm_trace_format_event(struct dm_trace_line *line, const struct dm_trace_event *event,
                           uint64_t origin);

void dm_trace_format_site(struct dm_trace_line *line, const struct dm_trace_site *site);
void dm_trace_format_text(struct dm_trace_line *line, const char *text);

#endif
