/* Errors that last for the process, on the stand-in driver. Each case has a process of its own. */
#include "child.h"
#include "driver.h"
#include "fixture.h"

#include <devmem/queue.h>

#include <dlfcn.h>
#include <unistd.h>

enum {
    SIZE = 5000,
    ILLEGAL_ADDRESS = 700
};

/* The program's own CUDA work has a fault, which devmem has yet to meet. */
static void fault(void)
{
    int (*synchronise)(void) = NULL;
    void *address = dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuCtxSynchronize");
    memcpy(&synchronise, &address, sizeof address);
    standin_driver()->inject("cuCtxSynchronize", 0, 1, ILLEGAL_ADDRESS);
    child_require(synchronise() == ILLEGAL_ADDRESS);
}

static bool says_lost(devmem_status status)
{
    return status == DEVMEM_ERR_DEVICE && strstr(devmem_last_error(), "(error 700: ") &&
           strstr(devmem_last_error(), "Device 0 is lost for this process");
}

static devmem_buffer *entered_buffer(int device, unsigned flags)
{
    devmem_buffer *buffer = NULL;
    child_require(!devmem_buffer_create(SIZE, 1, flags, &buffer));
    fill_pattern(devmem_buffer_data(buffer), SIZE, 1);
    child_require(!devmem_enter(buffer, device, DEVMEM_TO));
    return buffer;
}

static bool keeps_its_host_bytes(devmem_buffer *buffer)
{
    unsigned char expected[SIZE];
    fill_pattern(expected, SIZE, 1);
    return memcmp(devmem_buffer_data(buffer), expected, SIZE) == 0;
}

/* libgomp's own exit handler would fail on the dead driver, and change the status. */
static void finish(void)
{
    _exit(EXIT_SUCCESS);
}

static void lose_it_in_a_queue(void)
{
    devmem_queue *queue = NULL;
    devmem_queue *another = NULL;
    devmem_event *event = NULL;
    void *stream = NULL;
    devmem_buffer *buffers[] = {entered_buffer(0, DEVMEM_PINNED), entered_buffer(0, 0),
                                entered_buffer(0, 0)};
    child_require(!devmem_queue_create(0, &queue));
    fault();
    child_require(!devmem_queue_update(queue, buffers[0], DEVMEM_TO));
    child_require(says_lost(devmem_queue_wait(queue)));

    child_require(says_lost(devmem_queue_wait(queue)));
    child_require(!devmem_queue_record(queue, &event) && says_lost(devmem_event_wait(event)));
    child_require(!devmem_queue_update(queue, buffers[1], DEVMEM_FROM));
    child_require(says_lost(devmem_queue_wait(queue)));
    child_require(says_lost(devmem_queue_cuda_stream(queue, &stream)));
    child_require(says_lost(devmem_queue_create(0, &another)));

    child_require(says_lost(devmem_update(buffers[0], 0, DEVMEM_TO)));
    child_require(says_lost(devmem_update(buffers[1], 0, DEVMEM_FROM)));
    child_require(says_lost(devmem_fill(buffers[1], 0, 0, SIZE, "x", 1)));
    child_require(says_lost(devmem_exit(buffers[1], 0, DEVMEM_FROM)));
    child_require(!devmem_exit(buffers[1], 0, DEVMEM_RELEASE));
    child_require(says_lost(devmem_enter(buffers[1], 0, DEVMEM_TO)));
    child_require(!devmem_queue_exit(queue, buffers[0], DEVMEM_FROM));
    child_require(says_lost(devmem_queue_destroy(queue)));
    for (size_t index = 0; index < 3; index++) {
        child_require(keeps_its_host_bytes(buffers[index]));
        child_require(!devmem_buffer_destroy(buffers[index]));
    }
    child_require(!devmem_pool_trim(0, 0) && !devmem_pinned_trim());
    finish();
}

static void lose_it_in_a_copy(void)
{
    char byte = 0;
    devmem_buffer *here = entered_buffer(0, 0);
    devmem_buffer *there = entered_buffer(1, 0);
    fault();
    child_require(says_lost(devmem_read(here, 0, 0, 1, &byte)));
    child_require(says_lost(devmem_update(here, 0, DEVMEM_FROM)));
    child_require(devmem_update(there, 1, DEVMEM_FROM) == DEVMEM_ERR_DEVICE);
    child_require(strstr(devmem_last_error(), "Device 1 is lost"));
    child_require(!devmem_buffer_destroy(here) && !devmem_buffer_destroy(there));
    child_require(!devmem_pool_trim(0, 0) && !devmem_pool_trim(1, 0));
    finish();
}

static void lose_it_in_a_directive(void)
{
    devmem_buffer *buffer = entered_buffer(0, 0);
    fault();
    child_require(says_lost(devmem_update(buffer, 0, DEVMEM_FROM)));
    child_require(says_lost(devmem_exit(buffer, 0, DEVMEM_FROM)));
    child_require(keeps_its_host_bytes(buffer) && !devmem_buffer_destroy(buffer));
    child_require(says_lost(devmem_buffer_create_on(0, 16, MIB, DEVMEM_UNINITIALIZED, &buffer)));
    finish();
}

static void lose_it_before_a_free(void)
{
    devmem_queue *queue = NULL;
    devmem_buffer *buffer = NULL;
    child_require(!devmem_buffer_create_on(0, SIZE, 1, 0, &buffer));
    fault();
    child_require(!devmem_buffer_destroy(buffer) && !devmem_pool_trim(0, 0));
    child_require(devmem_last_status() == DEVMEM_OK);
    child_require(says_lost(devmem_queue_create(0, &queue)));
    finish();
}

static void meet_errors_that_pass(void)
{
    static const int results[] = {701, 704, 712, 720, 999};
    devmem_queue *queue = NULL;
    devmem_buffer *buffer = entered_buffer(0, DEVMEM_PINNED);
    child_require(!devmem_queue_create(0, &queue));
    for (size_t index = 0; index < COUNT_OF(results); index++) {
        standin_driver()->inject("cuMemcpyDtoHAsync_v2", 0, 1, results[index]);
        child_require(!devmem_queue_update(queue, buffer, DEVMEM_FROM));
        child_require(devmem_queue_wait(queue) && !strstr(devmem_last_error(), "lost"));
        memset(devmem_buffer_data(buffer), 0, SIZE);
        child_require(!devmem_queue_update(queue, buffer, DEVMEM_FROM));
        child_require(!devmem_queue_wait(queue) && keeps_its_host_bytes(buffer));
    }
    child_require(!devmem_queue_destroy(queue) && !devmem_buffer_destroy(buffer));
}

static void a_queue_does_not_resume_and_no_later_call_exits(void **state)
{
    (void)state;
    run_child(lose_it_in_a_queue, "DEVMEM_POOL=on");
    run_child(lose_it_in_a_queue, "DEVMEM_PLUGIN=off");
}

static void under_the_plugin_a_directive_survives_the_fault(void **state)
{
    (void)state;
    run_child(lose_it_in_a_directive, "DEVMEM_POOL=on");
    run_child(lose_it_in_a_directive, "DEVMEM_POOL=off");
}

static void a_copy_finds_the_fault_on_either_path(void **state)
{
    (void)state;
    run_child(lose_it_in_a_copy, "DEVMEM_FAST_PATH=on");
    run_child(lose_it_in_a_copy, "DEVMEM_FAST_PATH=off");
    run_child(lose_it_in_a_copy, "DEVMEM_POOL=off");
    run_child(lose_it_in_a_copy, "DEVMEM_PLUGIN=off");
    run_child(lose_it_in_a_copy, "DEVMEM_PLUGIN=off", "DEVMEM_POOL=off");
}

static void a_free_looks_for_a_fault_first(void **state)
{
    (void)state;
    run_child(lose_it_before_a_free, "DEVMEM_POOL=on");
    run_child(lose_it_before_a_free, "DEVMEM_POOL=off");
    run_child(lose_it_before_a_free, "DEVMEM_PLUGIN=off");
}

static void other_errors_do_not_lose_the_device(void **state)
{
    (void)state;
    run_child(meet_errors_that_pass, "DEVMEM_POOL=on");
}

int main(int argc, char **argv)
{
    const struct child_role roles[] = {
        CHILD_ROLE(lose_it_in_a_queue),     CHILD_ROLE(lose_it_in_a_copy),
        CHILD_ROLE(lose_it_in_a_directive), CHILD_ROLE(lose_it_before_a_free),
        CHILD_ROLE(meet_errors_that_pass),
    };
    child_dispatch(argc, argv, roles, COUNT_OF(roles));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_queue_does_not_resume_and_no_later_call_exits),
        cmocka_unit_test(under_the_plugin_a_directive_survives_the_fault),
        cmocka_unit_test(a_copy_finds_the_fault_on_either_path),
        cmocka_unit_test(a_free_looks_for_a_fault_first),
        cmocka_unit_test(other_errors_do_not_lose_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
