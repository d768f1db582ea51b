/*
 * Directives with known waste, and their thrifty twins. A comment with "expect:" gives the advice
 * for the line after it, and how many copies or mappings that is for. No other line may get any.
 */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TINY = 6,
    SMALL = 700,
    LARGE = 20000
};

/* No two arrays have the same values, unless they have the same seed. */
static double *numbers(int count, int seed)
{
    double *values = malloc((size_t)count * sizeof *values);
    if (!values) {
        exit(1);
    }
    for (int i = 0; i < count; i++) {
        values[i] = 1000.0 * seed + i;
    }
    return values;
}

/*
 * libgomp packs all three arrays into one upload. Only the one that stays the same is wasted.
 * The scalar stays the same too, and costs nothing.
 */
static double packed(void)
{
    double *fixed = numbers(SMALL, 1);
    double *changing = numbers(SMALL, 2);
    double *few = numbers(TINY, 3);
    double scale = 2;
    double sum = 0;
    for (int step = 0; step < 5; step++) {
        double result = 0;
        changing[step]++;
        few[step]++;
        /* expect: twice 4 */
#pragma omp target map(to                                                                          \
                       : changing [0:SMALL], fixed [0:SMALL], few [0:TINY], scale) map(from        \
                                                                                       : result)
        result = scale * fixed[step] + changing[step] + few[step];
        sum += result;
    }
    free(fixed);
    free(changing);
    free(few);
    return sum;
}

/* Clauses on an array that is present copy nothing, even beside a new array with its values. */
static double present(void)
{
    double *table = numbers(TINY, 4);
    double *twin = numbers(TINY, 4);
    double sum = 0;
#pragma omp target data map(to : table [0:TINY])
    for (int step = 0; step < 5; step++) {
        double result = 0;
#pragma omp target map(tofrom : table [0:TINY]) map(to : twin [0:TINY]) map(from : result)
        result = table[step] + twin[step];
        sum += result;
        twin[step]++;
    }
    free(table);
    free(twin);
    return sum;
}

/* On its way up, the struct gets a device address in the place of its pointer. */
static double attached(void)
{
    struct {
        double scale;
        double *values;
        double shifts[2];
    } view = {2, numbers(TINY, 15), {3, 4}};
    double sum = 0;
    for (int step = 0; step < 3; step++) {
        double result = 0;
        view.values[0]++;
        /* expect: twice 2 */
#pragma omp target map(to : view, view.values [0:TINY]) map(from : result)
        result = view.scale * view.values[0] + view.shifts[1];
        sum += result;
    }
    free(view.values);
    return sum;
}

static double input_brought_back(int count)
{
    double *input = numbers(count, 5);
    double result = 0;
    /* expect: trips 2 */
#pragma omp target map(tofrom : input [0:count]) map(from : result)
    result = input[1];
    free(input);
    return result;
}

static double mapped_in_loop(void)
{
    double *state = numbers(SMALL, 6);
    for (int step = 0; step < 4; step++) {
        /* expect: trips 3, remapping 5 */
#pragma omp target map(tofrom : state [0:SMALL])
        state[0]++;
    }
#pragma omp target data map(alloc : state [0:SMALL])
#pragma omp target
    state[1] = 0;
    const double result = state[0];
    free(state);
    return result;
}

static double updates(void)
{
    double *field = numbers(LARGE, 7);
    /* expect: unread 1 */
#pragma omp target enter data map(to : field [0:LARGE])
#pragma omp target update to(field [0:LARGE])
#pragma omp target
    for (int i = 0; i < LARGE; i++) {
        field[i]++;
    }
    for (int row = 0; row < 20; row++) {
        /* expect: small 20 */
#pragma omp target update from(field [row * 100:10])
    }
#pragma omp target exit data map(release : field [0:LARGE])
    const double result = field[100];
    free(field);
    return result;
}

/* One of the region's arrays is used, though by no kernel. */
static void unused(void)
{
    double *spare = numbers(LARGE, 8);
    double *sent = numbers(SMALL, 9);
    /* expect: unallocated 1 */
#pragma omp target data map(alloc : spare [0:LARGE], sent [0:SMALL])
    for (int step = 0; step < 2; step++) {
        /* expect: unread 2 */
#pragma omp target update to(sent [0:SMALL])
    }
    free(spare);
    free(sent);
}

/* The kernel's scratch space is never copied, and is needed all the same. */
static double equal(void)
{
    double *first = numbers(SMALL, 10);
    double *second = numbers(SMALL, 10);
    double *scratch = numbers(SMALL, 11);
    double result = 0;
#pragma omp target enter data map(to : first [0:SMALL]) map(alloc : scratch [0:SMALL])
    /* expect: equal 1 */
#pragma omp target map(to : second [0:SMALL]) map(from : result)
    {
        scratch[0] = first[1];
        result = scratch[0] + second[2];
    }
#pragma omp target exit data map(delete : first [0:SMALL], scratch [0:SMALL])
    free(first);
    free(second);
    free(scratch);
    return result;
}

/*
 * Each array begins with the values that the last one ended with, and malloc gives it the same
 * address. If they were taken for one array, that would be a round trip.
 */
static double reused_address(void)
{
    double last = 0;
    for (int step = 0; step < 4; step++) {
        double *values = numbers(TINY, 12);
        values[0] = last;
#pragma omp target map(tofrom : values [0:TINY]) /* four arrays */
        values[0]++;
        last = values[0];
        free(values);
    }
    return last;
}

static double routines(void)
{
    const int host = omp_get_initial_device();
    double *values = numbers(TINY, 13);
    const size_t bytes = TINY * sizeof *values;
    /* expect: unallocated 1 */
    double *spare = omp_target_alloc(bytes, 0);
    omp_target_free(spare, 0);
    double *there = omp_target_alloc(bytes, 0);
    double sum = 0;
    for (int step = 0; step < 3; step++) {
        double result = 0;
        /* expect: twice 2 */
        omp_target_memcpy(there, values, bytes, 0, 0, 0, host);
#pragma omp target is_device_ptr(there) map(from : result)
        result = there[step];
        sum += result;
    }
    omp_target_free(there, 0);
    free(values);
    return sum;
}

/* libgomp makes these copies in a task, after the directive's call has returned. */
static double deferred(void)
{
    double *values = numbers(SMALL, 14);
    double sum = 0;
#pragma omp target data map(alloc : values [0:SMALL])
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int step = 0; step < 3; step++) {
        double result = 0;
        /* expect: twice 2 */
#pragma omp target update to(values [0:SMALL]) nowait depend(out : values[0])
#pragma omp target map(from : result) depend(in : values[0])
        result = values[step];
        sum += result;
    }
    free(values);
    return sum;
}

int main(void)
{
    printf("%.0f ", packed());
    printf("%.0f ", present());
    printf("%.0f ", attached());
    printf("%.0f ", input_brought_back(TINY));
    printf("%.0f ", input_brought_back(TINY) + mapped_in_loop());
    printf("%.0f ", updates());
    unused();
    printf("%.0f ", equal());
    printf("%.0f ", reused_address());
    printf("%.0f ", routines());
    printf("%.0f\n", deferred());
    return 0;
}
