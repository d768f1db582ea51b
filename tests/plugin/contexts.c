/* Which CUDA context a device is opened in, and how the program ends. */
#include "memory_tests.h"

#include <devmem/queue.h>

#include <sys/wait.h>
#include <unistd.h>

static void *devmems_context(int device)
{
    void *context = NULL;
    child_require(devmem_device_cuda_context(device, &context) == DEVMEM_OK);
    return context;
}

static void open_every_device(void)
{
    for (int device = 0; device < devmem_device_count(); device++) {
        void *context = devmems_context(device);
        void *block = omp_target_alloc(KIB, device);
        child_require(cuda_context_of(block) == context && cuda_set_device(device) == context);
        omp_target_free(block, device);
    }
}

/* Without the plugin, libgomp has its own context by then, and devmem must keep to that. */
static void open_after_the_program(void)
{
    void *block = omp_target_alloc(KIB, 0);
    void *current = NULL;
    child_require(cuda_call("cuCtxPopCurrent_v2", (uintptr_t)&current, 0, 0) == 0);
    child_require(devmems_context(0) == cuda_context_of(block));
    unsigned flags = 0;
    int is_active = 1;
    child_require(
        !cuda_call("cuDevicePrimaryCtxGetState", 0, (uintptr_t)&flags, (uintptr_t)&is_active));
    child_require(!is_active);
    omp_target_free(block, 0);
}

static void open_in_the_programs_context(void)
{
    void *own = NULL;
    child_require(cuda_call("cuInit", 0, 0, 0) == 0);
    child_require(cuda_call("cuCtxCreate_v2", (uintptr_t)&own, 0, 0) == 0);
    child_require(devmems_context(0) == own);
}

static void devices_are_opened_in_the_primary_context(void **state)
{
    (void)state;
    if (!is_module("NVIDIA_GPU")) {
        skip();
    }
    run_child(open_every_device, NULL);
    run_child(open_every_device, "DEVMEM_PLUGIN=off");
    run_child(open_after_the_program, "DEVMEM_PLUGIN=off");
    run_child(open_in_the_programs_context, NULL);
    run_child(open_in_the_programs_context, "DEVMEM_PLUGIN=off");
}

static void exit_from_a_forked_child(void)
{
    omp_target_free(omp_target_alloc(KIB, 0), 0);
    const pid_t child = fork();
    if (child == 0) {
        exit(EXIT_SUCCESS);
    }
    int status = -1;
    child_require(waitpid(child, &status, 0) == child && status == 0);
}

static void a_forked_child_keeps_its_exit_status(void **state)
{
    (void)state;
    assert_string_equal(run_child(exit_from_a_forked_child, NULL), "");
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(devices_are_opened_in_the_primary_context),
    cmocka_unit_test(a_forked_child_keeps_its_exit_status),
};

static const struct child_role roles[] = {
    CHILD_ROLE(open_every_device), CHILD_ROLE(open_after_the_program),
    CHILD_ROLE(open_in_the_programs_context), CHILD_ROLE(exit_from_a_forked_child)};

const struct part contexts_part = PART(tests, roles);
