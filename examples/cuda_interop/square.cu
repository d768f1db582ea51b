#include "square.h"

#include <cuda.h>
#include <cuda_runtime.h>

static __global__ void square(unsigned *values, unsigned count)
{
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) {
        values[index] *= values[index];
    }
}

bool square_suits_driver(void)
{
    int version = 0;
    return cuDriverGetVersion(&version) == CUDA_SUCCESS && version / 1000 >= CUDART_VERSION / 1000;
}

/* The CUDA runtime works in whichever context is current. Between the push and the pop, make no
 * OpenMP or devmem call. */
const char *square_launch(void *context, void *stream, unsigned *values, unsigned count)
{
    if (cuCtxPushCurrent(static_cast<CUcontext>(context)) != CUDA_SUCCESS) {
        return "the context cannot be made current";
    }
    const unsigned threads = 256;
    const unsigned blocks = (count + threads - 1) / threads;
    square<<<blocks, threads, 0, static_cast<cudaStream_t>(stream)>>>(values, count);
    const cudaError_t error = cudaGetLastError();

    CUcontext popped = nullptr;
    if (cuCtxPopCurrent(&popped) != CUDA_SUCCESS) {
        return "the context cannot be popped";
    }
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
