/* Mapping by address while other threads use the same bytes. */
#include "../suite.h"

#include <devmem/map.h>

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    SIZE = 4096,
    ROUNDS = 2000
};

static _Alignas(64) unsigned char bytes[SIZE];
static atomic_size_t failures;
static atomic_bool is_over;

struct job {
    void (*round)(void);
    pthread_t thread;
};

static void expect(bool holds)
{
    failures += !holds;
}

static void *repeat(void *argument)
{
    while (!is_over) {
        ((struct job *)argument)->round();
    }
    return NULL;
}

/* Runs ROUNDS of the first function, while two other threads repeat theirs. */
static void race(void (*own)(void), void (*second)(void), void (*third)(void))
{
    struct job jobs[] = {{.round = second}, {.round = third}};
    failures = 0;
    is_over = false;
    for (size_t index = 0; index < COUNT_OF(jobs); index++) {
        require(pthread_create(&jobs[index].thread, NULL, repeat, &jobs[index]) == 0);
    }
    /* Valgrind runs one thread at a time, so more rounds would show it nothing new. */
    const int rounds = getenv("DEVMEM_TEST_VALGRIND") ? ROUNDS / 20 : ROUNDS;
    for (int round = 0; round < rounds; round++) {
        own();
    }
    is_over = true;
    for (size_t index = 0; index < COUNT_OF(jobs); index++) {
        pthread_join(jobs[index].thread, NULL);
    }
    assert_int_equal(failures, 0);
    assert_false(omp_target_is_present(bytes, 0) || omp_target_is_present(bytes + SIZE - 1, 0));
}

static void map_with_calls(void)
{
    expect(devmem_map(bytes, SIZE, 0, DEVMEM_ALLOC) == DEVMEM_OK);
    expect(devmem_unmap(bytes, SIZE, 0, DEVMEM_RELEASE) == DEVMEM_OK);
}

static void map_with_directives(void)
{
#pragma omp target enter data map(alloc : bytes) device(0)
    expect(omp_target_is_present(bytes, 0));
#pragma omp target exit data map(release : bytes) device(0)
}

static void threads_share_the_count_with_directives(void **state)
{
    (void)state;
    need_own_memory();
#ifdef __SANITIZE_THREAD__
    skip(); /* it cannot see libgomp's lock, which is all that orders a call with a directive */
#endif
    race(map_with_calls, map_with_directives, map_with_calls);
}

static devmem_buffer *handle;

static void bring_back_a_result(void)
{
    const unsigned char result = bytes[0] + 1;
    expect(devmem_map(bytes, SIZE, 0, DEVMEM_ALLOC) == DEVMEM_OK);
    poke_device(bytes, 0, &result, 1);
    expect(devmem_unmap(bytes, SIZE, 0, DEVMEM_FROM) == DEVMEM_OK);
    expect(bytes[0] == result);
}

static void ask_the_handle(void)
{
    (void)devmem_is_mapped(handle, 0);
}

static void borrow_if_mapped(void)
{
    devmem_buffer *borrowed = NULL;
    const devmem_status status = devmem_buffer_borrow(bytes, SIZE, 1, 0, 0, &borrowed);
    expect(status == DEVMEM_ERR_NOT_MAPPED || devmem_buffer_destroy(borrowed) == DEVMEM_OK);
}

static void a_question_never_costs_the_last_unmap_its_download(void **state)
{
    (void)state;
    need_own_memory();
    assert_ok(devmem_map(bytes, SIZE, 0, DEVMEM_ALLOC));
    assert_ok(devmem_buffer_borrow(bytes, SIZE, 1, 0, 0, &handle));
    assert_ok(devmem_unmap(bytes, SIZE, 0, DEVMEM_RELEASE));
    race(bring_back_a_result, ask_the_handle, borrow_if_mapped);
    assert_ok(devmem_buffer_destroy(handle));
}

/* Whichever comes second is refused. */
static void map_part(size_t offset)
{
    const devmem_status status = devmem_map(bytes + offset, SIZE - 64, 0, DEVMEM_ALLOC);
    expect(status == DEVMEM_OK
               ? devmem_unmap(bytes + offset, SIZE - 64, 0, DEVMEM_RELEASE) == DEVMEM_OK
               : status == DEVMEM_ERR_OVERLAP);
}

static void map_front(void)
{
    map_part(0);
}

static void map_back(void)
{
    map_part(64);
}

static void enter_middle(void)
{
    const devmem_status status = devmem_enter(handle, 0, DEVMEM_ALLOC);
    expect(status == DEVMEM_OK ? devmem_exit(handle, 0, DEVMEM_RELEASE) == DEVMEM_OK
                               : status == DEVMEM_ERR_OVERLAP);
}

static void overlapping_maps_and_enters_are_refused_whole(void **state)
{
    (void)state;
    need_own_memory();
    assert_ok(devmem_buffer_wrap(bytes + 32, SIZE - 64, 1, 0, &handle));
    race(map_front, map_back, enter_middle);
    assert_ok(devmem_buffer_destroy(handle));
}

static void map_a_struct(void)
{
    static struct {
        unsigned char *data;
    } holder = {bytes};
    const devmem_member members[] = {DEVMEM_MEMBER(holder.data, SIZE)};
    void *on_device = NULL;
    expect(devmem_map_struct(&holder, sizeof holder, members, 1, 0, DEVMEM_ALLOC) == DEVMEM_OK);
    peek_device(&holder, 0, &on_device, sizeof on_device);
    expect(on_device == runtime_address(bytes, 0));
    expect(devmem_unmap_struct(&holder, sizeof holder, members, 1, 0, DEVMEM_RELEASE) == DEVMEM_OK);
}

static void threads_share_a_struct(void **state)
{
    (void)state;
    need_own_memory();
    race(map_a_struct, map_a_struct, map_with_calls);
}

int run_map_thread_tests(void)
{
    const struct CMUnitTest map_threads[] = {
        DEVICE_TEST(threads_share_the_count_with_directives),
        DEVICE_TEST(a_question_never_costs_the_last_unmap_its_download),
        DEVICE_TEST(overlapping_maps_and_enters_are_refused_whole),
        DEVICE_TEST(threads_share_a_struct),
    };
    return cmocka_run_group_tests(map_threads, NULL, NULL);
}
