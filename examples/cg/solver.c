/*
 * The matrix and b go up once, and x comes down once. In between, only the scalars of the kernels'
 * reductions move.
 *
 * What the host also has is wrapped and entered, and kernels use its host pointer. The work vectors
 * are device-only, and kernels take their addresses in is_device_ptr.
 */
#include "solver.h"

#include <devmem/copy.h>

#include <math.h>

enum {
    START,
    COLUMN,
    VALUE,
    RHS,
    SOLUTION,
    RESIDUAL,
    DIRECTION,
    PRODUCT,
    SCALE,
    BUFFERS
};

struct solver {
    int device;
    const struct matrix *a;
    const double *b;
    double *x;
    double *r, *p, *q, *scale; /* on the device: b - A x, the direction, A p, 1 / A's diagonal */
    devmem_buffer *buffers[BUFFERS];
};

/* The products r . r and r . z, where z = scale * r is the preconditioned residual. */
struct norms {
    double rr, rz;
};

static bool upload(struct solver *s, int which, const char *name, const void *host, size_t count,
                   size_t size)
{
    devmem_buffer **buffer = &s->buffers[which];
    return !devmem_buffer_wrap_const(host, count, size, 0, buffer) &&
           !devmem_buffer_set_name(*buffer, name) && !devmem_enter(*buffer, s->device, DEVMEM_TO);
}

/* Gives the device address of a vector that has no values yet, or NULL. */
static double *work_vector(struct solver *s, int which, const char *name)
{
    devmem_buffer **buffer = &s->buffers[which];
    void *address;
    if (devmem_buffer_create_on(s->device, s->a->rows, sizeof(double), DEVMEM_UNINITIALIZED,
                                buffer) ||
        devmem_buffer_set_name(*buffer, name) ||
        devmem_buffer_address(*buffer, s->device, &address)) {
        return NULL;
    }
    return address;
}

static bool place_data(struct solver *s)
{
    const struct matrix *a = s->a;
    const size_t n = a->rows, entries = a->start[n];
    devmem_buffer **solution = &s->buffers[SOLUTION];
    return upload(s, START, "row starts", a->start, n + 1, sizeof *a->start) &&
           upload(s, COLUMN, "columns", a->column, entries, sizeof *a->column) &&
           upload(s, VALUE, "values", a->value, entries, sizeof *a->value) &&
           upload(s, RHS, "b", s->b, n, sizeof *s->b) &&
           !devmem_buffer_wrap(s->x, n, sizeof *s->x, 0, solution) &&
           !devmem_buffer_set_name(*solution, "x") &&
           !devmem_enter(*solution, s->device, DEVMEM_ALLOC) &&
           (s->r = work_vector(s, RESIDUAL, "r")) && (s->p = work_vector(s, DIRECTION, "p")) &&
           (s->q = work_vector(s, PRODUCT, "A p")) && (s->scale = work_vector(s, SCALE, "scale"));
}

/*
 * Sets x = p = 0, r = b and the preconditioner. Like every kernel here, it first copies its
 * pointers out of the structs: OpenMP translates a pointer variable, but not a pointer inside a
 * struct.
 */
static struct norms begin(const struct solver *s)
{
    const size_t n = s->a->rows, *start = s->a->start;
    const uint32_t *column = s->a->column;
    const double *value = s->a->value, *b = s->b;
    double *x = s->x, *r = s->r, *p = s->p, *scale = s->scale, rr = 0, rz = 0;
#pragma omp target teams distribute parallel for simd device(s->device) \
    is_device_ptr(r, p, scale) reduction(+ : rr, rz)
    for (size_t i = 0; i < n; i++) {
        size_t k = start[i];
        while (column[k] != i) {
            k++;
        }
        scale[i] = 1 / value[k];
        x[i] = p[i] = 0;
        r[i] = b[i];
        rr += r[i] * r[i];
        rz += r[i] * scale[i] * r[i];
    }
    return (struct norms){rr, rz};
}

/* Sets p = z + beta p. */
static void turn(const struct solver *s, double beta)
{
    const size_t n = s->a->rows;
    const double *r = s->r, *scale = s->scale;
    double *p = s->p;
#pragma omp target teams distribute parallel for simd device(s->device) is_device_ptr(r, scale, p)
    for (size_t i = 0; i < n; i++) {
        p[i] = scale[i] * r[i] + beta * p[i];
    }
}

/* Sets q = A p, and gives p . q. */
static double multiply(const struct solver *s)
{
    const size_t n = s->a->rows, *start = s->a->start;
    const uint32_t *column = s->a->column;
    const double *value = s->a->value, *p = s->p;
    double *q = s->q, pq = 0;
#pragma omp target teams distribute parallel for simd device(s->device) is_device_ptr(p, q)             \
    reduction(+ : pq)
    for (size_t i = 0; i < n; i++) {
        double sum = 0;
        for (size_t k = start[i]; k < start[i + 1]; k++) {
            sum += value[k] * p[column[k]];
        }
        q[i] = sum;
        pq += p[i] * sum;
    }
    return pq;
}

/* Moves x by alpha p, and r to match. */
static struct norms step(const struct solver *s, double alpha)
{
    const size_t n = s->a->rows;
    const double *p = s->p, *q = s->q, *scale = s->scale;
    double *x = s->x, *r = s->r, rr = 0, rz = 0;
#pragma omp target teams distribute parallel for simd device(s->device) \
    is_device_ptr(p, q, r, scale) reduction(+ : rr, rz)
    for (size_t i = 0; i < n; i++) {
        x[i] += alpha * p[i];
        r[i] -= alpha * q[i];
        rr += r[i] * r[i];
        rz += r[i] * scale[i] * r[i];
    }
    return (struct norms){rr, rz};
}

static struct outcome iterate(const struct solver *s, const struct settings *settings)
{
    struct norms now = begin(s);
    const double goal = settings->tolerance * sqrt(now.rr);
    double beta = 0;
    size_t done = 0;
    for (; sqrt(now.rr) > goal; done++) {
        if (done == settings->max_iterations) {
            return (struct outcome){OUT_OF_ITERATIONS, done};
        }
        turn(s, beta);
        const double pq = multiply(s);
        if (pq <= 0) {
            return (struct outcome){NOT_POSITIVE_DEFINITE, done};
        }
        const struct norms next = step(s, now.rz / pq);
        beta = next.rz / now.rz;
        now = next;
    }
    return (struct outcome){CONVERGED, done};
}

devmem_status solve(const struct matrix *a, const double *b, double *x,
                    const struct settings *settings, struct outcome *outcome)
{
    struct solver s = {.device = settings->device, .a = a, .b = b};
    s.x = x;
    devmem_status status;
    if (place_data(&s)) {
        *outcome = iterate(&s, settings);
        status = devmem_exit(s.buffers[SOLUTION], s.device, DEVMEM_FROM);
    } else {
        status = devmem_last_status();
    }
    for (int i = 0; i < BUFFERS; i++) {
        devmem_buffer_destroy(s.buffers[i]); /* which unmaps it too, and takes NULL */
    }
    return status;
}
