/* Tracked buffers, and DLPack. */
#include "scenarios.h"

#include <devmem/dlpack.h>

static void rewrite(devmem_buffer *buffer, int place, size_t offset, size_t bytes, unsigned seed)
{
    devmem_access *access = NULL;
    void *address = NULL;
    MAKE(access, devmem_access_begin(buffer, place, DEVMEM_READ_WRITE, offset, bytes, &access));
    ASK((address = devmem_access_address(access)));
    scribble_at(address, place, bytes, seed);
    TRY(devmem_access_end(access));
}

void accesses(void)
{
    devmem_buffer *a = NULL;
    devmem_buffer *b = NULL;
    devmem_access *open[3] = {0};
    size_t stale = 0;
    make_patterned(&a, SIZE, DEVMEM_TRACKED, 1);
    make_patterned(&b, SIZE, DEVMEM_TRACKED, 2);
    ASK(devmem_buffer_is_tracked(a));
    rewrite(a, 0, KIB, 5 * KIB, 3);
    rewrite(a, 1, 2 * KIB, KIB, 4);
    rewrite(a, HOST, 4 * KIB, KIB, 5);
    TRY(devmem_stale_bytes(a, HOST, 0, SIZE, &stale));
    child_require(stale == 4 * KIB);
    const devmem_access_request requests[] = {{b, 0, DEVMEM_READ_WRITE, KIB, KIB},
                                              {a, 0, DEVMEM_READ, 0, SIZE},
                                              {b, 1, DEVMEM_READ_WRITE, 3 * KIB, KIB}};
    ATTEMPT(NULL, HOST, devmem_access_begin_all(requests, 3, open))
    {
        child_require(!open[0] && !open[1] && !open[2]);
    }
    TRY(devmem_access_end_all(open, 3));
    WRITE(b, 1, devmem_copy(b, 1, 5 * KIB, a, 0, KIB, 2 * KIB));
    WRITE(a, 1, devmem_fill(a, 1, 6 * KIB, KIB, "abc", 4));
    TRY(devmem_evict(a, 1));
    TRY(devmem_buffer_resize(b, 2 * SIZE));
    DESTROY(a);
    DESTROY(b);
}

/* A failure must not make stale bytes current, though a write access fetches none. */
static devmem_status overwrite_both(devmem_buffer *a, devmem_buffer *b)
{
    const devmem_access_request requests[] = {{a, 1, DEVMEM_WRITE, KIB, KIB},
                                              {b, 1, DEVMEM_WRITE, KIB, KIB}};
    devmem_access *open[2];
    const devmem_status status = devmem_access_begin_all(requests, 2, open);
    injection_disarm();
    for (size_t index = 0; index < 2 && status == DEVMEM_OK; index++) {
        scribble_at(devmem_access_address(open[index]), 1, KIB, 9);
        child_require(!devmem_access_end(open[index]));
    }
    return status;
}

void eviction(void)
{
    devmem_buffer *a = NULL;
    devmem_buffer *b = NULL;
    devmem_buffer *plain = NULL;
    make_patterned(&a, SIZE, DEVMEM_TRACKED, 1);
    make_patterned(&b, SIZE, DEVMEM_TRACKED, 2);
    make_patterned(&plain, SIZE, 0, 3);
    TRY(devmem_pool_set_limit(0, SIZE + SIZE / 2));
    rewrite(a, 0, KIB, 2 * KIB, 4);
    rewrite(a, 0, 5 * KIB, KIB, 5);
    rewrite(b, 0, 0, SIZE, 6);
    child_require(!devmem_is_mapped(a, 0));
    TRY(overwrite_both(a, b));
    TRY(devmem_enter(plain, 0, DEVMEM_TO));
    child_require(!devmem_is_mapped(b, 0));
    DESTROY(a);
    DESTROY(b);
    DESTROY(plain);
}

void queued_tracked(void)
{
    devmem_buffer *a = NULL;
    devmem_buffer *b = NULL;
    devmem_queue *queue = NULL;
    make_patterned(&a, SIZE, DEVMEM_TRACKED, 1);
    make_patterned(&b, SIZE, DEVMEM_TRACKED, 2);
    child_require(!devmem_queue_create(0, &queue));
    rewrite(a, 1, 2 * KIB, KIB, 3);
    TRY(then_wait(queue, devmem_queue_prefetch(queue, a, 0, KIB, 4 * KIB)));
    WRITE(b, 0, then_wait(queue, devmem_queue_copy(queue, b, 0, KIB, a, 0, 4 * KIB, 2 * KIB)));
    TRY(then_wait(queue, devmem_queue_prefetch(queue, b, HOST, 0, SIZE)));
    DESTROY(a);
    DESTROY(b);
    TRY(devmem_queue_destroy(queue));
}

/* Destroying an import runs the export's deleter. */
static void share(devmem_buffer *buffer, int place)
{
    enum {
        UNSIGNED = 1
    };
    const int64_t shape[] = {4, KIB};
    struct DLManagedTensorVersioned *tensor = NULL;
    struct DLManagedTensor *legacy = NULL;
    devmem_buffer *imported = NULL;
    TRY(devmem_dlpack_device(buffer, place, NULL, NULL));
    MAKE(tensor, devmem_dlpack_export(buffer, place, DEVMEM_READ_WRITE, UNSIGNED, 8, 2, shape, NULL,
                                      &tensor));
    MAKE(imported, devmem_dlpack_import(tensor, 0, &imported));
    scribble(imported, place, 2);
    DESTROY(imported);
    MAKE(legacy, devmem_dlpack_export_legacy(buffer, place, DEVMEM_READ, UNSIGNED, 8, 2, shape,
                                             NULL, &legacy));
    MAKE(imported,
         devmem_dlpack_import_legacy(legacy, place == HOST ? DEVMEM_TRACKED : 0, &imported));
    DESTROY(imported);
}

void tensors(void)
{
    devmem_buffer *plain = NULL;
    devmem_buffer *tracked = NULL;
    make_patterned(&plain, SIZE, 0, 1);
    make_patterned(&tracked, SIZE, DEVMEM_TRACKED, 1);
    child_require(!devmem_enter(plain, 0, DEVMEM_TO));
    share(plain, 0);
    WRITE(plain, HOST, devmem_exit(plain, 0, DEVMEM_FROM));
    share(tracked, 1);
    share(tracked, HOST);
    TRY(devmem_evict(tracked, 1));
    DESTROY(plain);
    DESTROY(tracked);
}
