/* linked FILE: a program that links devmem, and traces a part of its run. See waste.c. */
#include <devmem.h>
#include <devmem/trace.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    COUNT = 64
};

static void must(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(1);
    }
}

static int look_up(const int *table, int index)
{
    int result = 0;
    /* expect: twice 2 */
#pragma omp target map(to : table [0:COUNT]) map(from : result)
    result = table[index];
    return result;
}

int main(int argc, char **argv)
{
    static const int table[COUNT] = {1, 2, 3, 4, 5};
    static int early[COUNT];
    devmem_buffer *buffer = NULL;
    must(devmem_buffer_create(COUNT, 1, 0, &buffer));
    must(devmem_buffer_set_name(buffer, "<b>flags"));
    int sum = look_up(table, 0);

    /* One region begins before the trace, and the other ends after it. */
#pragma omp target data map(to : early)
    {
        must(devmem_trace_start(argc == 2 ? argv[1] : NULL));
        /* expect: unread 1 */
        must(devmem_enter(buffer, 0, DEVMEM_TO));
        must(devmem_exit(buffer, 0, DEVMEM_DELETE));
    }
#pragma omp target data map(to : early)
    {
        for (int step = 1; step < 4; step++) {
            sum += look_up(table, step);
        }
        devmem_trace_stop();
    }
    printf("%d\n", sum + early[0] + look_up(table, 4));
    must(devmem_buffer_destroy(buffer));
    return 0;
}
