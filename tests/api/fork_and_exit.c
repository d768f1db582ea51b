/* Forked children, exit handlers and destructors. Each case runs in a fresh process. */
#include "child.h"
#include "fixture.h"
#include "stall.h"

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIZE = 4096,
    UPLOADED = 1,
    OVERWRITTEN = 2
};

static devmem_buffer *buffer;
static unsigned char *host;

/* Maps `buffer`, and then changes its host bytes, so that a download shows. */
static void map_and_diverge(void)
{
    child_require(devmem_buffer_create(SIZE, 1, 0, &buffer) == DEVMEM_OK);
    host = memset(devmem_buffer_data(buffer), UPLOADED, SIZE);
    child_require(devmem_enter(buffer, 0, DEVMEM_TO) == DEVMEM_OK);
    memset(host, OVERWRITTEN, SIZE);
}

static void download_works(void)
{
    child_require(devmem_update(buffer, 0, DEVMEM_FROM) == DEVMEM_OK);
    child_require(host[SIZE - 1] == (has_own_memory() ? UPLOADED : OVERWRITTEN));
}

static void in_forked_child(void (*work)(void))
{
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        work();
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    child_require(waitpid(child, &status, 0) == child && status == 0);
}

static void devices_are_refused_and_host_data_stays(void)
{
    child_require(devmem_update(buffer, 0, DEVMEM_FROM) == DEVMEM_ERR_FORKED);
    child_require(strstr(devmem_last_error(), "forked"));
    child_require(devmem_exit(buffer, 0, DEVMEM_FROM) == DEVMEM_ERR_FORKED);
    child_require(devmem_pool_trim(0, 0) == DEVMEM_ERR_FORKED);
    child_require(devmem_device_count() == 0 && devmem_last_status() == DEVMEM_ERR_FORKED);
    child_require(devmem_buffer_data(buffer) == host && host[0] == OVERWRITTEN);
    child_require(devmem_buffer_destroy(buffer) == DEVMEM_OK);
    child_require(devmem_buffer_create(SIZE, 1, 0, &buffer) == DEVMEM_OK);
    child_require(devmem_enter(buffer, 0, DEVMEM_TO) == DEVMEM_ERR_FORKED);
    child_require(devmem_buffer_destroy(buffer) == DEVMEM_OK);
}

static void fork_after_use(void)
{
    map_and_diverge();
    in_forked_child(devices_are_refused_and_host_data_stays);
    download_works();
}

static void round_trip(void)
{
    map_and_diverge();
    download_works();
}

static void fork_before_use(void)
{
    child_require(devmem_buffer_create(SIZE, 1, 0, &buffer) == DEVMEM_OK);
    in_forked_child(round_trip);
    round_trip();
}

static atomic_bool stop;
static atomic_int rounds;

static void *keep_busy(void *unused)
{
    while (!stop) {
        devmem_buffer *own = NULL;
        child_require(devmem_buffer_create(SIZE, 1, 0, &own) == DEVMEM_OK);
        devmem_status status = devmem_enter(own, 0, DEVMEM_TO);
        if (status == DEVMEM_OK) {
            status = devmem_update(buffer, 0, DEVMEM_TO);
        }
        child_require(status == DEVMEM_OK || status == DEVMEM_ERR_EXITING);
        child_require(devmem_buffer_destroy(own) == DEVMEM_OK);
        rounds++;
    }
    return unused;
}

static pthread_t start_busy_thread(void)
{
    pthread_t thread;
    child_require(pthread_create(&thread, NULL, keep_busy, NULL) == 0);
    while (rounds == 0) {
        sched_yield();
    }
    return thread;
}

static void fork_among_busy_threads(void)
{
    map_and_diverge();
    const pthread_t thread = start_busy_thread();
    for (int round = 0; round < 50; round++) {
        in_forked_child(devices_are_refused_and_host_data_stays);
    }
    stop = true;
    pthread_join(thread, NULL);
}

static void exit_among_busy_threads(void)
{
    map_and_diverge();
    pthread_detach(start_busy_thread());
}

static void *first_use(void *unused)
{
    rounds++;
    devmem_enter(buffer, 0, DEVMEM_TO);
    return unused;
}

/* The fork falls before the first call or after it, never inside. */
static void devices_are_fresh_or_refused(void)
{
    child_require(devmem_update(buffer, 0, DEVMEM_TO) != DEVMEM_OK);
}

static void fork_during_first_use(void)
{
    child_require(devmem_buffer_create(SIZE, 1, 0, &buffer) == DEVMEM_OK);
    pthread_t thread;
    child_require(pthread_create(&thread, NULL, first_use, NULL) == 0);
    while (rounds == 0) {
        sched_yield();
    }
    in_forked_child(devices_are_fresh_or_refused);
    pthread_join(thread, NULL);
}

static void too_late_for_devices(void)
{
    child_require(devmem_update(buffer, 0, DEVMEM_FROM) == DEVMEM_ERR_EXITING);
    child_require(devmem_exit(buffer, 0, DEVMEM_FROM) == DEVMEM_ERR_EXITING);
    child_require(host[0] == OVERWRITTEN);
    child_require(devmem_buffer_destroy(buffer) == DEVMEM_OK);
    fputs("handler ran", stderr);
}

static void download_in_handler(void)
{
    download_works();
    fputs("handler ran", stderr);
}

static void handler_registered_late(void)
{
    map_and_diverge();
    atexit(download_in_handler);
}

static void handler_registered_early(void)
{
    atexit(too_late_for_devices);
    map_and_diverge();
}

static void first_call_after_shutdown(void)
{
#ifdef DM_LIBOMPTARGET /* which keeps its devices for as long as libdevmem is loaded */
    round_trip();
#else
    child_require(devmem_buffer_create(SIZE, 1, 0, &buffer) == DEVMEM_OK);
    child_require(devmem_enter(buffer, 0, DEVMEM_TO) == DEVMEM_ERR_EXITING);
#endif
    fputs("handler ran", stderr);
}

static void (*in_destructor)(void);

__attribute__((destructor)) static void destructor(void)
{
    if (in_destructor) {
        in_destructor();
    }
}

static void call_from_destructor(void)
{
    map_and_diverge();
    in_destructor = too_late_for_devices;
}

static void runtime_used_without_devmem(void)
{
    atexit(first_call_after_shutdown);
    omp_target_free(omp_target_alloc(1, 0), 0);
}

static void first_call_from_destructor(void)
{
    in_destructor = first_call_after_shutdown;
    omp_target_free(omp_target_alloc(1, 0), 0);
}

static devmem_queue *queue;

static void queue_a_download(void)
{
    map_and_diverge();
    child_require(devmem_queue_create(0, &queue) == DEVMEM_OK);
    stall(queue);
    child_require(devmem_queue_update(queue, buffer, DEVMEM_FROM) == DEVMEM_OK);
    resume_soon();
}

static bool downloads;

static void the_download_is_there_and_the_queue_is_dead(void)
{
    child_require(host[SIZE - 1] == (downloads ? UPLOADED : OVERWRITTEN));
    child_require(devmem_queue_update(queue, buffer, DEVMEM_TO) != DEVMEM_OK);
    child_require(devmem_queue_destroy(queue) == DEVMEM_OK);
    child_require(devmem_buffer_destroy(buffer) == DEVMEM_OK);
}

static void fork_and_exit_with_work_pending(void)
{
    atexit(the_download_is_there_and_the_queue_is_dead);
    queue_a_download();
    downloads = has_own_memory();
    in_forked_child(the_download_is_there_and_the_queue_is_dead);
    queue_a_download();
}

static void forked_children(void **state)
{
    (void)state;
    run_child(fork_after_use, NULL);
    run_child(fork_before_use, NULL);
    run_child(fork_and_exit_with_work_pending, NULL);
    run_child(fork_among_busy_threads, NULL);
    for (int round = 0; round < 10; round++) {
        run_child(fork_during_first_use, NULL);
    }
}

static void exit_handlers_and_destructors(void **state)
{
    (void)state;
    assert_contains(run_child(handler_registered_late, NULL), "handler ran");
    assert_contains(run_child(handler_registered_early, NULL), "handler ran");
    assert_contains(run_child(call_from_destructor, NULL), "handler ran");
    for (int round = 0; round < 10; round++) {
        run_child(exit_among_busy_threads, NULL);
    }
}

static void a_device_that_was_shut_down_before_devmem_saw_it(void **state)
{
    (void)state;
    need_own_memory();
    assert_contains(run_child(runtime_used_without_devmem, NULL), "handler ran");
    assert_contains(run_child(first_call_from_destructor, NULL), "handler ran");
}

int main(int argc, char **argv)
{
    static const struct child_role roles[] = {
        CHILD_ROLE(fork_after_use),
        CHILD_ROLE(fork_and_exit_with_work_pending),
        CHILD_ROLE(fork_during_first_use),
        CHILD_ROLE(fork_before_use),
        CHILD_ROLE(fork_among_busy_threads),
        CHILD_ROLE(exit_among_busy_threads),
        CHILD_ROLE(handler_registered_late),
        CHILD_ROLE(handler_registered_early),
        CHILD_ROLE(call_from_destructor),
        CHILD_ROLE(runtime_used_without_devmem),
        CHILD_ROLE(first_call_from_destructor),
    };
    child_dispatch(argc, argv, roles, COUNT_OF(roles));
    fixture_start();
    const struct CMUnitTest fork_and_exit[] = {
        cmocka_unit_test(forked_children),
        cmocka_unit_test(exit_handlers_and_destructors),
        cmocka_unit_test(a_device_that_was_shut_down_before_devmem_saw_it),
    };
    return cmocka_run_group_tests(fork_and_exit, NULL, NULL) != 0;
}
