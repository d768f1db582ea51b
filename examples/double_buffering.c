/* Stream chunks through a device, uploading the next one while a kernel works on this one. */
#include <devmem.h>
#include <devmem/queue.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEVICE = 0,
    CHUNKS = 16,
    CHUNK_VALUES = 1 << 20
};

struct slot {
    devmem_buffer *buffer;
    devmem_event *uploaded;
};

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Stands for reading a file: the stream is the numbers 0, 1, 2 and so on. */
static void read_chunk(uint32_t *values, uint32_t chunk)
{
    for (uint32_t index = 0; index < CHUNK_VALUES; index++) {
        values[index] = chunk * CHUNK_VALUES + index;
    }
}

static void start_upload(devmem_queue *queue, struct slot *slot, uint32_t chunk)
{
    read_chunk(devmem_buffer_data(slot->buffer), chunk);
    check(devmem_queue_update(queue, slot->buffer, DEVMEM_TO));
    check(devmem_queue_record(queue, &slot->uploaded));
}

/* Kernels are not ordered with queues, so wait: for this slot's upload, and not the other's. */
static uint64_t sum_on_device(struct slot *slot)
{
    check(devmem_event_wait(slot->uploaded));
    check(devmem_event_destroy(slot->uploaded));

    const uint32_t *values = devmem_buffer_data(slot->buffer);
    uint64_t sum = 0;
#pragma omp target teams distribute parallel for simd device(DEVICE) reduction(+ : sum)
    for (int index = 0; index < CHUNK_VALUES; index++) {
        sum += values[index];
    }
    return sum;
}

static uint64_t expected_sum(uint64_t chunk)
{
    const uint64_t count = CHUNK_VALUES;
    return chunk * count * count + count * (count - 1) / 2;
}

int main(void)
{
    devmem_queue *queue = NULL;
    check(devmem_queue_create(DEVICE, &queue));

    /* A GPU reads pinned memory directly. Where it cannot be pinned, the program still works. */
    struct slot slots[2] = {{0}};
    for (int index = 0; index < 2; index++) {
        check(devmem_buffer_create(CHUNK_VALUES, sizeof(uint32_t),
                                   DEVMEM_PINNED | DEVMEM_UNINITIALIZED, &slots[index].buffer));
        check(devmem_enter(slots[index].buffer, DEVICE, DEVMEM_ALLOC));
    }

    int right = 0;
    start_upload(queue, &slots[0], 0);
    for (uint32_t chunk = 0; chunk < CHUNKS; chunk++) {
        /* The other slot is free: its kernel returned in the last round. */
        if (chunk + 1 < CHUNKS) {
            start_upload(queue, &slots[(chunk + 1) % 2], chunk + 1);
        }
        right += sum_on_device(&slots[chunk % 2]) == expected_sum(chunk);
    }
    printf("%d of %d sums are right on %s, from %s memory\n", right, CHUNKS,
           devmem_device_name(DEVICE),
           devmem_buffer_is_pinned(slots[0].buffer) ? "pinned" : "pageable");

    check(devmem_queue_destroy(queue));
    check(devmem_buffer_destroy(slots[0].buffer));
    check(devmem_buffer_destroy(slots[1].buffer));
    return right == CHUNKS ? EXIT_SUCCESS : EXIT_FAILURE;
}
