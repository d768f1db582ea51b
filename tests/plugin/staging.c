/* Large pageable copies through pinned chunks on several threads. */
#include "memory_tests.h"

#include <devmem/copy.h>
#include <devmem/queue.h>

#include <sched.h>

/* Seven trial pieces and an odd rest, from an odd address. */
#define SIZE (58 * MIB + 12345)

static uint64_t calls(const char *symbol)
{
    return standin_driver() ? standin_driver()->calls(symbol) : 0;
}

static uint64_t registrations(void)
{
    devmem_pinned_stats stats = {.struct_size = sizeof stats};
    child_require(!devmem_pinned_get_stats(&stats));
    return stats.registrations;
}

/* Each word differs from every other, so a chunk in the wrong place shows. */
static unsigned char *numbered_bytes(void)
{
    uint32_t *words = malloc(SIZE + 2 * sizeof *words);
    child_require(words);
    for (uint32_t index = 0; index <= SIZE / sizeof *words + 1; index++) {
        words[index] = index * 2654435761U;
    }
    return (unsigned char *)words;
}

/* Copies that are too small to be staged read and write the device, as the reference. */
static void copy_in_small_pieces(unsigned char *host, unsigned char *block, bool is_upload)
{
    for (size_t done = 0; done < SIZE; done += 4 * MIB) {
        const size_t bytes = SIZE - done < 4 * MIB ? SIZE - done : 4 * MIB;
        child_require((is_upload ? upload(block + done, host + done, bytes)
                                 : download(host + done, block + done, bytes)) == 0);
    }
}

static void copy_both_ways(void)
{
    unsigned char *numbered = numbered_bytes();
    unsigned char *back = calloc(1, SIZE + 2);
    unsigned char *block = omp_target_alloc(SIZE, 0);
    child_require(back && block && upload(block, numbered + 1, SIZE) == 0);
    copy_in_small_pieces(back + 1, block, false);
    child_require(memcmp(back + 1, numbered + 1, SIZE) == 0);

    /* These uploads may still be under way when the download begins. */
    copy_in_small_pieces(numbered + 2, block, true);
    child_require(download(back + 1, block, SIZE) == 0);
    child_require(memcmp(back + 1, numbered + 2, SIZE) == 0 && !back[0] && !back[SIZE + 1]);
    omp_target_free(block, 0);
    free(back);
    free(numbered);

    devmem_pinned_stats stats = {.struct_size = sizeof stats};
    child_require(!devmem_pinned_trim() && !devmem_pinned_get_stats(&stats));
    child_require(stats.in_use == 0 && stats.reserved == 0);
    child_require(!standin_driver() || standin_driver()->violations() == 0);
}

static void is_staged(void)
{
    copy_both_ways();
    child_require(registrations() > 0);
    child_require(!standin_driver() || calls("cuMemcpyDtoHAsync_v2") == SIZE / (2 * MIB) + 1);
}

static void is_not_staged(void)
{
    copy_both_ways();
    child_require(registrations() == 0 && calls("cuMemcpyDtoHAsync_v2") == 0);
}

static void is_measured(void)
{
    copy_both_ways();
    child_require(registrations() > 0);
}

static void is_staged_on_one_core(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    child_require(sched_setaffinity(0, sizeof one, &one) == 0);
    is_staged();
}

static void need_nvidia(void)
{
    if (!is_module("NVIDIA_GPU")) {
        skip();
    }
}

static void the_setting_chooses_the_way(void **state)
{
    (void)state;
    need_nvidia();
    assert_string_equal(run_child(is_staged, "DEVMEM_STAGING=on"), "");
    assert_string_equal(run_child(is_staged_on_one_core, "DEVMEM_STAGING=Yes"), "");
    assert_string_equal(run_child(is_not_staged, "DEVMEM_STAGING=off"), "");
    assert_contains(run_child(is_measured, "DEVMEM_STAGING=fast"), "it takes auto, on or off");
}

static void each_direction_is_measured_once(void **state)
{
    (void)state;
    need_nvidia();
    const char *log = run_child(is_measured, "DEVMEM_STAGING= AUTO", "DEVMEM_LOG=info");
    assert_int_equal(count_occurrences(log, "pageable uploads ran at"), 1);
    assert_int_equal(count_occurrences(log, "pageable downloads ran at"), 1);
}

static void the_driver_copies_where_staging_cannot(void **state)
{
    (void)state;
    need_nvidia();
    run_child(is_not_staged, "DEVMEM_STAGING=on", "DEVMEM_PINNED_LIMIT=0");
    run_child(is_not_staged, "DEVMEM_PINNED_LIMIT=1M");
    run_child(is_not_staged, "DEVMEM_STAGING=on", "DEVMEM_FAST_PATH=off");
    run_child(is_staged, "DEVMEM_STAGING=on", "DEVMEM_PINNED_LIMIT=6M"); /* one thread's worth */
    if (is_on_standin_cuda()) {
        run_child(is_not_staged, "DEVMEM_STAGING=on", "STANDIN_CUDA_CORRUPT=1");
    }
}

static void copy_pinned_bytes(void)
{
    devmem_buffer *buffer = NULL;
    child_require(!devmem_buffer_create(16 * MIB, 1, DEVMEM_PINNED, &buffer));
    child_require(!devmem_enter(buffer, 0, DEVMEM_TO) && !devmem_exit(buffer, 0, DEVMEM_FROM));
    child_require(registrations() == 1 && calls("cuMemcpyDtoHAsync_v2") == 0);
    child_require(!devmem_buffer_destroy(buffer));
}

static void pinned_bytes_are_not_staged(void **state)
{
    (void)state;
    need_nvidia();
    run_child(copy_pinned_bytes, "DEVMEM_STAGING=on");
}

static void fail_a_chunk(void)
{
    devmem_buffer *buffer = patterned_buffer(16 * MIB, 1);
    child_require(!devmem_enter(buffer, 0, DEVMEM_ALLOC));
    for (int skip = 0; skip < 8; skip += 7) {
        standin_driver()->inject("cuMemcpyHtoDAsync_v2", skip, 1, 999);
        child_require(devmem_update(buffer, 0, DEVMEM_TO) == DEVMEM_ERR_DEVICE);
        child_require(strstr(devmem_last_error(), "devmem_update") &&
                      strstr(devmem_last_error(), "error 999"));
    }
    child_require(!devmem_update(buffer, 0, DEVMEM_TO) && !devmem_buffer_destroy(buffer));
    child_require(!devmem_pinned_trim() && standin_driver()->violations() == 0);
}

static void a_failure_on_any_thread_reaches_the_caller(void **state)
{
    (void)state;
    need_standin_fast_path();
    run_child(fail_a_chunk, "DEVMEM_STAGING=on");
}

static void queue_both_ways(void)
{
    unsigned char *numbered = numbered_bytes();
    unsigned char *host = malloc(SIZE);
    devmem_buffer *buffer = NULL;
    devmem_queue *queue = NULL;
    child_require(host && !devmem_buffer_wrap(memcpy(host, numbered, SIZE), SIZE, 1, 0, &buffer));
    child_require(!devmem_queue_create(0, &queue) && !devmem_queue_enter(queue, buffer, DEVMEM_TO));
    child_require(!devmem_queue_wait(queue));
    unsigned char *block = runtime_address(memset(host, 0, SIZE), 0);
    copy_in_small_pieces(host, block, false);
    child_require(memcmp(host, numbered, SIZE) == 0);

    copy_in_small_pieces(numbered + 1, block, true);
    child_require(!devmem_queue_exit(queue, buffer, DEVMEM_FROM) && !devmem_queue_destroy(queue));
    child_require(memcmp(host, numbered + 1, SIZE) == 0 && !devmem_buffer_destroy(buffer));
    child_require(stats_of(0).bytes_to_device == SIZE && stats_of(0).bytes_from_device == SIZE);
    free(host);
    free(numbered);
}

static void queues_stage_on_several_threads_too(void **state)
{
    (void)state;
    need_nvidia();
    run_child(queue_both_ways, "DEVMEM_STAGING=on");
    run_child(queue_both_ways, "DEVMEM_STAGING=on", "DEVMEM_PINNED_LIMIT=0");
    const char *log = run_child(queue_both_ways, "DEVMEM_LOG=info", "DEVMEM_PLUGIN=off");
    assert_int_equal(count_occurrences(log, "GB/s staged on several threads"), 2);
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(the_setting_chooses_the_way),
    cmocka_unit_test(each_direction_is_measured_once),
    cmocka_unit_test(the_driver_copies_where_staging_cannot),
    cmocka_unit_test(pinned_bytes_are_not_staged),
    cmocka_unit_test(a_failure_on_any_thread_reaches_the_caller),
    cmocka_unit_test(queues_stage_on_several_threads_too),
};

static const struct child_role roles[] = {
    CHILD_ROLE(is_staged),         CHILD_ROLE(is_not_staged), CHILD_ROLE(is_measured),
    CHILD_ROLE(copy_pinned_bytes), CHILD_ROLE(fail_a_chunk),  CHILD_ROLE(is_staged_on_one_core),
    CHILD_ROLE(queue_both_ways)};

const struct part staging_part = PART(tests, roles);
