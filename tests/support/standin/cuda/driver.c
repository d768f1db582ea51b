/* Initialisation, the lock, fork, and the counters. */
#include "driver.h"

#include <pthread.h>
#include <stdint.h>

enum {
    MAX_GPUS = 64,
    DRIVER_VERSION = 13000
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool init_called;
static CUresult init_result = CUDA_ERROR_NOT_INITIALIZED;
static struct gpu gpus[MAX_GPUS];
static int gpu_count;

/* The real driver answers NOT_INITIALIZED to a forked child, even to its own cuInit. The thread
 * that held the lock may not exist here. Taking the lock before the fork instead could deadlock
 * with the fork handlers of a library that calls the driver under its own lock. */
static void refuse_child(void)
{
    pthread_mutex_init(&lock, NULL);
    init_result = CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult initialise(void)
{
    size_t error = standin_setting("STANDIN_CUDA_INIT_ERROR", CUDA_SUCCESS, CUDA_ERROR_UNKNOWN);
    if (error != CUDA_SUCCESS) {
        return (CUresult)error;
    }
    if (pthread_atfork(NULL, NULL, refuse_child) != 0) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    size_t capacity = standin_setting("STANDIN_CUDA_MEMORY", STANDIN_DEFAULT_MEMORY, SIZE_MAX / 2);
    gpu_count = (int)standin_setting("STANDIN_CUDA_DEVICES", 2, MAX_GPUS);
    for (int i = 0; i < gpu_count; i++) {
        gpus[i] = (struct gpu){.ordinal = i, .capacity = capacity};
    }
    return gpu_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuInit(unsigned flags)
{
    if (flags != 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    pthread_mutex_lock(&lock);
    if (!init_called) {
        init_called = true;
        init_result = initialise();
    }
    return driver_leave(init_result);
}

CUresult cuDriverGetVersion(int *version)
{
    if (version == NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *version = DRIVER_VERSION;
    return CUDA_SUCCESS;
}

CUresult driver_enter(void)
{
    pthread_mutex_lock(&lock);
    return init_result == CUDA_SUCCESS ? CUDA_SUCCESS : driver_leave(CUDA_ERROR_NOT_INITIALIZED);
}

CUresult driver_enter_gpu(CUdevice device, struct gpu **gpu)
{
    CUresult result = driver_enter();
    if (result != CUDA_SUCCESS) {
        return result;
    }
    if (device < 0 || device >= gpu_count) {
        return driver_leave(CUDA_ERROR_INVALID_DEVICE);
    }
    *gpu = &gpus[device];
    return CUDA_SUCCESS;
}

CUresult driver_leave(CUresult result)
{
    pthread_mutex_unlock(&lock);
    return result;
}

int driver_gpu_count(void)
{
    return gpu_count;
}

void standin_cuda_get_counters(int gpu, struct standin_cuda_counters *out)
{
    pthread_mutex_lock(&lock);
    *out = gpu >= 0 && gpu < gpu_count ? gpus[gpu].counters : (struct standin_cuda_counters){0};
    pthread_mutex_unlock(&lock);
}
