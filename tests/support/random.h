/* Seeded random numbers that are the same on every machine. */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* DEVMEM_TEST_SEED, in decimal or with 0x, or else the test's usual seed. */
static inline uint64_t random_seed(uint64_t usual)
{
    const char *text = getenv("DEVMEM_TEST_SEED");
    return text ? strtoull(text, NULL, 0) : usual;
}

/* Whether DEVMEM_TEST_LONG asks for a randomised test's full length. */
static inline bool random_run_is_long(void)
{
    const char *text = getenv("DEVMEM_TEST_LONG");
    return text && strcmp(text, "1") == 0;
}

/* The high half of a 64-bit linear congruential generator. */
static inline uint32_t random_next(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 32);
}

/* From 0 to `bound` - 1; `bound` is at most 2^32. */
static inline size_t random_below(uint64_t *state, size_t bound)
{
    return (size_t)((uint64_t)random_next(state) * bound >> 32);
}

/* From 2^low to 2^high, with each power of two equally likely. */
static inline size_t random_size(uint64_t *state, unsigned low, unsigned high)
{
    const size_t base = (size_t)1 << (low + random_below(state, high - low));
    return base + random_below(state, base);
}

#endif
