/* The report's own memory. */
#include "commands.h"
#include "report.h"

#include <stdlib.h>

void *report_need(void *memory)
{
    if (!memory) {
        fputs("devmem report: there is not enough memory for these traces\n", stderr);
        exit(COMMAND_FAILED);
    }
    return memory;
}

void *report_allocate(size_t bytes)
{
    return report_need(calloc(1, bytes));
}

void *list_add(struct list *list, void *item)
{
    if (list->count == list->room) {
        list->room = 2 * list->room + 16;
        list->items = report_need(reallocarray(list->items, list->room, sizeof *list->items));
    }
    list->items[list->count++] = item;
    return item;
}

void list_sort(struct list *list, size_t count, int (*compare)(const void *, const void *))
{
    if (count > 1) {
        qsort(list->items, count, sizeof *list->items, compare);
    }
}

static void list_free(struct list *list)
{
    for (size_t index = 0; index < list->count; index++) {
        free(list->items[index]);
    }
    free(list->items);
}

void report_free(struct report *report)
{
    for (size_t index = 0; index < report->traces.count; index++) {
        const struct trace *trace = report->traces.items[index];
        for (int id = 0; id < DEVICES_MAX; id++) {
            free(trace->devices[id]);
        }
    }
    for (size_t index = 0; index < report->sites.count; index++) {
        const struct site *site = report->sites.items[index];
        free(site->object);
        free(site->source);
    }
    list_free(&report->traces);
    list_free(&report->sites);
    list_free(&report->rows);
    list_free(&report->findings);
    list_free(&report->notes);
    *report = (struct report){0};
}
