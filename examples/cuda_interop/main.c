/* Run a CUDA kernel on a devmem buffer, between an upload and a download on one queue. cuBLAS works
 * the same way: give it the stream with cublasSetStream. */
#include "square.h"

#include <devmem.h>
#include <devmem/queue.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    DEVICE = 0,
    COUNT = 1 << 22,
    EXIT_SKIPPED = 77
};

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    void *context = NULL;
    check(devmem_device_cuda_context(DEVICE, &context));
    if (!square_suits_driver()) {
        fputs("cuda_interop: this build's CUDA runtime needs a newer driver\n", stderr);
        return EXIT_SKIPPED;
    }

    devmem_buffer *buffer = NULL;
    check(devmem_buffer_create(COUNT, sizeof(unsigned), DEVMEM_PINNED, &buffer));
    unsigned *values = devmem_buffer_data(buffer);
    for (unsigned index = 0; index < COUNT; index++) {
        values[index] = index;
    }

    /* An enter maps at once, so the address is known while the upload is still pending. */
    devmem_queue *queue = NULL;
    void *address = NULL;
    check(devmem_queue_create(DEVICE, &queue));
    check(devmem_queue_enter(queue, buffer, DEVMEM_TO));
    check(devmem_device_pointer(buffer, DEVICE, 0, &address));

    /* Asking for the stream is what places the kernel after the upload, so ask for each launch. */
    void *stream = NULL;
    check(devmem_queue_cuda_stream(queue, &stream));
    const char *error = square_launch(context, stream, address, COUNT);
    if (error) {
        fprintf(stderr, "cuda_interop: %s\n", error);
        return EXIT_FAILURE;
    }

    check(devmem_queue_exit(queue, buffer, DEVMEM_FROM));
    check(devmem_queue_wait(queue));

    int right = 0;
    for (unsigned index = 0; index < COUNT; index++) {
        right += values[index] == index * index;
    }
    printf("%d of %d squares are right on %s\n", right, COUNT, devmem_device_name(DEVICE));
    check(devmem_queue_destroy(queue));
    check(devmem_buffer_destroy(buffer));
    return right == COUNT ? EXIT_SUCCESS : EXIT_FAILURE;
}
