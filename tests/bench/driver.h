/* NVIDIA's driver, found at run time, so that the benchmarks build with no CUDA toolkit. */
#ifndef BENCH_DRIVER_H
#define BENCH_DRIVER_H

#include <stdbool.h>
#include <stddef.h>

struct CUctx_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;

typedef unsigned long long cuda_address;

/* Each function under the name that the driver exports, with its parameters. */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuInit, unsigned)                                                                            \
    X(cuGetErrorString, unsigned, const char **)                                                   \
    X(cuDeviceGet, int *, int)                                                                     \
    X(cuDeviceGetName, char *, int, int)                                                           \
    X(cuDevicePrimaryCtxRetain, struct CUctx_st **, int)                                           \
    X(cuCtxPushCurrent_v2, struct CUctx_st *)                                                      \
    X(cuCtxPopCurrent_v2, struct CUctx_st **)                                                      \
    X(cuCtxSynchronize, void)                                                                      \
    X(cuMemAlloc_v2, cuda_address *, size_t)                                                       \
    X(cuMemFree_v2, cuda_address)                                                                  \
    X(cuMemHostAlloc, void **, size_t, unsigned)                                                   \
    X(cuMemFreeHost, void *)                                                                       \
    X(cuMemcpyHtoD_v2, cuda_address, const void *, size_t)                                         \
    X(cuMemcpyDtoH_v2, void *, cuda_address, size_t)                                               \
    X(cuMemcpyHtoDAsync_v2, cuda_address, const void *, size_t, struct CUstream_st *)              \
    X(cuMemcpyDtoHAsync_v2, void *, cuda_address, size_t, struct CUstream_st *)                    \
    X(cuMemsetD32Async, cuda_address, unsigned, size_t, struct CUstream_st *)                      \
    X(cuStreamCreate, struct CUstream_st **, unsigned)                                             \
    X(cuStreamDestroy_v2, struct CUstream_st *)                                                    \
    X(cuStreamSynchronize, struct CUstream_st *)                                                   \
    X(cuModuleLoadData, struct CUmod_st **, const void *)                                          \
    X(cuModuleGetFunction, struct CUfunc_st **, struct CUmod_st *, const char *)                   \
    X(cuLaunchKernel, struct CUfunc_st *, unsigned, unsigned, unsigned, unsigned, unsigned,        \
      unsigned, unsigned, struct CUstream_st *, void **, void **)

enum {
    CUDA_STREAM_NON_BLOCKING = 1
};

#define CUDA_MEMBER(name, ...) unsigned (*name)(__VA_ARGS__); /* NOLINT(*-macro-parentheses) */
extern struct cuda_functions {
    CUDA_FUNCTIONS(CUDA_MEMBER)
} cuda;

/* Fills in `cuda`, and starts the driver. It gives false if there is no driver or no GPU. */
bool cuda_load(void);

/* Calls the driver, as in CUDA(cuMemFree_v2(address)), and ends the benchmark if that fails. */
#define CUDA(call) cuda_check(cuda.call, #call)
void cuda_check(unsigned result, const char *call);

/* Whether the loaded driver is the tests' stand-in, whose times say nothing about a GPU. */
bool cuda_is_standin(void);

/* Says so, if the driver is the stand-in. */
void cuda_label_standin(void);

/* Stores the address of one more of the loaded driver's functions, or ends the benchmark. */
void cuda_find(const char *name, void *function);

#endif
