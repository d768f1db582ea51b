/* Large counts, forks, rare idioms, and calls that a GPU's plugin refuses. */
#include "../cases.h"

#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN: the code is written as applications write it */

/* case many_rows: correct */
/* One kernel touches more mappings than the system allows a process separate ranges. */
static bool many_rows(void)
{
    const int count = getenv("DEVMEM_TEST_LONG") ? 400000 : 40000;
    double **rows = malloc((size_t)count * sizeof *rows);
    double **on_device = malloc((size_t)count * sizeof *rows);
    for (int i = 0; i < count; i++) {
        double *row = rows[i] = filled(2, 1);
#pragma omp target enter data map(to : row[:2])
#pragma omp target data use_device_ptr(row)
        on_device[i] = row;
    }
#pragma omp target teams distribute parallel for map(to : on_device[:count])
    for (int i = 0; i < count; i++) {
        on_device[i][0] += 1;
    }
    bool right = true;
    for (int i = 0; i < count; i++) {
        double *row = rows[i];
#pragma omp target exit data map(from : row[:2])
        right &= check_and_free(row, 2, 3);
    }
    free(rows);
    free(on_device);
    return right;
}

static void add_one(double *values)
{
#pragma omp target
    values[0] += 1;
}

/* case forked: correct */
/* A child has its own copy of the device, and wait() sees no process but the program's own. */
static bool forked(void)
{
    double *values = filled(100, 0);
#pragma omp target enter data map(to : values[:100])
    add_one(values);
    if (fork() == 0) {
        add_one(values);
#pragma omp target update from(values[:100])
        exit(values[0] != 2);
    }
    int status = 1;
    const bool has_one_child = wait(&status) > 0 && wait(NULL) < 0;
#pragma omp target exit data map(from : values[:100])
    return check_and_free(values, 100, 1) && has_one_child && status == 0;
}

/* case closed_descriptors: correct */
/* The program closes descriptors that it does not know, as a daemon does. */
static bool closed_descriptors(void)
{
    double *values = filled(100, 0);
#pragma omp target data map(values[:100])
    {
        add_one(values);
        for (int descriptor = 3; descriptor < 1024; descriptor++) {
            close(descriptor);
        }
        add_one(values);
    }
    return check_and_free(values, 100, 2);
}

/* case exit_in_region: correct */
/* An exit inside a data region ends the mapping, and so copies back. */
static bool exit_in_region(void)
{
    double *values = filled(100, 0);
#pragma omp target data map(to : values[:100])
    {
        add_one(values);
#pragma omp target exit data map(from : values[:100])
    }
    return check_and_free(values, 100, 1);
}

/* case shared_counter: correct */
/* Two kernels that are not ordered count in one variable, atomically. */
static bool shared_counter(void)
{
    int count = 0;
#pragma omp target data map(count)
    {
        for (int kernel = 0; kernel < 2; kernel++) {
#pragma omp target map(count) nowait
#pragma omp atomic
            count++;
        }
#pragma omp taskwait
    }
    return count == 2;
}

/* case redirected: correct */
/* What a kernel prints follows the program's standard output to a file. */
static bool redirected(void)
{
    char line[16] = "";
    const int original = dup(STDOUT_FILENO);
    FILE *file = tmpfile();
    dup2(fileno(file), STDOUT_FILENO);
    printf("host ");
#pragma omp target
    printf("kernel\n");
    fflush(stdout);
    dup2(original, STDOUT_FILENO);
    rewind(file);
    return fgets(line, sizeof line, file) && strcmp(line, "host kernel\n") == 0;
}

/* case refused: correct unchecked */
/* An empty allocation, a copy past an allocation's end, and a host address given as the device's.
 */
static bool refused(void)
{
    const int host = omp_get_initial_device();
    char bytes[2048] = "", other[8] = "";
    void *memory = omp_target_alloc(1024, 0);
    const bool right = omp_target_alloc(0, 0) == NULL &&
                       omp_target_memcpy(memory, bytes, 1024, 0, 0, 0, host) == 0 &&
                       omp_target_memcpy(memory, bytes, 1024, 1, 0, 0, host) != 0 &&
                       omp_target_memcpy(bytes, memory, 2048, 0, 0, host, 0) != 0 &&
                       omp_target_memcpy(other, bytes, sizeof other, 0, 0, 0, host) != 0;
    omp_target_free(memory, 0);
    return right;
}

int main(int argc, char **argv)
{
    static const struct correct cases[] = {
        CASE(many_rows),      CASE(forked),         CASE(closed_descriptors),
        CASE(exit_in_region), CASE(shared_counter), CASE(redirected),
        CASE(refused),
    };
    return run_correct(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
