#include "plugin/checker/process.h"

#include "plugin/checker/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_PROCESSES = 32,
    HIGH_DESCRIPTOR = 500, /* out of the way of a program that counts on the low ones */
};

static struct process {
    int socket;
    ino_t inode;
    unsigned newest_object; /* it has the code of this one, and of those found before it */
} processes[MOST_PROCESSES];

static size_t count;

/* A program may close descriptors that it does not know, and then get their numbers for files. */
static bool is_connected(const struct process *process)
{
    struct stat status;
    return fstat(process->socket, &status) == 0 && S_ISSOCK(status.st_mode) &&
           status.st_ino == process->inode;
}

static void disconnect(size_t index)
{
    if (is_connected(&processes[index])) {
        close(processes[index].socket);
    }
    for (count--; index < count; index++) {
        processes[index] = processes[index + 1];
    }
}

void dm_processes_disconnect(void)
{
    while (count > 0) {
        disconnect(count - 1);
    }
}

/* It is a grandchild, so that the program's wait() neither sees it nor waits for it. */
void dm_process_start(bool is_early)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return;
    }
    if (count == MOST_PROCESSES) {
        disconnect(1);
    }
    if (is_early) {
        dm_isolation_retire_heap();
    }
    const pid_t child = dm_arena_fork();
    if (child == 0) {
        if (dm_arena_fork() == 0) {
            close(ends[0]);
            dm_serve(ends[1], is_early);
        }
        _exit(0);
    }
    close(ends[1]);
    char is_ready = 0;
    struct stat status;
    if (child < 0 || TEMP_FAILURE_RETRY(read(ends[0], &is_ready, 1)) != 1 ||
        fstat(ends[0], &status) != 0) {
        close(ends[0]);
    } else {
        const int moved = fcntl(ends[0], F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
        if (moved >= 0) {
            close(ends[0]);
        }
        processes[count++] = (struct process){moved >= 0 ? moved : ends[0], status.st_ino,
                                              dm_objects ? dm_objects->number : 0};
    }
    if (child > 0) {
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
}

/* The oldest that has the kernel's code hides the most. */
static const struct process *find_process(const struct dm_object *object)
{
    for (size_t index = 0; index < count; index++) {
        if (processes[index].newest_object >= object->number) {
            if (is_connected(&processes[index])) {
                return &processes[index];
            }
            disconnect(index--);
        }
    }
    return NULL;
}

enum dm_outcome dm_process_run(void)
{
    struct dm_running *running = &dm_arena.shared->running;
    const struct dm_object *object = dm_object_at((const void *)(uintptr_t)running->launch.kernel);
    const struct process *process = object ? find_process(object) : NULL;
    if (object && !process) {
        dm_process_start(false);
        process = find_process(object);
    }
    if (!process) {
        return DM_KERNEL_NOT_RUN;
    }
    if (__fpending(stdout) > 0) { /* what the kernel prints must come after it */
        fflush(stdout);
    }
    char byte = 0;
    return TEMP_FAILURE_RETRY(send(process->socket, &byte, 1, MSG_NOSIGNAL)) == 1 &&
                   TEMP_FAILURE_RETRY(recv(process->socket, &byte, 1, 0)) == 1
               ? DM_KERNEL_FINISHED
               : DM_PROCESS_ENDED;
}
