#include "stall.h"

#include "check.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static sem_t arrived, released;
static pthread_t tester;
static bool is_stalled;

static void hold_the_thread(void *data, void *context)
{
    (void)data, (void)context;
    const bool holds = is_stalled = !pthread_equal(pthread_self(), tester);
    sem_post(&arrived);
    if (holds) {
        sem_wait(&released);
    }
}

__attribute__((constructor)) static void prepare(void)
{
    sem_init(&arrived, 0, 0);
    sem_init(&released, 0, 0);
}

/* If the copy ends before the destroy, the callback runs here instead; then it tries again. */
void stall(devmem_queue *queue)
{
    static char bytes[2 * MIB];
    tester = pthread_self();
    do {
        devmem_buffer *buffer = NULL;
        assert_ok(devmem_buffer_wrap(bytes, sizeof bytes, 1, 0, &buffer));
        assert_ok(devmem_buffer_set_release(buffer, hold_the_thread, NULL));
        assert_ok(devmem_queue_copy(queue, buffer, DEVMEM_PLACE_HOST, 0, buffer, DEVMEM_PLACE_HOST,
                                    MIB, MIB));
        assert_ok(devmem_buffer_destroy(buffer));
        sem_wait(&arrived);
    } while (!is_stalled);
}

void resume(void)
{
    sem_post(&released);
}

static void *nap_and_resume(void *unused)
{
    usleep(20 * 1000);
    resume();
    return unused;
}

void resume_soon(void)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, nap_and_resume, NULL) == 0);
    pthread_detach(thread);
}
