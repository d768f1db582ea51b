/* What the files of the stand-in driver's own test share. */
#ifndef TEST_STANDIN_CUDA_H
#define TEST_STANDIN_CUDA_H

#include "cuda/api.h"
#include "standin_cuda.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define assert_ok(call) assert_int_equal(call, CUDA_SUCCESS)

/* The call gives `result`, and counts as one violation. */
#define assert_refused(call, result)                                                               \
    do {                                                                                           \
        assert_int_equal(call, result);                                                            \
        assert_int_equal(standin_cuda_violations(), ++expected_violations);                        \
    } while (0)

#define assert_invalid(call) assert_refused(call, CUDA_ERROR_INVALID_VALUE)

/* Runs in a fresh context on GPU, which is its state. */
#define TEST(name) cmocka_unit_test_setup_teardown(name, create_context, destroy_context)

enum {
    GPU = 1
};

extern uint64_t expected_violations;

int create_context(void **state);
int destroy_context(void **state);

struct standin_cuda_live live(void);

/* Each lasts as long as the current context. */
CUdeviceptr new_device_memory(size_t bytes);
unsigned char *new_pinned_memory(size_t bytes);
CUstream new_stream(void);
CUevent new_event(CUstream recorded_on);

/* Waits for the legacy stream only. */
int device_byte(CUdeviceptr address);

int run_ordering_tests(void);
int run_rule_tests(void);
int run_kernel_tests(void);
int run_primary_context_tests(void);
int run_control_tests(void);

/* For a run with the environment's faults set. */
int run_fault_tests(void);

/* For a run whose report is then read. */
int make_calls_to_report(void);

#endif
