/* Fortran's `print` and `write` hand libgfortran an address, and it does not report its reads. */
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

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP_SCALAR(type, parts)                                                                   \
    void __real__gfortran_transfer_##type##_write(void *state, const void *value, int kind);       \
    void __wrap__gfortran_transfer_##type##_write(void *state, const void *value, int kind);       \
    void __wrap__gfortran_transfer_##type##_write(void *state, const void *value, int kind)        \
    {                                                                                              \
        dm_report(value, parts * (size_t)kind, false, DM_CALLER);                                  \
        __real__gfortran_transfer_##type##_write(state, value, kind);                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP_SCALAR(integer, 1)
WRAP_SCALAR(logical, 1)
WRAP_SCALAR(real, 1)
WRAP_SCALAR(complex, 2)

/* NOLINTNEXTLINE(misc-no-recursion): once for each dimension */
static void report_elements(const struct descriptor *array, int rank, const char *start,
                            const void *code)
{
    if (rank == 0) {
        dm_report(start, array->element_bytes, false, code);
        return;
    }
    const ptrdiff_t step = array->dimensions[rank - 1].stride * (ptrdiff_t)array->element_bytes;
    const ptrdiff_t last = array->dimensions[rank - 1].upper - array->dimensions[rank - 1].lower;
    for (ptrdiff_t index = 0; index <= last; index++) {
        report_elements(array, rank - 1, start + index * step, code);
    }
}

void __real__gfortran_transfer_array_write(void *state, const struct descriptor *array, int kind,
                                           size_t length);
void __wrap__gfortran_transfer_array_write(void *state, const struct descriptor *array, int kind,
                                           size_t length);

void __wrap__gfortran_transfer_array_write(void *state, const struct descriptor *array, int kind,
                                           size_t length)
{
    if (array->base) {
        report_elements(array, array->rank, array->base, DM_CALLER);
    }
    __real__gfortran_transfer_array_write(state, array, kind, length);
}
