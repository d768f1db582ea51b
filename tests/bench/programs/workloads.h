/* The work that every way does. Each piece checks its own answers. */
#ifndef BENCH_PROGRAMS_WORKLOADS_H
#define BENCH_PROGRAMS_WORKLOADS_H

#include "../timing.h"

enum operation {
    ADD, /* one kernel, y += x */
    ADD_IN_ONE_TEAM,
    STEP,           /* y += x, and a second kernel that sums y */
    MAPPING_STEP,   /* that, between an enter and an exit of y */
    MAP_AND_UNMAP,  /* y goes up and comes back */
    UPLOAD,         /* of y */
    DOWNLOAD,       /* of y */
    QUEUED_UPLOAD,  /* started, and waited for */
    QUEUED_THEN_ADD /* the upload of a third array is started, and waited for after the kernel */
};

struct workload {
    enum operation operation;
    size_t bytes; /* of each array */
    bool pinned;
};

void workload_begin(struct workload workload);
void workload_run(size_t repeats);

/* Ends the program if an answer is wrong. */
void workload_end(void);

#endif
