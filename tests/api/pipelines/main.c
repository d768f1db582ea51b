/* The contract of pipelines, with real kernels. */
#include "job.h"

int main(void)
{
    fixture_start();
    return run_result_tests() + run_overlap_tests() + run_stopping_tests() != 0;
}
