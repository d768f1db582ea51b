/*
 * The wrappers of libc, libgfortran and MPI. The test calls them by the names that the linker would
 * use, and stands in for libgfortran and MPI itself.
 */
#include "exact.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* ---- libc ---- */

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters are lists */
#define LIBC(result, name, parameters, arguments)                                                  \
    result __wrap_##name parameters;                                                               \
    result __real_##name parameters                                                                \
    {                                                                                              \
        return name arguments;                                                                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

LIBC(void *, memcpy, (void *to, const void *from, size_t bytes), (to, from, bytes))
LIBC(void *, memmove, (void *to, const void *from, size_t bytes), (to, from, bytes))
LIBC(void *, memset, (void *to, int value, size_t bytes), (to, value, bytes))
LIBC(int, munmap, (void *start, size_t bytes), (start, bytes))
LIBC(size_t, fwrite, (const void *from, size_t size, size_t count, FILE *file),
     (from, size, count, file))
LIBC(size_t, fread, (void *to, size_t size, size_t count, FILE *file), (to, size, count, file))
LIBC(ssize_t, read, (int file, void *to, size_t bytes), (file, to, bytes))

void libc_wrappers_work_and_report(void **state)
{
    (void)state;
    memset(host, 0, sizeof host);
    assert_ptr_equal(__wrap_memset(host, '-', 9), host);
    expect_report(host, 9, WRITES);
    const char *letters = "abc";
    assert_ptr_equal(__wrap_memcpy(host, letters, 3), host);
    expect_report(letters, 3, READS);
    expect_report(host, 3, WRITES);
    assert_ptr_equal(__wrap_memmove(host + 2, host, 4), host + 2);
    expect_report(host, 4, READS);
    expect_report(host + 2, 4, WRITES);
    expect_no_more();
    assert_string_equal(host, "ababc----");

    /* A short read has written only what it got. */
    FILE *file = tmpfile();
    require(file);
    assert_int_equal(__wrap_fwrite(host, 2, 3, file), 3);
    expect_report(host, 6, READS);
    require(fseek(file, 0, SEEK_SET) == 0);
    assert_int_equal(__wrap_fread(host + 16, 2, 10, file), 3);
    expect_report(host + 16, 6, WRITES);
    assert_string_equal(host + 16, "ababc-");
    require(lseek(fileno(file), 2, SEEK_SET) == 2);
    assert_int_equal(__wrap_read(fileno(file), host + 32, 10), 4);
    expect_report(host + 32, 4, WRITES);
    assert_string_equal(host + 32, "abc-");
    assert_int_equal(__wrap_read(-1, host, 10), -1);
    fclose(file);

    void *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(__wrap_munmap(page, PAGE), 0);
    expect_report(page, PAGE, WRITES);
    expect_no_more();
    assert_int_equal(msync(page, PAGE, MS_ASYNC), -1);
}

/* ---- libgfortran ---- */

static const char *last_called;
static const void *last_item;

#define TRANSFER(name)                                                                             \
    void __wrap__gfortran_transfer_##name(void *unit, const void *item, int kind, size_t length);  \
    void __real__gfortran_transfer_##name(void *unit, const void *item, int kind, size_t length)   \
    {                                                                                              \
        assert_true(unit == &last_item && kind == 4 && length == 7);                               \
        last_called = #name;                                                                       \
        last_item = item;                                                                          \
    }
#define TRANSFERS(name) TRANSFER(name) TRANSFER(name##_write)

TRANSFERS(integer)
TRANSFERS(logical)
TRANSFERS(real)
TRANSFERS(complex)
TRANSFERS(array)

#define transfer(name, item)                                                                       \
    do {                                                                                           \
        __wrap__gfortran_transfer_##name(&last_item, item, 4, 7);                                  \
        assert_string_equal(last_called, #name);                                                   \
        assert_ptr_equal(last_item, item);                                                         \
    } while (0)

#define try_scalar(name, bytes)                                                                    \
    do {                                                                                           \
        transfer(name, host);                                                                      \
        expect_report(host, bytes, WRITES);                                                        \
        transfer(name##_write, host);                                                              \
        expect_report(host, bytes, READS);                                                         \
        expect_no_more();                                                                          \
    } while (0)

struct descriptor {
    const char *base;
    size_t offset, element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span;
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[2];
};

void fortran_transfers_are_reported(void **state)
{
    (void)state;
    try_scalar(integer, 4);
    try_scalar(logical, 4);
    try_scalar(real, 4);
    try_scalar(complex, 8);

    /* This is a(1:3:2, 0:1) of an array of doubles with ten rows. */
    struct descriptor section = {
        .base = host, .element_bytes = 8, .rank = 2, .dimensions = {{2, 1, 2}, {10, 0, 1}}};
    static const size_t offsets[] = {0, 16, 80, 96};
    transfer(array, &section);
    transfer(array_write, &section);
    for (size_t index = 0; index < 2 * COUNT_OF(offsets); index++) {
        expect_report(host + offsets[index % COUNT_OF(offsets)], 8, index < COUNT_OF(offsets));
    }
    expect_no_more();

    section.base = NULL; /* not allocated */
    transfer(array, &section);
    section.rank = 0;
    transfer(array, &section);
    expect_no_more();
}

/* ---- MPI ---- */

enum {
    DOUBLE = 1,
    WITH_GAPS,
    SHIFTED,
    NO_SIZE,
    NO_EXTENT,
    FORTRAN_HANDLES = 100,
    LAST_ARGUMENT = 13,
};

int MPI_Type_size(intptr_t type, int *size)
{
    *size = 8;
    return type == NO_SIZE;
}

int MPI_Type_get_true_extent(intptr_t type, intptr_t *lower, intptr_t *extent)
{
    *lower = type == SHIFTED ? 8 : 0;
    *extent = type == WITH_GAPS ? 24 : 8;
    return type == NO_EXTENT;
}

intptr_t MPI_Type_f2c(int type)
{
    return type - FORTRAN_HANDLES;
}

#define WORDS                                                                                      \
    intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g,            \
        intptr_t h, intptr_t i, intptr_t j, intptr_t k, intptr_t l, intptr_t m

static intptr_t passed_on[LAST_ARGUMENT];

#define MPI_FUNCTIONS(X)                                                                           \
    X(MPI_Send, mpi_send_, SEND)                                                                   \
    X(MPI_Isend, mpi_isend_, SEND)                                                                 \
    X(MPI_Recv, mpi_recv_, RECEIVE)                                                                \
    X(MPI_Irecv, mpi_irecv_, RECEIVE)                                                              \
    X(MPI_Sendrecv, mpi_sendrecv_, SEND_AND_RECEIVE)                                               \
    X(MPI_Reduce, mpi_reduce_, REDUCE)                                                             \
    X(MPI_Allreduce, mpi_allreduce_, REDUCE)

#define DEFINE_ONE(name)                                                                           \
    int __wrap_##name(WORDS);                                                                      \
    int __real_##name(WORDS)                                                                       \
    {                                                                                              \
        memcpy(passed_on, (intptr_t[]){a, b, c, d, e, f, g, h, i, j, k, l, m}, sizeof passed_on);  \
        last_called = #name;                                                                       \
        return 42;                                                                                 \
    }
#define DEFINE(in_c, in_fortran, form)                                                             \
    DEFINE_ONE(in_c) DEFINE_ONE(in_fortran) DEFINE_ONE(in_fortran##f08_)
MPI_FUNCTIONS(DEFINE)

#define LIST(in_c, in_fortran, form)                                                               \
    {#in_c, __wrap_##in_c, form, false}, {#in_fortran, __wrap_##in_fortran, form, true},           \
        {#in_fortran "f08_", __wrap_##in_fortran##f08_, form, true},

static const struct mpi_function {
    const char *name;
    int (*call)(WORDS);
    enum {
        SEND,
        RECEIVE,
        SEND_AND_RECEIVE,
        REDUCE
    } form;
    bool is_fortran;
} mpi_functions[] = {MPI_FUNCTIONS(LIST)};

/* A second buffer, where the function has one, is `device`. */
static void call_mpi(const struct mpi_function *function, const void *buffer, int count, int type)
{
    const int handle = type + FORTRAN_HANDLES;
    const intptr_t n = function->is_fortran ? (intptr_t)&count : count;
    const intptr_t t = function->is_fortran ? (intptr_t)&handle : type;
    const intptr_t first = (intptr_t)buffer;
    const intptr_t second = (intptr_t)device;
    const intptr_t message[] = {first, n, t, 4, 5, second, n, t, 9, 10, 11, 12, LAST_ARGUMENT};
    const intptr_t reduction[] = {first, second, n, t, 5, 6, 7, 8, 9, 10, 11, 12, LAST_ARGUMENT};
    const intptr_t *w = function->form == REDUCE ? reduction : message;
    assert_int_equal(function->call(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9],
                                    w[10], w[11], w[12]),
                     42);
    assert_string_equal(last_called, function->name);
    assert_memory_equal(passed_on, w, sizeof passed_on);
}

void messages_are_reported(void **state)
{
    (void)state;
    for (const struct mpi_function *function = mpi_functions;
         function < mpi_functions + COUNT_OF(mpi_functions); function++) {
        call_mpi(function, host, 3, DOUBLE);
        expect_report(host, 24, function->form == RECEIVE);
        if (function->form == SEND_AND_RECEIVE) {
            expect_report(device, 24, WRITES);
        }
        expect_no_more();

        for (int type = WITH_GAPS; type <= NO_EXTENT; type++) {
            call_mpi(function, host, 3, type);
        }
        call_mpi(function, host, -1, DOUBLE);
        if (function->form == REDUCE) {
            call_mpi(function, (void *)1, 3, DOUBLE); /* MPI_IN_PLACE */
        }
        expect_no_more();
    }
}
