/*
 * The writer of trace files. The library and the emulator each compile it in; in a process that has
 * both, they point at one dm_trace_file. docs/traces.md describes the format.
 */
#ifndef DM_BASE_TRACE_FILE_H
#define DM_BASE_TRACE_FILE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    DM_TRACE_PATH_MAX = 4096,
    DM_TRACE_LABEL_MAX = 128,
    DM_TRACE_NO_DEVICE = -1
};

enum dm_trace_state {
    DM_TRACE_OFF,
    /* The first event opens it, so a process that merely inherits DEVMEM_TRACE spares the file. */
    DM_TRACE_ARMED,
    DM_TRACE_OPEN
};

/* A change to this needs a new name for devmem_emulator_share_trace(). */
struct dm_trace_file {
    pthread_mutex_t lock;
    atomic_int state;
    atomic_bool sees_kernels;
    bool has_said_so;
    int descriptor;
    dev_t filesystem;
    ino_t inode;
    off_t end; /* of the last event */
    uint64_t origin;
    char path[DM_TRACE_PATH_MAX];
};

/* Members that are 0 or NULL are left out of the file, but for `device` and `bytes`. */
struct dm_trace_event {
    const char *name;
    uint64_t start, end; /* from dm_trace_now(); with no start, it is an instant: now */
    int device;
    const char *call;
    const char *label;
    uint64_t buffer, source, address, hash;
    uint64_t offset, bytes, span, source_device_plus_1;
    uint64_t site;   /* an address in the program's call */
    uint64_t clause; /* which of a directive's arrays, from 1 */
    bool queued, directive, borrowed, kept, packed;
};

extern struct dm_trace_file *_Atomic dm_trace_file;

static inline bool dm_trace_file_is_active(void)
{
    return dm_trace_file->state != DM_TRACE_OFF;
}

uint64_t dm_trace_now(void);

/* Never 0. */
uint64_t dm_trace_hash(const void *bytes, size_t count);

/* Reads DEVMEM_TRACE. */
void dm_trace_file_arm(void);

/* Gives 0 or an errno: EALREADY if one is open, EWOULDBLOCK if another process has the file. */
int dm_trace_file_open(const char *path);
const char *dm_trace_file_explain(int error);

void dm_trace_file_write(const struct dm_trace_event *event);
void dm_trace_file_close(void);

/* Defined by whoever compiles the writer in: tells the user why the trace has ended. */
void dm_trace_complain(const char *message);

/*
 * The emulator's. Gives the file that both are to use: its own if that is open, else `offered`.
 * What the library does while `is_in_library()`, it records itself. The library calls this again
 * whenever it starts a trace.
 */
struct dm_trace_file *devmem_emulator_share_trace(struct dm_trace_file *offered,
                                                  bool (*is_in_library)(void));

#endif
