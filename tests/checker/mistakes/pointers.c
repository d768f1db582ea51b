/* Pointers that reach a kernel without the memory that they point to. */
#include "../cases.h"

/* NOLINTBEGIN: the faults are deliberate */
enum {
    N = 2048
};

struct particles {
    int count;
    double *position, *velocity;
};

/* case shallow_copy: host-pointer plain */
/* A struct of particle arrays is mapped through its pointer, without the arrays. */
static bool shallow_copy(bool fixed)
{
    struct particles *p = malloc(sizeof *p);
    *p = (struct particles){N, filled(N, 0), filled(N, 2)};
#pragma omp target enter data map(to : p[:1])
#pragma omp target enter data map(to : p->position[:N], p->velocity[:N]) if (fixed)
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) {
        p->position[i] += 0.5 * p->velocity[i]; /* here: shallow_copy */
    }
#pragma omp target exit data map(from : p->position[:N]) map(release : p->velocity[:N]) if (fixed)
#pragma omp target exit data map(release : p[:1])
    const bool right = check_and_free(p->position, N, N);
    free(p->velocity);
    free(p);
    return right;
}

/* case table_of_rows: host-pointer plain */
/* The table of a matrix's rows is mapped, and the rows are not. */
static bool table_of_rows(bool fixed)
{
    enum {
        ROWS = 16,
        COLUMNS = 100
    };
    double **rows = malloc(ROWS * sizeof *rows), sum = 0;
    for (int r = 0; r < ROWS; r++) {
        rows[r] = filled(COLUMNS, 1);
    }
#pragma omp target enter data map(to : rows[:ROWS])
    for (int r = 0; fixed && r < ROWS; r++) {
        /* GCC 12 does not attach rows[r][:COLUMNS] to rows[r], so a kernel stores the address. */
        double *row = rows[r];
#pragma omp target enter data map(to : row[:COLUMNS])
#pragma omp target
        rows[r] = row;
    }
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int r = 0; r < ROWS; r++) {
        for (int c = 0; c < COLUMNS; c++) {
            sum += rows[r][c]; /* here: table_of_rows */
        }
    }
    for (int r = 0; fixed && r < ROWS; r++) {
        __attribute__((unused)) double *row = rows[r];
#pragma omp target exit data map(release : row[:COLUMNS])
    }
#pragma omp target exit data map(release : rows[:ROWS])
    for (int r = 0; r < ROWS; r++) {
        free(rows[r]);
    }
    free(rows);
    return sum == ROWS * COLUMNS;
}

struct polynomial {
    int terms;
    double *coefficient;
};

/* case stack_coefficients: host-pointer plain */
/* A polynomial points at coefficients on the host's stack. */
static bool stack_coefficients(bool fixed)
{
    double coefficients[3] = {1, 2, 3}, value = 0;
    struct polynomial p = {3, coefficients};
#pragma omp target data map(to : p)
#pragma omp target data map(to : p.coefficient[:3]) if (fixed)
#pragma omp target map(tofrom : value)
    for (int i = 0; i < p.terms; i++) {
        value = 2 * value + p.coefficient[i]; /* here: stack_coefficients */
    }
    return value == 11;
}

struct csr {
    int rows;
    int *start, *column;
    double *value;
};

/* case csr_columns: host-pointer plain */
/* The deep copy of a CSR matrix leaves out one of its three arrays. */
static bool csr_columns(bool fixed)
{
    struct csr a = {N, malloc((N + 1) * sizeof(int)), malloc(N * sizeof(int)), filled(N, 2)};
    double *x = filled(N, 3), *y = filled(N, 0);
    for (int i = 0; i < N; i++) {
        a.start[i] = i;
        a.column[i] = N - 1 - i;
    }
    a.start[N] = N;
#pragma omp target data map(to : a)
#pragma omp target data map(to : a.start[:N + 1], a.value[:N])
#pragma omp target data map(to : a.column[:N]) if (fixed)
#pragma omp target teams distribute parallel for map(to : x[:N]) map(tofrom : y[:N])
    for (int row = 0; row < N; row++) {
        for (int k = a.start[row]; k < a.start[row + 1]; k++) {
            y[row] += a.value[k] * x[a.column[k]]; /* here: csr_columns */
        }
    }
    free(a.start);
    free(a.column);
    free(a.value);
    free(x);
    return check_and_free(y, N, 6 * N);
}

/* case never_attached: host-pointer plain */
/* An array is mapped under another name, so the struct's pointer to it is never attached. */
static bool never_attached(bool fixed)
{
    double *x = filled(N, 1);
    struct particles p = {N, x, NULL};
#pragma omp target data map(tofrom : x[:N]) map(to : p)
#pragma omp target data map(alloc : p.position[:N]) if (fixed)
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) {
        p.position[i] = 2; /* here: never_attached */
    }
    return check_and_free(x, N, 2 * N);
}

/* case source_term: unmapped-pointer plain */
/* A source term was added to the kernel, and not to the data region. */
static bool source_term(bool fixed)
{
    double *u = filled(N, 1), *source = filled(N, 2);
#pragma omp target data map(tofrom : u[:N])
#pragma omp target data map(to : source[:N]) if (fixed)
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) {
        u[i] += source[i]; /* here: source_term */
    }
    free(source);
    return check_and_free(u, N, 3 * N);
}

struct model {
    double density[64];
    double pressure[64];
    double gamma;
};

/* case left_out: unmapped-member plain */
/* Two members of a struct are mapped, and the kernel also uses a third. */
static bool left_out(bool fixed)
{
    struct model m = {.gamma = 1.5};
    fill(m.density, 64, 2);
    if (fixed) {
#pragma omp target map(to : m.density, m.gamma) map(from : m.pressure)
        for (int i = 0; i < 64; i++) {
            m.pressure[i] = m.gamma * m.density[i];
        }
    } else {
#pragma omp target map(to : m.density) map(from : m.pressure) /* here: left_out */
        for (int i = 0; i < 64; i++) {
            m.pressure[i] = m.gamma * m.density[i]; /* here: left_out */
        }
    }
    return total(m.pressure, 64) == 3 * 64;
}

static void halve(double *on_device)
{
#pragma omp target teams distribute parallel for is_device_ptr(on_device)
    for (int i = 0; i < N; i++) {
        on_device[i] /= 2; /* here: untranslated */
    }
}

/* case untranslated: host-pointer plain */
/* A routine that takes a device pointer is given the host's pointer to a mapped array. */
static bool untranslated(bool fixed)
{
    double *u = filled(N, 4);
#pragma omp target data map(tofrom : u[:N])
    {
#pragma omp target data use_device_ptr(u) if (fixed)
        halve(u);
    }
    return check_and_free(u, N, 2 * N);
}

int main(int argc, char **argv)
{
    static const struct mistake cases[] = {
        CASE(shallow_copy),   CASE(table_of_rows), CASE(stack_coefficients), CASE(csr_columns),
        CASE(never_attached), CASE(source_term),   CASE(left_out),           CASE(untranslated),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
