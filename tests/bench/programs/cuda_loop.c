/*
 * The same program, written by hand on the CUDA driver. It waits for each kernel, as a target
 * region does, and allocates on each enter, as the program asks.
 */
#include "way.h"

#include "host_kernels.h"
#include "kernels_ptx.h"

enum {
    BLOCK_THREADS = 256, /* whole warps, which the sum needs */
    SUM_BLOCKS_MAX = 1024
};

static struct CUfunc_st *add, *sum;
static cuda_address total;

void way_open(void)
{
    int gpu = 0;
    struct CUctx_st *context = NULL;
    struct CUmod_st *module = NULL;
    if (cuda_is_standin()) {
        use_host_kernels();
    }
    CUDA(cuDeviceGet(&gpu, 0));
    CUDA(cuDevicePrimaryCtxRetain(&context, gpu));
    CUDA(cuCtxPushCurrent_v2(context));
    CUDA(cuModuleLoadData(&module, kernels_ptx));
    CUDA(cuModuleGetFunction(&add, module, "add_arrays"));
    CUDA(cuModuleGetFunction(&sum, module, "sum_array"));
    CUDA(cuMemAlloc_v2(&total, sizeof(double)));
}

static size_t bytes_of(const struct array *array)
{
    return array->count * sizeof *array->host;
}

void way_upload(struct array *array)
{
    CUDA(cuMemcpyHtoD_v2(array->device, array->host, bytes_of(array)));
}

void way_download(struct array *array)
{
    CUDA(cuMemcpyDtoH_v2(array->host, array->device, bytes_of(array)));
}

void way_enter(struct array *array)
{
    CUDA(cuMemAlloc_v2(&array->device, bytes_of(array)));
    way_upload(array);
}

void way_exit(struct array *array)
{
    way_download(array);
    CUDA(cuMemFree_v2(array->device));
}

void way_map_and_unmap(struct array *array)
{
    way_enter(array);
    way_exit(array);
}

void way_start_upload(struct array *array)
{
    CUDA(cuMemcpyHtoDAsync_v2(array->device, array->host, bytes_of(array), NULL));
}

void way_finish_upload(void)
{
    CUDA(cuStreamSynchronize(NULL));
}

/* Both kernels take an address to write to, an array to read, and its count. */
static void launch(struct CUfunc_st *kernel, size_t blocks, cuda_address to,
                   const struct array *from)
{
    unsigned long long values[] = {to, from->device, from->count};
    void *parameters[] = {&values[0], &values[1], &values[2]};
    CUDA(cuLaunchKernel(kernel, (unsigned)blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, NULL, parameters,
                        NULL));
}

static size_t blocks_for(const struct array *array)
{
    return (array->count + BLOCK_THREADS - 1) / BLOCK_THREADS;
}

void way_add(struct array *y, const struct array *x)
{
    launch(add, blocks_for(x), y->device, x);
    CUDA(cuCtxSynchronize());
}

void way_add_in_one_team(struct array *y, const struct array *x)
{
    way_add(y, x);
}

/* The three calls share the default stream, so the download waits for the kernel. */
double way_sum(const struct array *y)
{
    double result = 0;
    CUDA(cuMemsetD32Async(total, 0, sizeof result / 4, NULL));
    launch(sum, blocks_for(y) < SUM_BLOCKS_MAX ? blocks_for(y) : SUM_BLOCKS_MAX, total, y);
    CUDA(cuMemcpyDtoH_v2(&result, total, sizeof result));
    return result;
}
