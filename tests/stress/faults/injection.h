/* Making the shipped library's requests fail, and counting what it holds. */
#ifndef FAULTS_INJECTION_H
#define FAULTS_INJECTION_H

#include <stdatomic.h>
#include <stdbool.h>

enum source {
    /* devmem's own calls. */
    HOST_MEMORY,
    DEVICE_MEMORY,
    RUNTIME_CALL,
    DRIVER_CALL,
    THREAD_START,
    OWN_SOURCES,
    /* libgomp's, on devmem's behalf. Only these may end the process. */
    GOMP_HOST_MEMORY = OWN_SOURCES,
    GOMP_CONTEXT,
    GOMP_ALLOCATION,
    GOMP_UPLOAD,
    GOMP_DOWNLOAD,
    GOMP_FREE,
    SOURCES
};

#define SOURCE(source) (1U << (source))
#define ALL_OWN_SOURCES (SOURCE(OWN_SOURCES) - 1)

extern const char *const source_names[SOURCES];

/* Of the requests to `sources` while it is armed, the `nth` fails, and perhaps all after it. */
struct fault {
    unsigned sources;
    unsigned nth; /* from 1; 0 is never */
    bool persists;
};

/* What a run has met. It is in memory that outlasts the run's process. */
struct tally {
    atomic_uint requests[SOURCES];
    atomic_uint failures;
    bool runtime_exited;
};

/* What devmem has taken and not given back. */
struct holdings {
    atomic_long host_blocks, host_mappings, device_blocks, unjoined_threads, running_threads;
    atomic_ulong refused_frees, refused_unified_frees; /* GOMP_FREE strikes devmem's own too */
};
extern struct holdings holdings;

/* Once for libdevmem and its like, and once for libgomp, before the first device call. */
void injection_install(const char *soname);
void injection_install_in_libgomp(void);

void injection_plan(struct fault fault, struct tally *out);
void injection_arm(void);

/* Gives the set of sources that have failed since the last arming. */
unsigned injection_disarm(void);

/* Set by a failed wait. That has waited all the same, so no bytes would show it being ignored. */
extern atomic_bool wait_has_failed;

/* For driver_calls.c. The first counts a request, and tells whether it is to fail. */
bool injection_strikes(enum source source);
void *find_symbol(void *library, const char *name);

#endif
