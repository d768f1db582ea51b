/* Fortran's input and output hand libgfortran an address, and it does not report its accesses. */
#include "plugin/checker/exact/program/report.h"

enum {
    MOST_RANK = 15
};

/* gfortran's, since version 8. */
struct descriptor {
    const char *base;
    size_t offset, element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span;
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[MOST_RANK];
};

/* NOLINTNEXTLINE(misc-no-recursion): once for each dimension */
static void report_elements(const struct descriptor *array, int rank, const char *start,
                            bool writes, const void *code)
{
    if (rank == 0) {
        dm_report(start, start ? array->element_bytes : 0, writes, code);
        return;
    }
    const ptrdiff_t step = array->dimensions[rank - 1].stride * (ptrdiff_t)array->element_bytes;
    const ptrdiff_t last = array->dimensions[rank - 1].upper - array->dimensions[rank - 1].lower;
    for (ptrdiff_t index = 0; start && index <= last; index++) {
        report_elements(array, rank - 1, start + index * step, writes, code);
    }
}

#define WRAP(name, report)                                                                         \
    DM_WRAPPED void __real__gfortran_transfer_##name(void *state, const void *item, int kind,      \
                                                     size_t length);                               \
    DM_WRAPPER void __wrap__gfortran_transfer_##name(void *state, const void *item, int kind,      \
                                                     size_t length);                               \
    void __wrap__gfortran_transfer_##name(void *state, const void *item, int kind, size_t length)  \
    {                                                                                              \
        report;                                                                                    \
        __real__gfortran_transfer_##name(state, item, kind, length);                               \
    }

/* A statement that writes to a file reads its items, and one that reads writes them. */
#define WRAP_SCALAR(type, parts)                                                                   \
    WRAP(type##_write, dm_report(item, (size_t)kind *(parts), false, DM_CALLER))                   \
    WRAP(type, dm_report(item, (size_t)kind *(parts), true, DM_CALLER))

WRAP_SCALAR(integer, 1)
WRAP_SCALAR(logical, 1)
WRAP_SCALAR(real, 1)
WRAP_SCALAR(complex, 2)

static void report_array(const struct descriptor *array, bool writes, const void *code)
{
    report_elements(array, array->rank, array->base, writes, code);
}

WRAP(array_write, report_array(item, false, DM_CALLER))
WRAP(array, report_array(item, true, DM_CALLER))
