/* Forking among busy threads. The child must find no lock held and no call half made. */
#include "contention.h"

#include <sys/wait.h>
#include <unistd.h>

enum {
    CHILD_SECONDS = 20
};

bool is_forked_child;

/* A slot's handle is live, since its destroy begins only after it has been taken out. */
static void act_as_child(void)
{
    is_forked_child = true;
    alarm(CHILD_SECONDS);
    devmem_buffer *buffer = NULL;
    expect(CALL(devmem_pool_trim(0, 0)) == DEVMEM_ERR_FORKED);
    MUST(devmem_buffer_destroy(any_shared_buffer()));
    judge(CALL(devmem_queue_destroy(draw_queue().handle)), FALLIBLE);
    MUST(devmem_buffer_create(100, 1, DEVMEM_TRACKED, &buffer));
    MUST(devmem_buffer_destroy(buffer));
    _exit(EXIT_SUCCESS);
}

static devmem_status fork_into(pid_t *child)
{
    *child = fork();
    return DEVMEM_OK;
}

void fork_and_check_child(void)
{
    pid_t child = -1;
    MUST(fork_into(&child));
    expect(child >= 0);
    if (child == 0) {
        act_as_child();
    }
    int status = -1;
    expect(waitpid(child, &status, 0) == child && status == 0);
    reach(FORK);
}
