/* The API suite's groups, one a file. Each gives its number of failures. */
#ifndef TESTS_SUITE_H
#define TESTS_SUITE_H

#include "fixture.h"

int run_access_model_tests(void);
int run_access_tests(void);
int run_amd_copy_tests(void);
int run_borrowing_tests(void);
int run_buffer_tests(void);
int run_copy_tests(void);
int run_device_only_tests(void);
int run_device_tests(void);
int run_fast_path_tests(void);
int run_log_tests(void);
int run_map_member_tests(void);
int run_map_range_tests(void);
int run_map_struct_tests(void);
int run_map_thread_tests(void);
int run_matrix_tests(void);
int run_overlap_tests(void);
int run_pool_tests(void);
int run_queue_tests(void);
int run_rectangle_tests(void);
int run_slice_tests(void);

#endif
