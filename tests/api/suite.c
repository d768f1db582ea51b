/* The API suite. It has no kernel, so it runs on every kind of device, stand-ins too. */
#include "suite.h"

int main(void)
{
    fixture_start();
    const int failures =
        run_buffer_tests() + run_device_tests() + run_matrix_tests() + run_overlap_tests() +
        run_pool_tests() + run_log_tests() + run_copy_tests() + run_rectangle_tests() +
        run_slice_tests() + run_device_only_tests() + run_queue_tests() + run_access_tests() +
        run_access_model_tests() + run_amd_copy_tests() + run_map_range_tests() +
        run_map_struct_tests() + run_map_member_tests() + run_map_thread_tests() +
        run_borrowing_tests() + run_fast_path_tests(); /* last, as pinning in place is for good */
    return failures != 0;
}
