/* Correct ways to use mapped memory that resemble mistakes. */
#include "../cases.h"

#include <math.h>
#include <omp.h>

/* NOLINTBEGIN: the code is written as applications write it */
enum {
    N = 2048
};

static void add(double *mapped, int count, double value)
{
#pragma omp target teams distribute parallel for
    for (int i = 0; i < count; i++) {
        mapped[i] += value;
    }
}

struct record {
    const char *name;
    double *host_notes;
    double value;
};

/* case carried_pointers: correct */
/* A kernel copies, compares and offsets host pointers, and follows none. */
static bool carried_pointers(void)
{
    double on_stack = 1, *on_heap = filled(4, 2);
    struct record r[2] = {{"heap", on_heap, 5}, {"stack", &on_stack, 3}};
#pragma omp target map(tofrom : r)
    if (r[0].value > r[1].value && r[0].host_notes && r[0].host_notes != r[1].host_notes) {
        const struct record first = r[0];
        r[0] = r[1];
        r[1] = first;
        r[1].host_notes += 2;
    }
    const bool right = !strcmp(r[0].name, "stack") && r[1].host_notes == on_heap + 2;
    free(on_heap);
    return right && *r[0].host_notes == 1;
}

struct jagged {
    int rows;
    int *length;
    double **row;
};

/* case deep_copy: correct */
/* A struct, its table of rows and the rows are mapped in turn, and the struct is updated. */
static bool deep_copy(void)
{
    enum {
        ROWS = 20
    };
    struct jagged m = {ROWS, malloc(ROWS * sizeof(int)), malloc(ROWS * sizeof(double *))};
    for (int r = 0; r < ROWS; r++) {
        m.length[r] = r + 1;
        m.row[r] = filled(r + 1, 1);
    }
#pragma omp target enter data map(to : m)
#pragma omp target enter data map(to : m.length[:ROWS], m.row[:ROWS])
    for (int r = 0; r < ROWS; r++) {
        /* GCC 12 does not attach m.row[r][:n] to m.row[r], so a kernel stores the address. */
        double *row = m.row[r];
#pragma omp target enter data map(to : row[:r + 1])
#pragma omp target
        m.row[r] = row;
    }
    m.rows--;
#pragma omp target update to(m.rows)
#pragma omp target teams distribute parallel for map(alloc : m)
    for (int r = 0; r < ROWS; r++) {
        for (int c = 0; r < m.rows && c < m.length[r]; c++) {
            m.row[r][c] *= 2;
        }
    }
    bool right = true;
    for (int r = 0; r < ROWS; r++) {
        double *row = m.row[r];
#pragma omp target exit data map(from : row[:r + 1])
        right &= check_and_free(row, r + 1, (r < m.rows ? 2 : 1) * (r + 1));
    }
#pragma omp target exit data map(release : m.length[:ROWS], m.row[:ROWS])
#pragma omp target exit data map(release : m)
    free(m.length);
    free(m.row);
    return right;
}

/* case device_table: correct */
/* A table holds device addresses, which the host computes with and never follows. */
static bool device_table(void)
{
    enum {
        ROWS = 8,
        COLUMNS = N / ROWS
    };
    double *block = omp_target_alloc(N * sizeof *block, 0), *rows[ROWS], *result = filled(N, 0);
    for (int r = 0; r < ROWS; r++) {
        rows[r] = block + r * COLUMNS;
    }
#pragma omp target teams distribute parallel for map(to : rows)
    for (int i = 0; i < N; i++) {
        rows[i / COLUMNS][i % COLUMNS] = 2;
    }
    omp_target_memcpy(result, block, N * sizeof *block, 0, 0, omp_get_initial_device(), 0);
    omp_target_free(block, 0);
    return check_and_free(result, N, 2 * N);
}

/* case scratch: correct */
/* Part of a scratch array is written and then read on the device, and none of it is copied. */
static bool scratch(void)
{
    enum {
        USED = 1001
    };
    double *u = filled(USED, 1), *work = malloc(N * sizeof *work);
#pragma omp target data map(tofrom : u[:USED]) map(alloc : work[:N])
    for (int step = 0; step < 3; step++) {
#pragma omp target teams distribute parallel for
        for (int i = 0; i < USED; i++) {
            work[i] = 2 * u[i];
        }
#pragma omp target teams distribute parallel for
        for (int i = 0; i < USED; i++) {
            u[i] = work[USED - 1 - i];
        }
    }
    free(work);
    return check_and_free(u, USED, 8 * USED);
}

/* case scratch_in_kernel: correct warned */
/* One kernel writes a scratch array and reads it back, as a tridiagonal solver does. */
static bool scratch_in_kernel(void)
{
    double *u = filled(N, 1), *work = malloc(N * sizeof *work);
#pragma omp target map(tofrom : u[:N]) map(alloc : work[:N])
    {
        for (int i = 0; i < N; i++) {
            work[i] = u[i] + (i ? work[i - 1] : 0);
        }
        for (int i = N - 1; i >= 0; i--) {
            u[i] = work[i];
        }
    }
    free(work);
    return check_and_free(u, N, N * (N + 1) / 2);
}

/* case library_calls: correct */
/* Kernels call printf, malloc and libm, and use string literals and constant tables. */
static bool library_calls(void)
{
    double sum = 0;
    char label[8] = "cells";
#pragma omp target teams distribute parallel for reduction(+ : sum) map(to : label)
    for (int i = 0; i < 64; i++) {
        static const int factor[4] = {1, 2, 3, 4};
        double *pair = malloc(2 * sizeof *pair);
        pair[0] = sin(i);
        pair[1] = cos(i);
        sum += factor[i % 4] * exp(log(pow(pair[0], 2) + pow(pair[1], 2))) + ("ab"[i % 2] - 'a');
        if (i == 1) {
            printf("%s %s %d: %.3f\n", "kernel", label, i, pair[0]);
        }
        free(pair);
    }
    return fabs(sum - (160 + 32)) < 1e-9;
}

/* case synchronised: correct */
/* A kernel's threads share memory through atomics, a critical section and a barrier. */
static bool synchronised(void)
{
    int bins[4] = {0}, next = 0, largest = 0, *order = calloc(N, sizeof *order);
#pragma omp target map(tofrom : bins, next, largest) map(from : order[:N])
#pragma omp parallel num_threads(4)
    {
#pragma omp for
        for (int i = 0; i < N; i++) {
            int slot;
#pragma omp atomic capture
            slot = next++;
            order[slot] = i;
#pragma omp atomic
            bins[i % 4]++;
        }
#pragma omp for schedule(dynamic, 64)
        for (int i = 0; i < N; i++) {
#pragma omp critical
            if (order[i] > largest) {
                largest = order[i];
            }
        }
    }
    free(order);
    return bins[3] == N / 4 && next == N && largest == N - 1;
}

/* case array_clauses: correct */
/* Arrays are reduced, private and firstprivate, and a scalar is lastprivate. */
static bool array_clauses(void)
{
    double sums[4] = {1, 1, 1, 1}, weights[3] = {1, 2, 3}, work[3];
    int last = 0;
#pragma omp target map(tofrom : sums, last) firstprivate(weights)
#pragma omp teams distribute parallel for reduction(+ : sums[:4]) private(work) lastprivate(last)
    for (int i = 0; i < N; i++) {
        for (int k = 0; k < 3; k++) {
            work[k] = weights[k];
        }
        sums[i % 4] += work[0] + work[1] + work[2];
        last = i;
    }
#pragma omp target firstprivate(weights) map(tofrom : sums)
    {
        weights[last % 3] = 0;
        sums[0] += weights[0] + weights[1] + weights[2];
    }
    return total(sums, 4) == 4 + 6 * N + 4 && total(weights, 3) == 6 && last == N - 1;
}

/* case nested_regions: correct */
/* Inner clauses of any type copy nothing while an outer region holds the array. */
static bool nested_regions(void)
{
    double *u = filled(N, 1);
#pragma omp target data map(tofrom : u[:N])
    {
#pragma omp target data map(to : u[:N / 2])
        add(u, N, 1);
#pragma omp target map(from : u [N / 2:N / 2])
        u[N - 1] += 1;
#pragma omp target enter data map(alloc : u[:N])
    }
    add(u, N, 1);
#pragma omp target exit data map(from : u[:N])
    return check_and_free(u, N, 3 * N + 1);
}

/* case pointer_swap: correct */
/* Two planes swap between steps, and only the last one comes back. */
static bool pointer_swap(void)
{
    double *now = filled(N, 1), *next = filled(N, 0);
#pragma omp target enter data map(to : now[:N]) map(alloc : next[:N])
    for (int step = 0; step < 5; step++) {
#pragma omp target teams distribute parallel for
        for (int i = 0; i < N; i++) {
            next[i] = now[(i + 1) % N] + now[(i + N - 1) % N];
        }
        double *old = now;
        now = next;
        next = old;
    }
#pragma omp target exit data map(from : now[:N]) map(delete : next[:N])
    free(next);
    return check_and_free(now, N, 32 * N);
}

/* case halo_exchange: correct */
/* The host reads and writes only the edges of an array whose interior is newer on the device. */
static bool halo_exchange(void)
{
    double *u = filled(N + 2, 1), *next = filled(N + 2, 0);
#pragma omp target data map(tofrom : u[:N + 2]) map(alloc : next [1:N])
    for (int step = 0; step < 3; step++) {
#pragma omp target teams distribute parallel for map(alloc : next [1:N])
        for (int i = 1; i <= N; i++) {
            next[i] = u[i - 1] + u[i + 1];
        }
#pragma omp target teams distribute parallel for map(alloc : next [1:N])
        for (int i = 1; i <= N; i++) {
            u[i] = next[i];
        }
#pragma omp target update from(u [1:1])
#pragma omp target update from(u [N:1])
        u[0] = u[N];
        u[N + 1] = u[1];
#pragma omp target update to(u[:1])
#pragma omp target update to(u [N + 1:1])
    }
    free(next);
    return check_and_free(u, N + 2, 8 * (N + 2));
}

struct padded {
    char tag;
    double value;
    short owner;
};

/* case padding: correct */
/* Structs are set member by member in unwritten memory, and copied whole with their padding. */
static bool padding(void)
{
    struct padded *made = malloc(N * sizeof *made), *copies = malloc(N * sizeof *copies);
#pragma omp target data map(alloc : made[:N]) map(from : copies[:N])
    {
#pragma omp target teams distribute parallel for
        for (int i = 0; i < N; i++) {
            made[i].tag = 'p';
            made[i].value = i;
            made[i].owner = 2;
        }
#pragma omp target teams distribute parallel for
        for (int i = 0; i < N; i++) {
            copies[i] = made[N - 1 - i];
        }
    }
    const struct padded first = copies[0];
    free(made);
    free(copies);
    return first.tag == 'p' && first.value == N - 1 && first.owner == 2;
}

struct flags {
    unsigned active : 1, level : 5;
};

/* case bit_fields: correct */
/* Bit-fields are set in unwritten memory, for which the compiler reads the bits around them. */
static bool bit_fields(void)
{
    struct flags *flags = malloc(N * sizeof *flags);
#pragma omp target teams distribute parallel for map(from : flags[:N])
    for (int i = 0; i < N; i++) {
        flags[i].active = 1;
        flags[i].level = 3;
    }
    const bool right = flags[7].active && flags[N - 1].level == 3;
    free(flags);
    return right;
}

/* case byte_functions: correct */
/* memset, memcpy and memmove write mapped arrays of an odd size, on the host and in a kernel. */
static bool byte_functions(void)
{
    volatile size_t opaque = 1003;
    const size_t size = opaque;
    char *a = malloc(size), *b = malloc(size), *saved = malloc(size);
#pragma omp target data map(alloc : a[:size], b[:size])
    {
        memset(a, 1, size);
#pragma omp target update to(a[:size])
#pragma omp target
        {
            memset(b, 2, size);
            memcpy(b + 1, a, size / 2);
            memmove(b + 2, b, size - 2);
        }
#pragma omp target update from(b[:size])
        memcpy(saved, b, size);
    }
    const bool right = saved[2] == 2 && saved[3] == 1 && saved[size - 1] == 2;
    free(a);
    free(b);
    free(saved);
    return right;
}

/* case file_input: correct */
/* fread fills an array whose device copy is newer, and fwrite saves it after a download. */
static bool file_input(void)
{
    FILE *file = tmpfile();
    double *u = filled(N, 1), *saved = filled(N, 0);
    bool right = file != NULL;
#pragma omp target data map(to : u[:N])
    if (right) {
        add(u, N, 1);
#pragma omp target update from(u[:N])
        right &= fwrite(u, sizeof *u, N, file) == N;
        add(u, N, 50);
        rewind(file);
        right &= fread(u, sizeof *u, N, file) == N;
        right &= u[5] == 2;
#pragma omp target update to(u[:N])
        add(u, N, 1);
#pragma omp target update from(u[:N])
        memcpy(saved, u, N * sizeof *u);
        fclose(file);
    }
    free(u);
    return check_and_free(saved, N, 3 * N) && right;
}

static double sum_on_stack(int count, double value)
{
    double local[count], sum = 0;
    fill(local, count, value);
#pragma omp target teams distribute parallel for map(to : local) reduction(+ : sum)
    for (int i = 0; i < count; i++) {
        sum += local[i];
    }
    return sum;
}

static double square_on_stack(double value)
{
    double local[32], work[32];
#pragma omp target data map(alloc : work) map(from : local)
    {
#pragma omp target
        for (int i = 0; i < 32; i++) {
            work[i] = value;
        }
#pragma omp target
        for (int i = 0; i < 32; i++) {
            local[i] = work[i] * work[31 - i];
        }
    }
    return total(local, 32) / 32;
}

/* case stack_arrays: correct */
/* Functions map their own arrays, so that the same stack addresses are used again and again. */
static bool stack_arrays(void)
{
    bool right = true;
    for (int call = 1; call <= 40; call++) {
        right &= square_on_stack(call) == call * call;
        right &= sum_on_stack(7 * call, call) == 7 * call * call;
    }
    return right;
}

/* case reused_addresses: correct */
/* Arrays grow by realloc, and new ones take the addresses of those that were freed. */
static bool reused_addresses(void)
{
    double *u = NULL;
    bool right = true;
    for (int count = 100; count <= 1000; count += 100) {
        double *work = malloc(100 * sizeof *work);
        u = realloc(u, (size_t)count * sizeof *u);
        fill(u + count - 100, 100, 0);
#pragma omp target data map(tofrom : u[:count]) map(alloc : work[:100])
        {
#pragma omp target
            for (int i = 0; i < 100; i++) {
                work[i] = 1;
            }
#pragma omp target
            for (int i = 0; i < count; i++) {
                u[i] += work[i % 100];
            }
        }
        free(work);
        right &= check_and_free(calloc(100, sizeof(double)), 100, 0);
    }
    return check_and_free(u, 1000, 5500) && right;
}

/* case depend_chain: correct */
/* Host tasks, copies and kernels on four chunks are ordered by depend clauses alone. */
static bool depend_chain(void)
{
    enum {
        CHUNKS = 4,
        CHUNK = N / CHUNKS
    };
    double *u = filled(N, 0), sums[CHUNKS] = {0};
#pragma omp parallel num_threads(3)
#pragma omp single
    for (int c = 0; c < CHUNKS; c++) {
        double *part = u + c * CHUNK;
#pragma omp task depend(out : part[0])
        fill(part, CHUNK, c);
#pragma omp target enter data map(to : part[:CHUNK]) nowait depend(inout : part[0])
        for (int step = 0; step < 2; step++) {
#pragma omp target teams distribute parallel for nowait depend(inout : part[0])
            for (int i = 0; i < CHUNK; i++) {
                part[i] += 1;
            }
        }
#pragma omp target exit data map(from : part[:CHUNK]) nowait depend(inout : part[0])
#pragma omp task depend(in : part[0])
        sums[c] = total(part, CHUNK);
    }
    free(u);
    return total(sums, CHUNKS) == (2 + 3 + 4 + 5) * CHUNK;
}

static void start_adding(double *u, int count)
{
#pragma omp target teams distribute parallel for map(tofrom : u[:count]) nowait depend(out : u[0])
    for (int i = 0; i < count; i++) {
        u[i] += 1;
    }
}

/* case ways_to_wait: correct */
/* Each construct that waits for a kernel with nowait lets the host read its results. */
static bool ways_to_wait(void)
{
    double *u = filled(N, 0);
    int wrong = 0;
    start_adding(u, N);
#pragma omp taskwait
    wrong += u[1] != 1;
#pragma omp taskgroup
    {
#pragma omp task
        start_adding(u, N);
    }
    wrong += u[1] != 2;
    start_adding(u, N);
#pragma omp taskwait depend(in : u[0])
    wrong += u[1] != 3;
    start_adding(u, N);
#pragma omp task if (0) depend(in : u[0]) shared(wrong)
    wrong += u[1] != 4;
#pragma omp parallel num_threads(3) reduction(+ : wrong)
    {
#pragma omp master
        start_adding(u, N);
#pragma omp barrier
        wrong += u[1] != 5;
#pragma omp barrier
#pragma omp single
        start_adding(u, N);
        wrong += u[1] != 6;
#pragma omp barrier
#pragma omp single nowait
        start_adding(u, N);
    }
    return check_and_free(u, N, 7 * N) && !wrong;
}

/* case overlap: correct */
/* While a kernel is pending, the host reads its input and computes the other half of its output. */
static bool overlap(void)
{
    enum {
        HALF = 1001
    };
    double *x = filled(HALF, 2), *y = filled(2 * HALF, 0);
#pragma omp target teams distribute parallel for map(to : x[:HALF]) map(from : y[:HALF]) nowait
    for (int i = 0; i < HALF; i++) {
        y[i] = x[i];
    }
    for (int i = 0; i < HALF; i++) {
        y[HALF + i] = x[i];
    }
#pragma omp taskwait
    free(x);
    return check_and_free(y, 2 * HALF, 4 * HALF);
}

/* case unordered_kernels: correct */
/* Two kernels with nowait read one array, and write alternate elements of another. */
static bool unordered_kernels(void)
{
    double *x = filled(N, 2), *y = filled(N, 0);
#pragma omp target data map(to : x[:N]) map(from : y[:N])
    {
        for (int colour = 0; colour < 2; colour++) {
#pragma omp target teams distribute parallel for nowait
            for (int i = colour; i < N; i += 2) {
                y[i] = x[i] + x[N - 1 - i];
            }
        }
#pragma omp taskwait
    }
    free(x);
    return check_and_free(y, N, 4 * N);
}

int main(int argc, char **argv)
{
    static const struct correct cases[] = {
        CASE(carried_pointers),  CASE(deep_copy),      CASE(device_table),  CASE(scratch),
        CASE(scratch_in_kernel), CASE(library_calls),  CASE(synchronised),  CASE(array_clauses),
        CASE(nested_regions),    CASE(pointer_swap),   CASE(halo_exchange), CASE(padding),
        CASE(bit_fields),        CASE(byte_functions), CASE(file_input),    CASE(stack_arrays),
        CASE(reused_addresses),  CASE(depend_chain),   CASE(ways_to_wait),  CASE(overlap),
        CASE(unordered_kernels),
    };
    return run_correct(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
