/* Which CUDA context a device is opened in, and how the program ends. */
#include "memory_tests.h"

#include <devmem/queue.h>

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

/* From GCC's openacc.h, which the linter's compiler does not have. */
enum {
    ACC_DEVICE_NVIDIA = 5
};
void acc_init(int kind);
void acc_shutdown(int kind);
void acc_set_device_num(int number, int kind);
void *acc_malloc(size_t bytes);
void acc_free(void *address);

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
    need_nvidia();
    run_child(open_every_device, NULL);
    run_child(open_every_device, "DEVMEM_PLUGIN=off");
    run_child(open_after_the_program, "DEVMEM_PLUGIN=off");
    run_child(open_in_the_programs_context, NULL);
    run_child(open_in_the_programs_context, "DEVMEM_PLUGIN=off");
}

static void *allocate_and_copy_within(void *source)
{
    void *block = omp_target_alloc(KIB, 0);
    void *current = NULL;
    child_require(!cuda_call("cuCtxGetCurrent", (uintptr_t)&current, 0, 0));
    child_require(current == cuda_context_of(block));
    child_require(!cuda_call("cuCtxPopCurrent_v2", (uintptr_t)&current, 0, 0));
    child_require(omp_target_memcpy(block, source, KIB, 0, 0, 0, 0) == 0);
    return block;
}

static void copy_within_from_a_new_thread(void)
{
    unsigned char host[KIB];
    void *source = omp_target_alloc(KIB, 0);
    fill_pattern(host, KIB, 1);
    child_require(upload(source, host, KIB) == 0);
    pthread_t thread;
    void *copy = NULL;
    child_require(!pthread_create(&thread, NULL, allocate_and_copy_within, source));
    child_require(!pthread_join(thread, &copy) && !download(memset(host, 0, KIB), copy, KIB));
    child_require(host[KIB - 1] == pattern_at(1, KIB - 1));
}

static void a_pooled_block_leaves_the_thread_in_its_context(void **state)
{
    (void)state;
    need_nvidia();
    run_child(copy_within_from_a_new_thread, NULL);
}

static void use_buffers_after_acc_shutdown(void)
{
    static unsigned char mapped[4 * MIB];
#pragma omp target enter data map(to : mapped)
    child_require(omp_target_alloc(KIB, 0) && omp_target_is_present(mapped, 0));
    acc_set_device_num(0, ACC_DEVICE_NVIDIA);
    acc_free(acc_malloc(10));
    acc_shutdown(ACC_DEVICE_NVIDIA);
    acc_init(ACC_DEVICE_NVIDIA);
    devmem_buffer *buffer = patterned_buffer(4 * MIB, 1);
    unsigned char *host = devmem_buffer_data(buffer);
    child_require(!devmem_enter(buffer, 0, DEVMEM_TO) && stats_of(0).program_reserved == 0);
    memset(host, 0, 4 * MIB);
    child_require(!devmem_exit(buffer, 0, DEVMEM_FROM) && host[MIB] == pattern_at(1, MIB));
    child_require(!devmem_buffer_destroy(buffer));
}

static void a_device_can_be_opened_again(void **state)
{
    (void)state;
    need_nvidia();
    assert_string_equal(run_child(use_buffers_after_acc_shutdown, NULL), "");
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
    cmocka_unit_test(a_pooled_block_leaves_the_thread_in_its_context),
    cmocka_unit_test(a_device_can_be_opened_again),
    cmocka_unit_test(a_forked_child_keeps_its_exit_status),
};

static const struct child_role roles[] = {CHILD_ROLE(open_every_device),
                                          CHILD_ROLE(open_after_the_program),
                                          CHILD_ROLE(open_in_the_programs_context),
                                          CHILD_ROLE(exit_from_a_forked_child),
                                          CHILD_ROLE(copy_within_from_a_new_thread),
                                          CHILD_ROLE(use_buffers_after_acc_shutdown)};

const struct part contexts_part = PART(tests, roles);
