#include "plugin/checker/process.h"

#include "plugin/checker/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>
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
    unsigned first_object, last_object; /* the numbers of those whose kernels it runs */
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
void dm_process_start(const struct dm_object *library)
{
    const bool is_early = !library;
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
                                              library ? library->number : 0,
                                              (library ? library : dm_objects)->number};
    }
    if (child > 0) {
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
}

static const struct process *find_process(const struct dm_object *object)
{
    for (size_t index = 0; index < count; index++) {
        if (processes[index].first_object <= object->number &&
            object->number <= processes[index].last_object) {
            if (is_connected(&processes[index])) {
                return &processes[index];
            }
            disconnect(index--);
        }
    }
    return NULL;
}

/* The descriptors cannot be sent if one is closed. */
static bool send_request(int socket)
{
    static const int files[] = {STDOUT_FILENO, STDERR_FILENO};
    struct dm_request_message request;
    dm_request_message_prepare(&request);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&request.header);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof files), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), files, sizeof files);
    return TEMP_FAILURE_RETRY(sendmsg(socket, &request.header, MSG_NOSIGNAL)) == 1 ||
           TEMP_FAILURE_RETRY(send(socket, &request.byte, 1, MSG_NOSIGNAL)) == 1;
}

enum dm_outcome dm_process_run(void)
{
    struct dm_running *running = &dm_arena.shared->running;
    const struct dm_object *object = dm_object_at((const void *)(uintptr_t)running->launch.kernel);
    const struct process *process = object ? find_process(object) : NULL;
    if (object && !process) {
        dm_process_start(object);
        process = find_process(object);
    }
    if (!process) {
        return DM_KERNEL_NOT_RUN;
    }
    if (__fpending(stdout) > 0) { /* what the kernel prints must come after it */
        fflush(stdout);
    }
    char byte = 0;
    return send_request(process->socket) &&
                   TEMP_FAILURE_RETRY(recv(process->socket, &byte, 1, 0)) == 1
               ? DM_KERNEL_FINISHED
               : DM_PROCESS_ENDED;
}
