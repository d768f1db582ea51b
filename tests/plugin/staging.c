/* Large pageable copies through pinned chunks on several threads. */
#include "memory_tests.h"

#include <devmem/copy.h>
#include <devmem/queue.h>

#include <sched.h>
#include <unistd.h>

/* An odd size: a little above the least that is staged, or where that is measured, seven trials. */
static size_t size = 10 * MIB + 12345;
#define MEASURED_SIZE (58 * MIB + 12345)

static uint64_t calls(const char *symbol)
{
    return standin_driver() ? standin_driver()->calls(symbol) : 0;
}

/* Those of staging, which leaves out the one of the trial that opens the fast path. */
static uint64_t staged_downloads(void)
{
    const uint64_t all = calls("cuMemcpyDtoHAsync_v2");
    return all ? all - 1 : 0;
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
    uint32_t *words = malloc(size + 2 * sizeof *words);
    child_require(words);
    for (uint32_t index = 0; index <= size / sizeof *words + 1; index++) {
        words[index] = index * 2654435761U;
    }
    return (unsigned char *)words;
}

/* Copies that are too small to be staged read and write the device, as the reference. */
static void copy_in_small_pieces(unsigned char *host, unsigned char *block, bool is_upload)
{
    for (size_t done = 0; done < size; done += 4 * MIB) {
        const size_t bytes = size - done < 4 * MIB ? size - done : 4 * MIB;
        child_require((is_upload ? upload(block + done, host + done, bytes)
                                 : download(host + done, block + done, bytes)) == 0);
    }
}

static void copy_both_ways(void)
{
    unsigned char *numbered = numbered_bytes();
    unsigned char *back = calloc(1, size + 2);
    unsigned char *block = omp_target_alloc(size, 0);
    child_require(back && block && upload(block, numbered + 1, size) == 0);
    copy_in_small_pieces(back + 1, block, false);
    child_require(memcmp(back + 1, numbered + 1, size) == 0);

    /* These uploads may still be under way when the download begins. */
    copy_in_small_pieces(numbered + 2, block, true);
    child_require(download(back + 1, block, size) == 0);
    child_require(memcmp(back + 1, numbered + 2, size) == 0 && !back[0] && !back[size + 1]);
    omp_target_free(block, 0);
    free(back);
    free(numbered);

    devmem_pinned_stats stats = {.struct_size = sizeof stats};
    child_require(!devmem_pinned_trim() && !devmem_pinned_get_stats(&stats));
    child_require(stats.in_use == 0 && stats.reserved == 0);
    child_require(!standin_driver() || standin_driver()->violations() == 0);
}

static bool has_several_cores(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 1;
}

/* Only a new thread has to push the context. */
static uint64_t threads_started(void)
{
    return calls("cuCtxPushCurrent_v2");
}

static void is_staged(void)
{
    child_require(devmem_device_name(0));
    const uint64_t before = threads_started();
    copy_both_ways();
    child_require(registrations() > 0);
    if (standin_driver()) {
        const bool has_helpers = has_several_cores() && !getenv("DEVMEM_PINNED_LIMIT");
        child_require(staged_downloads() == size / (2 * MIB) + 1);
        child_require(has_helpers ? threads_started() >= before + 2 : threads_started() == before);
    }
}

static void is_not_staged(void)
{
    copy_both_ways();
    child_require(registrations() == 0 && staged_downloads() == 0);
}

static void is_measured(void)
{
    size = MEASURED_SIZE;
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

static void the_setting_chooses_the_way(void **state)
{
    (void)state;
    need_nvidia();
    assert_string_equal(run_child(is_staged, "DEVMEM_STAGING=on"), "");
    assert_string_equal(run_child(is_staged_on_one_core, "DEVMEM_STAGING=Yes"), "");
    assert_string_equal(run_child(is_not_staged, "DEVMEM_STAGING=off"), "");
    assert_contains(run_child(copy_both_ways, "DEVMEM_STAGING=fast"), "it takes auto, on or off");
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
    child_require(registrations() == 1 && staged_downloads() == 0);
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
    devmem_buffer *buffer = patterned_buffer(8 * MIB, 1);
    unsigned char *host = devmem_buffer_data(buffer);
    child_require(!devmem_enter(buffer, 0, DEVMEM_ALLOC));
    for (int skip = 0; skip < 4; skip += 3) {
        memset(host, skip + 1, 8 * MIB);
        standin_driver()->inject("cuMemcpyHtoDAsync_v2", skip, 1, 999);
        child_require(!devmem_update(buffer, 0, DEVMEM_TO) && !devmem_last_status());
        memset(host, 0, 8 * MIB);
        child_require(!devmem_update(buffer, 0, DEVMEM_FROM));
        child_require(host[0] == skip + 1 && memcmp(host, host + 1, 8 * MIB - 1) == 0);
    }
    child_require(!devmem_pinned_trim() && standin_driver()->violations() == 0);
    standin_driver()->inject("cuMemcpyHtoDAsync_v2", 3, 1, 700);
    child_require(devmem_update(buffer, 0, DEVMEM_TO) == DEVMEM_ERR_DEVICE);
    child_require(strstr(devmem_last_error(), "is lost"));
    _exit(EXIT_SUCCESS);
}

static void a_failed_chunk_is_left_to_the_driver(void **state)
{
    (void)state;
    need_standin_fast_path();
    run_child(fail_a_chunk, "DEVMEM_STAGING=on");
}

static void queue_both_ways(void)
{
    unsigned char *numbered = numbered_bytes();
    unsigned char *host = malloc(size);
    devmem_buffer *buffer = NULL;
    devmem_queue *queue = NULL;
    child_require(host && !devmem_buffer_wrap(memcpy(host, numbered, size), size, 1, 0, &buffer));
    child_require(!devmem_queue_create(0, &queue) && !devmem_queue_enter(queue, buffer, DEVMEM_TO));
    child_require(!devmem_queue_wait(queue));
    unsigned char *block = runtime_address(memset(host, 0, size), 0);
    copy_in_small_pieces(host, block, false);
    child_require(memcmp(host, numbered, size) == 0);

    copy_in_small_pieces(numbered + 1, block, true);
    child_require(!devmem_queue_exit(queue, buffer, DEVMEM_FROM) && !devmem_queue_destroy(queue));
    child_require(memcmp(host, numbered + 1, size) == 0 && !devmem_buffer_destroy(buffer));
    child_require(stats_of(0).bytes_to_device == size && stats_of(0).bytes_from_device == size);
    free(host);
    free(numbered);
}

/* A queue's own chunks take 4 MiB for as long as it lasts, and those of the threads do not. */
static void queue_on_threads(void)
{
    devmem_buffer *buffer = patterned_buffer(8 * MIB, 1);
    devmem_queue *queue = NULL;
    devmem_pinned_stats stats = {.struct_size = sizeof stats};
    child_require(!devmem_queue_create(0, &queue) && !devmem_queue_enter(queue, buffer, DEVMEM_TO));
    child_require(!devmem_queue_wait(queue) && !devmem_pinned_get_stats(&stats));
    child_require(stats.reserved > 0 && stats.in_use == 0);
    child_require(!devmem_queue_destroy(queue) && !devmem_buffer_destroy(buffer));
}

static void queue_measured(void)
{
    size = MEASURED_SIZE;
    queue_both_ways();
}

static void queues_stage_on_several_threads_too(void **state)
{
    (void)state;
    need_nvidia();
    run_child(queue_on_threads, "DEVMEM_STAGING=on");
    run_child(queue_both_ways, "DEVMEM_STAGING=on");
    run_child(queue_both_ways, "DEVMEM_STAGING=on", "DEVMEM_PINNED_LIMIT=0");
    const char *log = run_child(queue_measured, "DEVMEM_LOG=info", "DEVMEM_PLUGIN=off");
    assert_int_equal(count_occurrences(log, "GB/s staged on several threads"), 2);
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(the_setting_chooses_the_way),
    cmocka_unit_test(each_direction_is_measured_once),
    cmocka_unit_test(the_driver_copies_where_staging_cannot),
    cmocka_unit_test(pinned_bytes_are_not_staged),
    cmocka_unit_test(a_failed_chunk_is_left_to_the_driver),
    cmocka_unit_test(queues_stage_on_several_threads_too),
};

static const struct child_role roles[] = {
    CHILD_ROLE(is_staged),         CHILD_ROLE(is_not_staged),    CHILD_ROLE(is_measured),
    CHILD_ROLE(copy_pinned_bytes), CHILD_ROLE(fail_a_chunk),     CHILD_ROLE(is_staged_on_one_core),
    CHILD_ROLE(queue_both_ways),   CHILD_ROLE(queue_on_threads), CHILD_ROLE(queue_measured),
    CHILD_ROLE(copy_both_ways)};

const struct part staging_part = PART(tests, roles);
