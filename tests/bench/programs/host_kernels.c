#include "host_kernels.h"

#include "../driver.h"
#include "../timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct cuda_functions standin;
static const char *real_ptx;
static struct CUfunc_st *sum_kernel;

static unsigned load_empty_kernels(struct CUmod_st **module, const void *ptx)
{
    real_ptx = ptx;
    return standin.cuModuleLoadData(module, ".version 6.0\n.target sm_60\n.address_size 64\n"
                                            ".visible .entry add_arrays()\n{\n    ret;\n}\n"
                                            ".visible .entry sum_array()\n{\n    ret;\n}\n");
}

static unsigned find_kernel(struct CUfunc_st **kernel, struct CUmod_st *module, const char *name)
{
    char entry[64];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    bench_require(strstr(real_ptx, entry), "the real PTX lacks a kernel");
    const unsigned result = standin.cuModuleGetFunction(kernel, module, name);
    if (strcmp(name, "sum_array") == 0) {
        sum_kernel = *kernel;
    }
    return result;
}

static double *download(cuda_address address, size_t count)
{
    double *values = malloc(count * sizeof *values);
    bench_require(values, "out of memory");
    CUDA(cuMemcpyDtoH_v2(values, address, count * sizeof *values));
    return values;
}

static unsigned launch_on_host(struct CUfunc_st *kernel, unsigned grid_x, unsigned grid_y,
                               unsigned grid_z, unsigned block_x, unsigned block_y,
                               unsigned block_z, unsigned shared_bytes, struct CUstream_st *stream,
                               void **parameters, void **extra)
{
    const cuda_address to = *(const cuda_address *)parameters[0];
    const cuda_address from = *(const cuda_address *)parameters[1];
    const size_t count = *(const unsigned long long *)parameters[2];
    const bool sums = kernel == sum_kernel;
    bench_require(sums ? block_x % 32 == 0 : (size_t)grid_x * block_x >= count,
                  "the grid does not suit the real kernel");

    const size_t written = sums ? 1 : count;
    double *results = download(to, written);
    double *values = download(from, count);
    for (size_t at = 0; at < count; at++) {
        results[sums ? 0 : at] += values[at];
    }
    CUDA(cuMemcpyHtoD_v2(to, results, written * sizeof *results));
    free(results);
    free(values);
    return standin.cuLaunchKernel(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                  shared_bytes, stream, parameters, extra);
}

void use_host_kernels(void)
{
    standin = cuda;
    cuda.cuModuleLoadData = load_empty_kernels;
    cuda.cuModuleGetFunction = find_kernel;
    cuda.cuLaunchKernel = launch_on_host;
}
