/* The pages behind device memory. They read as STANDIN_GARBAGE, and take none of the host's memory
 * until they are written. Where the processor has protection keys, only the driver and kernels can
 * touch them. */
#ifndef STANDIN_CUDA_STORAGE_H
#define STANDIN_CUDA_STORAGE_H

#include <stdbool.h>
#include <stddef.h>

struct block;

/* Gives `bytes` of a block, or NULL if the host is full. `bytes` is a multiple of 256. */
unsigned char *storage_take(size_t bytes, struct block **block);
void storage_give_back(struct block *block);

/* Lets this thread, and the threads that it then starts, touch device memory, or stops that. */
void storage_allow_access(bool allow);

#endif
