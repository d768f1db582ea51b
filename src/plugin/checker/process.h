/*
 * The process in which kernels run. It is forked before the program has any memory of its own, and
 * keeps clear of the addresses that the program will use, so a host pointer faults there as it does
 * on a GPU. Kernels of a library that is loaded later get another, which can hide less.
 */
#ifndef DM_CHECKER_PROCESS_H
#define DM_CHECKER_PROCESS_H

#include <stdbool.h>
#include <sys/socket.h>

extern bool dm_is_kernel_process;

/* What asks for a kernel to be run: one byte, with room for two descriptors. */
struct dm_request_message {
    struct msghdr header;
    struct iovec data;
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(2 * sizeof(int))];
    char byte;
};

static inline void dm_request_message_prepare(struct dm_request_message *message)
{
    *message = (struct dm_request_message){.data = {&message->byte, 1}};
    message->header = (struct msghdr){.msg_iov = &message->data,
                                      .msg_iovlen = 1,
                                      .msg_control = message->rights,
                                      .msg_controllen = sizeof message->rights};
}

/* ---- process.c: the program's side ---- */

/*
 * Starts the process for the kernels of one library. With NULL, before the program begins, it does
 * so for all the libraries that are loaded.
 */
struct dm_object;
void dm_process_start(const struct dm_object *library);

enum dm_outcome {
    DM_KERNEL_NOT_RUN, /* there is no process for it, and none can be started */
    DM_KERNEL_FINISHED,
    DM_PROCESS_ENDED,
};

/* Runs the kernel that the arena describes. The caller holds the kernel lock. */
enum dm_outcome dm_process_run(void);

/* Each process ends when it loses its last connection. */
void dm_processes_disconnect(void);

/* ---- server.c and isolation.c: the kernels' side ---- */

/* Runs a kernel for each byte that comes from the socket, and answers with one. */
_Noreturn void dm_serve(int socket, bool is_early);

/* For a kernel that cannot go on. The program's process then reports its sightings. */
_Noreturn void dm_end_failed_kernel(void);

/* Has the heap's next blocks come from beyond its present end. */
void dm_isolation_retire_heap(void);

/* Keeps the process's own mappings away from where the program's will be. */
void dm_isolation_reserve_addresses(void);

/* Closes the program's heap and first stack. It must not be called on that stack. */
void dm_isolation_hide_host(bool is_early);

#endif
