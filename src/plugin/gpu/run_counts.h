/*
 * What the GPU plugin counts for `devmem run --gpu`. The command makes a file of this struct, and
 * names it in DEVMEM_RUN_COUNTS. Every process of the program maps it, so the counts are whole
 * however those end.
 */
#ifndef DM_PLUGIN_GPU_RUN_COUNTS_H
#define DM_PLUGIN_GPU_RUN_COUNTS_H

#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Change this with the struct. */
#define DM_RUN_COUNTS_MARK UINT64_C(0x31766F6365726D64)

struct dm_run_counts {
    uint64_t mark;
    _Atomic(uint64_t) processes; /* those that have loaded libdevmem */
    _Atomic(uint64_t) left_out;  /* processes whose plugin is off, or could not be set up */
    _Atomic(uint64_t) searches, finished_searches; /* for GPUs, by one of libgomp's plugins */
    _Atomic(uint64_t) gpus;                        /* found, by each process anew */
    _Atomic(uint64_t) kernels;                     /* OpenACC's too */
    _Atomic(uint64_t) kept_stacks;  /* launches that are known to have allocated no stacks */
    _Atomic(uint64_t) allocations;  /* by the program's directives and launches */
    _Atomic(uint64_t) reused;       /* those that the pool served with no call to the driver */
    _Atomic(uint64_t) staged_bytes; /* of pageable copies, through pinned memory */
};

/*
 * Maps the file that the variable names, or gives NULL. A process on another machine inherits the
 * name too, where it is another file or none.
 */
static inline struct dm_run_counts *dm_run_counts_map(void)
{
    const char *path = secure_getenv("DEVMEM_RUN_COUNTS");
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size != sizeof(struct dm_run_counts)) {
        return NULL;
    }
    const int file = open(path, O_RDWR | O_CLOEXEC);
    uint64_t mark = 0;
    void *shared = MAP_FAILED;
    if (file >= 0 && read(file, &mark, sizeof mark) == sizeof mark && mark == DM_RUN_COUNTS_MARK) {
        shared =
            mmap(NULL, sizeof(struct dm_run_counts), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    if (file >= 0) {
        close(file);
    }
    return shared == MAP_FAILED ? NULL : shared;
}

#endif
