/*
 * What the API tests share. DEVMEM_TEST_MODULE names the module that device 0 must have, so that a
 * suite meant for separate memory cannot pass on the host. "GPU" means any real one.
 */
#ifndef TESTS_FIXTURE_H
#define TESTS_FIXTURE_H

#include "check.h"

#include <devmem.h>
#include <devmem/pool.h>

#define DEVICE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

/* Ends the program if device 0 is not the expected one; with status 77 if there is no GPU. */
void fixture_start(void);

/* The teardown fails a test that leaves memory in use, and restores the pool's settings. */
int fixture_setup(void **state);
int fixture_teardown(void **state);

bool has_own_memory(void);
bool has_bounded_memory(void); /* a CPU device of libomptarget has all that malloc promises */
bool is_pooled(void);
bool is_module(const char *name);

/* Each skips the test where it does not hold. */
void need_own_memory(void);
void need_pool(void);
void need_two_devices(void);

devmem_pool_stats stats_of(int device);

/* A sequence with no short period, in which different seeds differ at every index. */
unsigned char pattern_at(unsigned seed, size_t index);
void fill_pattern(void *bytes, size_t size, unsigned seed);
void check_pattern(const void *bytes, size_t first, size_t end, unsigned seed, const char *file,
                   int line);

/* bytes[first] up to bytes[end] hold what fill_pattern(bytes, ..., seed) put there. */
#define assert_pattern(bytes, first, end, seed)                                                    \
    check_pattern(bytes, first, end, seed, __FILE__, __LINE__)

/* A created buffer of bytes that hold a pattern. */
devmem_buffer *patterned_buffer(size_t size, unsigned seed);

/*
 * These reach a mapping through the OpenMP runtime alone, as a kernel would, so they do not depend
 * on what devmem believes.
 */
int runtime_number(int device); /* disabled, libomptarget does not call the host 0 */
void *runtime_address(const void *host, int device);
void peek_device(const void *host, int device, void *copy, size_t size);
void *pointer_on_device(const void *pointer_address); /* its value on device 0 */
void poke_device(const void *host, int device, const void *contents, size_t size);

/* Gives the device copy of host[first] up to host[end] a pattern, or checks that it has it. */
void poke_pattern(const void *host, int device, size_t first, size_t end, unsigned seed);
void check_device_pattern(const void *host, int device, size_t first, size_t end, unsigned seed,
                          const char *file, int line);
#define assert_device_pattern(host, device, first, end, seed)                                      \
    check_device_pattern(host, device, first, end, seed, __FILE__, __LINE__)

#endif
