/*
 * One way of driving the GPU. The program in program.c is linked once with each of them:
 * directives.c, api.c and cuda_loop.c. Every function returns when its work is done, unless it says
 * otherwise, and ends the program if that fails.
 */
#ifndef BENCH_PROGRAMS_WAY_H
#define BENCH_PROGRAMS_WAY_H

#include "../driver.h"

struct array {
    double *host;
    size_t count;
    bool pinned;
    struct devmem_buffer *buffer; /* only the API has this */
    cuda_address device;          /* and only the CUDA loop this */
};

/* Opens the GPU, and checks that kernels run on it. */
void way_open(void);

/* Gives host memory to an array whose count and `pinned` are set, and takes it away again. */
void way_create(struct array *array);
void way_destroy(struct array *array);

/* Entering allocates device memory and uploads. Exiting downloads and frees. */
void way_enter(struct array *array);
void way_exit(struct array *array);

/* The same two in a row, for an array that has not been entered. The API maps it by address. */
void way_map_and_unmap(struct array *array);

void way_upload(struct array *array);
void way_download(struct array *array);

/* The first may return before the upload has ended, and the second waits for that. */
void way_start_upload(struct array *array);
void way_finish_upload(void);

/* The two kernels, on arrays that have been entered. The first adds x to y. */
void way_add(struct array *y, const struct array *x);
double way_sum(const struct array *y);

/* Only for arrays of a few elements. libgomp otherwise fills the GPU with teams, however few. */
void way_add_in_one_team(struct array *y, const struct array *x);

#endif
