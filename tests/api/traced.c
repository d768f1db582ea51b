/* Programs with known waste, for traces.sh. The argument chooses one. */
#include <devmem/map.h>
#include <devmem/queue.h>
#include <devmem/trace.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIZE = 1 << 20
};

static void must(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(1);
    }
}

static devmem_buffer *enter(const char *name)
{
    devmem_buffer *buffer = NULL;
    must(devmem_buffer_create(SIZE, 1, 0, &buffer));
    must(devmem_buffer_set_name(buffer, name));
    must(devmem_enter(buffer, 0, DEVMEM_TO));
    return buffer;
}

static void increment(unsigned char *bytes)
{
#pragma omp target map(tofrom : bytes [0:SIZE])
    for (int index = 0; index < SIZE; index++) {
        bytes[index]++;
    }
}

static void waste(void)
{
    devmem_buffer *unused = enter("scratch");
    must(devmem_buffer_destroy(unused));
    devmem_buffer *table = enter("coefficients");
    devmem_buffer *field = enter("field");
    for (int step = 0; step < 4; step++) {
        increment(devmem_buffer_data(field));
        must(devmem_exit(field, 0, DEVMEM_FROM));
        must(devmem_update(table, 0, DEVMEM_TO));
        must(devmem_enter(field, 0, DEVMEM_TO));
    }
    increment(devmem_buffer_data(field));
    for (size_t row = 0; row < 100; row++) {
        must(devmem_update_range(field, 0, DEVMEM_FROM, row * 64, 64));
    }
    must(devmem_buffer_destroy(field));
    must(devmem_buffer_destroy(table));
}

static void thrift(void)
{
    devmem_queue *queue = NULL;
    devmem_buffer *field = enter("<script>\"\\\n\xff");
    unsigned char *bytes = devmem_buffer_data(field);
    must(devmem_queue_create(0, &queue));
    for (int step = 0; step < 4; step++) {
        increment(bytes);
        must(devmem_queue_update(queue, field, DEVMEM_FROM));
        must(devmem_queue_wait(queue));
        bytes[SIZE - 1]++;
        must(devmem_update(field, 0, DEVMEM_TO));
    }
    increment(bytes);
    must(devmem_queue_destroy(queue));
    must(devmem_buffer_destroy(field));
}

/* The round trips of the bare program, with devmem_map in place of its clause. */
static void by_address(unsigned char *bytes)
{
    for (int step = 0; step < 3; step++) {
        must(devmem_map(bytes, SIZE, 0, DEVMEM_TO));
        increment(bytes);
        must(devmem_unmap(bytes, SIZE, 0, DEVMEM_FROM));
    }
}

static void borrowed(unsigned char *bytes)
{
    must(devmem_map(bytes, SIZE, 0, DEVMEM_ALLOC));
    for (size_t part = 0; part < 4; part++) {
        devmem_buffer *handle = NULL;
        must(devmem_buffer_borrow(bytes + part * (SIZE / 4), SIZE / 4, 1, 0, 0, &handle));
        must(devmem_update(handle, 0, DEVMEM_TO));
        must(devmem_buffer_destroy(handle));
    }
    increment(bytes);
    must(devmem_unmap(bytes, SIZE, 0, DEVMEM_FROM));
}

static void crash(const char *path)
{
    must(devmem_trace_start(path));
    if (devmem_trace_start(path) != DEVMEM_ERR_BUSY) {
        exit(1);
    }
#pragma omp parallel for num_threads(4)
    for (int index = 0; index < 16; index++) {
        must(devmem_buffer_destroy(enter("shared")));
    }
    if (fork() == 0) {
        _exit(devmem_trace_is_active() || devmem_trace_start(path) != DEVMEM_ERR_BUSY);
    }
    int status = 1;
    wait(&status);
    if (status == 0) {
        raise(SIGKILL);
    }
}

int main(int argc, char **argv)
{
    static unsigned char bare[SIZE];
    if (argc == 3) {
        crash(argv[2]);
    } else if (argc == 2 && strcmp(argv[1], "waste") == 0) {
        waste();
    } else if (argc == 2 && strcmp(argv[1], "thrift") == 0) {
        thrift();
    } else if (argc == 2 && strcmp(argv[1], "by_address") == 0) {
        by_address(bare);
    } else if (argc == 2 && strcmp(argv[1], "borrowed") == 0) {
        borrowed(bare);
    } else {
        for (int step = 0; step < 3; step++) {
            increment(bare);
        }
    }
    return 0;
}
