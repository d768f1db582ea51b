#include "stall.h"

#include "check.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_DEFINED(start, bytes) 0
#endif

static sem_t arrived, released;

/* The copy goes on when this returns. */
static void hold_the_thread(int signal)
{
    (void)signal;
    sem_post(&arrived);
    sem_wait(&released);
}

/* With this, destroying the buffer does not wait for the copy. */
static void keep_the_page(void *data, void *context)
{
    (void)data, (void)context;
}

__attribute__((constructor)) static void prepare(void)
{
    sem_init(&arrived, 0, 0);
    sem_init(&released, 0, 0);
}

/* Each stall has a page of its own, since the last one's copy may not have finished. */
void stall(devmem_queue *queue)
{
    const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    void *page = mmap(NULL, page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(page != MAP_FAILED);
    (void)VALGRIND_MAKE_MEM_DEFINED(page, page_size); /* the fault is meant */
    struct sigaction earlier_handler;
    require(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = hold_the_thread},
                      &earlier_handler) == 0);
    devmem_buffer *buffer = NULL;
    assert_ok(devmem_buffer_wrap(page, 2, 1, 0, &buffer));
    assert_ok(devmem_buffer_set_release(buffer, keep_the_page, NULL));
    assert_ok(
        devmem_queue_copy(queue, buffer, DEVMEM_PLACE_HOST, 0, buffer, DEVMEM_PLACE_HOST, 1, 1));
    assert_ok(devmem_buffer_destroy(buffer));
    sem_wait(&arrived);
    require(sigaction(SIGSEGV, &earlier_handler, NULL) == 0);
    require(mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0);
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
