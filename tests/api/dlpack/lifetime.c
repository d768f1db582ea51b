/* What an export keeps in place, and its deleter in threads, children and exit handlers. */
#include "child.h"
#include "stall.h"
#include "tensors.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIZE = 4096
};

static void an_exported_mapping_stays(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, false}, SIZE, 1);
    const void *host = devmem_buffer_data(buffer);
    devmem_queue *queue = NULL;
    assert_ok(devmem_queue_create(0, &queue));
    DLManagedTensorVersioned *first = exported(buffer, 0, DEVMEM_READ);
    DLManagedTensorVersioned *second = exported(buffer, 0, DEVMEM_READ_WRITE);
    DLManagedTensorVersioned *on_host = exported(buffer, HOST, DEVMEM_READ);
    assert_refused(devmem_exit(buffer, 0, DEVMEM_FROM), BUSY, "2 exported tensor(s)");
    assert_refused(devmem_buffer_resize(buffer, 1), BUSY, "export");
    delete_tensor(first);
    assert_refused(devmem_queue_exit(queue, buffer, DEVMEM_DELETE), BUSY, "1 exported tensor(s)");
    assert_ok(devmem_update(buffer, 0, DEVMEM_FROM));
    assert_pattern(host, 0, SIZE, 1);
    if (devmem_device_count() > 1) {
        assert_ok(devmem_enter(buffer, 1, DEVMEM_TO));
        assert_ok(devmem_exit(buffer, 1, DEVMEM_RELEASE));
    }
    delete_tensor(second);
    assert_ok(devmem_exit(buffer, 0, DEVMEM_RELEASE));
    delete_tensor(on_host);

    assert_ok(devmem_enter(buffer, 0, DEVMEM_TO));
    first = exported(buffer, 0, DEVMEM_READ);
    assert_ok(devmem_buffer_destroy(buffer));
    assert_device_pattern(host, 0, 0, SIZE, 1);
    delete_tensor(first);
    assert_false(devmem_is_present(host, 0));
    assert_ok(devmem_queue_destroy(queue));
}

static void pending_work_comes_first(void **state)
{
    (void)state;
    devmem_queue *queue = NULL;
    assert_ok(devmem_queue_create(0, &queue));
    for (unsigned flags = 0; flags <= DEVMEM_TRACKED; flags += DEVMEM_TRACKED) {
        devmem_buffer *source = buffer_at((struct site){0, true}, SIZE, 1);
        devmem_buffer *buffer = NULL;
        assert_ok(devmem_buffer_create(SIZE, 1, flags, &buffer));
        stall(queue);
        assert_ok(devmem_queue_copy(queue, buffer, HOST, 0, source, 0, 0, SIZE));
        resume_soon();
        DLManagedTensorVersioned *tensor = exported(buffer, HOST, DEVMEM_READ);
        assert_pattern(tensor->dl_tensor.data, 0, SIZE, 1);
        delete_tensor(tensor);
        assert_ok(devmem_buffer_destroy(buffer));
        assert_ok(devmem_buffer_destroy(source));
    }
    assert_ok(devmem_queue_destroy(queue));
}

/* The queue's thread ends an import, while this one waits for it with the exporter locked. */
static void end_an_import_on_a_queue(unsigned flags)
{
    devmem_queue *queue = NULL;
    devmem_buffer *back = NULL;
    devmem_buffer *buffer = NULL;
    devmem_buffer *copy = patterned_buffer(SIZE, 2);
    unsigned char byte = 0;
    assert_ok(devmem_buffer_create(SIZE, 1, flags, &buffer));
    fill_pattern(devmem_buffer_data(buffer), SIZE, 1);
    assert_ok(flags ? DEVMEM_OK : devmem_enter(buffer, 0, DEVMEM_TO));
    assert_ok(devmem_queue_create(0, &queue));
    assert_ok(devmem_dlpack_import(exported(buffer, 0, DEVMEM_READ), 0, &back));
    stall(queue);
    assert_ok(devmem_queue_copy(queue, copy, HOST, 0, back, 0, 0, SIZE));
    assert_ok(devmem_buffer_destroy(back));
    assert_ok(devmem_queue_copy(queue, copy, HOST, 0, buffer, 0, 0, 1));
    resume_soon();
    assert_ok(devmem_read(buffer, 0, 0, 1, &byte));
    assert_ok(devmem_queue_destroy(queue));
    assert_pattern(devmem_buffer_data(copy), 0, SIZE, 1);
    assert_ok(devmem_buffer_resize(buffer, 1));
    assert_ok(devmem_buffer_destroy(buffer));
    assert_ok(devmem_buffer_destroy(copy));
}

static void a_deleter_may_run_on_a_queues_thread(void **state)
{
    (void)state;
    need_own_memory();
    alarm(120);
    end_an_import_on_a_queue(0);
    end_an_import_on_a_queue(DEVMEM_TRACKED);
    alarm(0);
}

static size_t stale_at(devmem_buffer *buffer, int place)
{
    size_t stale = 0;
    assert_ok(devmem_stale_bytes(buffer, place, 0, SIZE, &stale));
    return stale;
}

static void a_tracked_export_is_an_access(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = NULL;
    DLManagedTensorVersioned *tensor = NULL;
    assert_ok(devmem_buffer_create(SIZE, 1, DEVMEM_TRACKED, &buffer));
    void *host = devmem_buffer_data(buffer);
    fill_pattern(host, SIZE, 1);

    /* A writer that skips bytes must not lose them. */
    assert_ok(
        devmem_dlpack_export(buffer, 0, DEVMEM_WRITE, kDLUInt, 8, 1, AXES(2), AXES(99), &tensor));
    assert_device_pattern(host, 0, 0, 100, 1);
    assert_int_equal(stale_at(buffer, HOST), 100);
    delete_tensor(tensor);

    tensor = exported(buffer, 0, DEVMEM_READ_WRITE);
    assert_ptr_equal(tensor->dl_tensor.data, runtime_address(host, 0));
    assert_device_pattern(host, 0, 0, SIZE, 1);
    poke_pattern(host, 0, 0, SIZE, 2);
    DLManagedTensorVersioned *reader = NULL;
    assert_refused(export_bytes(buffer, HOST, DEVMEM_READ, 1, &reader), BUSY, "open for writing");
    assert_refused(devmem_evict(buffer, 0), BUSY, "open access");
    delete_tensor(tensor);

    reader = exported(buffer, HOST, DEVMEM_READ);
    assert_pattern(reader->dl_tensor.data, 0, SIZE, 2);
    assert_int_equal(stale_at(buffer, 0), 0);
    assert_refused(devmem_fill(buffer, 0, 0, 1, "", 1), BUSY, "open for reading");
    assert_ok(devmem_evict(buffer, 0));
    assert_ok(devmem_buffer_destroy(buffer));
    delete_tensor(reader);
}

static void *allocate_a_lot(void *status)
{
    devmem_buffer *buffer = NULL;
    *(devmem_status *)status = devmem_buffer_create_on(0, 6 * MIB, 1, 0, &buffer);
    devmem_buffer_destroy(buffer);
    return NULL;
}

static devmem_status allocate_in_a_thread(void)
{
    pthread_t thread;
    devmem_status status = DEVMEM_OK;
    require(pthread_create(&thread, NULL, allocate_a_lot, &status) == 0);
    pthread_join(thread, NULL);
    return status;
}

static void a_full_device_does_not_evict_an_export(void **state)
{
    (void)state;
    need_own_memory();
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_pool_set_limit(0, 8 * MIB));
    assert_ok(devmem_buffer_create(6 * MIB, 1, DEVMEM_TRACKED, &buffer));
    DLManagedTensorVersioned *tensor = exported(buffer, 0, DEVMEM_READ);
    assert_status(allocate_in_a_thread(), DEVMEM_ERR_DEVICE_MEMORY);
    delete_tensor(tensor);
    assert_ok(allocate_in_a_thread());
    assert_ok(devmem_buffer_destroy(buffer));
}

static atomic_int dangling, finished;

static void *export_repeatedly(void *buffer)
{
    for (int round = 0; round < 2000; round++) {
        DLManagedTensorVersioned *tensor = NULL;
        if (export_bytes(buffer, 0, DEVMEM_READ, SIZE, &tensor) == DEVMEM_OK) {
            void *address = NULL;
            devmem_buffer_address(buffer, 0, &address);
            dangling += address != tensor->dl_tensor.data;
            delete_tensor(tensor);
        }
    }
    finished++;
    return NULL;
}

static void exports_race_with_exits(void **state)
{
    (void)state;
    devmem_buffer *buffer = buffer_at((struct site){0, false}, SIZE, 1);
    pthread_t threads[2];
    for (size_t index = 0; index < COUNT_OF(threads); index++) {
        require(pthread_create(&threads[index], NULL, export_repeatedly, buffer) == 0);
    }
    while (finished < (int)COUNT_OF(threads)) {
        if (devmem_exit(buffer, 0, DEVMEM_RELEASE) == DEVMEM_OK) {
            assert_ok(devmem_enter(buffer, 0, DEVMEM_ALLOC));
        }
    }
    for (size_t index = 0; index < COUNT_OF(threads); index++) {
        pthread_join(threads[index], NULL);
    }
    assert_int_equal(dangling, 0);
    assert_ok(devmem_exit(buffer, 0, DEVMEM_RELEASE));
    assert_ok(devmem_buffer_destroy(buffer));
}

enum {
    KINDS = 2 /* mapped, and tracked */
};
static DLManagedTensorVersioned *left_over[KINDS];

static void say_released(void *data, void *context)
{
    (void)data, (void)context;
    fputs("released\n", stderr);
}

static void delete_left_over(void)
{
    for (size_t index = 0; index < KINDS; index++) {
        delete_tensor(left_over[index]);
    }
}

void delete_in_child_and_at_exit(void)
{
    static char bytes[2][SIZE];
    atexit(delete_left_over); /* so it runs after the devices are shut down */
    for (size_t index = 0; index < KINDS; index++) {
        devmem_buffer *buffer = NULL;
        child_require(
            !devmem_buffer_wrap(bytes[index], SIZE, 1, index ? DEVMEM_TRACKED : 0, &buffer));
        child_require(!devmem_buffer_set_release(buffer, say_released, NULL));
        child_require(index || !devmem_enter(buffer, 0, DEVMEM_TO));
        child_require(!export_bytes(buffer, 0, DEVMEM_READ_WRITE, SIZE, &left_over[index]));
        child_require(!devmem_buffer_destroy(buffer));
    }
    fputs("destroyed\n", stderr);
    const pid_t child = fork();
    if (child == 0) {
        delete_left_over();
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    child_require(waitpid(child, &status, 0) == child && status == 0);
}

static void a_deleter_works_after_a_fork_and_at_exit(void **state)
{
    (void)state;
    assert_contains(run_child(delete_in_child_and_at_exit, NULL),
                    "destroyed\nreleased\nreleased\nreleased\nreleased\n");
}

int test_lifetime(void)
{
    const struct CMUnitTest dlpack_lifetime[] = {
        DEVICE_TEST(an_exported_mapping_stays),
        DEVICE_TEST(pending_work_comes_first),
        DEVICE_TEST(a_deleter_may_run_on_a_queues_thread),
        DEVICE_TEST(a_tracked_export_is_an_access),
        DEVICE_TEST(a_full_device_does_not_evict_an_export),
        DEVICE_TEST(exports_race_with_exits),
        cmocka_unit_test(a_deleter_works_after_a_fork_and_at_exit),
    };
    return cmocka_run_group_tests(dlpack_lifetime, NULL, NULL);
}
