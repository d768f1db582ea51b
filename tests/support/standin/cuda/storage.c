#include "storage.h"
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    GARBAGE_BYTES = 8 << 20,
    SHARED_BLOCK_BYTES = 1 << 20,
    MAX_SHARING_BYTES = 64 << 10, /* A larger allocation has a block to itself. */
    GUARD_BYTES = 64 << 10,
    QUARANTINED_BLOCKS = 64
};

struct block {
    unsigned char *start;
    size_t bytes, taken, users;
};

static int garbage_file = -1;
static int key = -1;
static struct block *shared;

/* The addresses of the latest freed blocks stay out of use, so that a use after free fails. */
static struct block quarantine[QUARANTINED_BLOCKS];
static size_t freed_blocks;

static void prepare(void)
{
    static unsigned char piece[64 << 10];
    memset(piece, STANDIN_GARBAGE, sizeof piece);
    garbage_file = memfd_create("stand-in GPU memory", MFD_CLOEXEC);
    for (size_t written = 0; written < GARBAGE_BYTES; written += sizeof piece) {
        if (write(garbage_file, piece, sizeof piece) != sizeof piece) {
            perror("stand-in CUDA driver: the file behind device memory");
            abort();
        }
    }
    key = pkey_alloc(0, 0);
}

/* With a `start`, this drops the pages that were there. */
static void *reserve(void *start, size_t bytes)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start != NULL ? MAP_FIXED : 0);
    return mmap(start, bytes, PROT_NONE, flags, -1, 0);
}

/* A block is private copies of the garbage file, end to end, and then a guard. */
static struct block *map_block(size_t bytes)
{
    if (garbage_file < 0) {
        prepare();
    }
    unsigned char *start = reserve(NULL, bytes + GUARD_BYTES);
    if (start == MAP_FAILED) {
        return NULL;
    }
    const int protection = PROT_READ | PROT_WRITE;
    bool mapped = true;
    for (size_t done = 0; mapped && done < bytes; done += GARBAGE_BYTES) {
        size_t piece = bytes - done < GARBAGE_BYTES ? bytes - done : GARBAGE_BYTES;
        mapped = mmap(start + done, piece, protection, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
                      garbage_file, 0) != MAP_FAILED;
    }
    if (!mapped || (key >= 0 && pkey_mprotect(start, bytes, protection, key) != 0)) {
        munmap(start, bytes + GUARD_BYTES);
        return NULL;
    }
    struct block *block = driver_allocate(sizeof *block);
    *block = (struct block){.start = start, .bytes = bytes, .users = 1};
    return block;
}

unsigned char *storage_take(size_t bytes, struct block **block)
{
    if (bytes > MAX_SHARING_BYTES) {
        *block = map_block(bytes);
        return *block != NULL ? (*block)->start : NULL;
    }
    if (shared != NULL && bytes > shared->bytes - shared->taken) {
        storage_give_back(shared);
        shared = NULL;
    }
    if (shared == NULL) {
        shared = map_block(SHARED_BLOCK_BYTES);
    }
    if (shared == NULL) {
        return NULL;
    }
    *block = shared;
    shared->users++;
    shared->taken += bytes;
    return shared->start + shared->taken - bytes;
}

void storage_give_back(struct block *block)
{
    if (--block->users > 0) {
        return;
    }
    struct block *oldest = &quarantine[freed_blocks++ % QUARANTINED_BLOCKS];
    if (oldest->start != NULL) {
        munmap(oldest->start, oldest->bytes + GUARD_BYTES);
    }
    reserve(block->start, block->bytes);
    *oldest = *block;
    free(block);
}

void storage_allow_access(bool allow)
{
    if (key >= 0) {
        pkey_set(key, allow ? 0 : PKEY_DISABLE_ACCESS);
    }
}
