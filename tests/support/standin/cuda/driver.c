/* Initialisation, the lock, the hold, fork, and the counters. */
#include "driver.h"
#include "storage.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_GPUS = 64,
    DRIVER_VERSION = 13000,
    H100_MULTIPROCESSORS = 132
};

#define H100_MEMORY ((size_t)80 << 30)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool init_called;
static CUresult init_result = CUDA_ERROR_NOT_INITIALIZED;
static struct gpu gpus[MAX_GPUS];
static int gpu_count;
static bool held;

struct standin_cuda_live driver_live;

/* The real driver answers NOT_INITIALIZED to a forked child, even to its own cuInit. The thread
 * that held the lock may not exist here. Taking the lock before the fork instead could deadlock
 * with the fork handlers of a library that calls the driver under its own lock. */
static void refuse_child(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&changed, NULL);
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
    size_t capacity = standin_setting("STANDIN_CUDA_MEMORY", H100_MEMORY, SIZE_MAX / 2);
    int multiprocessors =
        (int)standin_setting("STANDIN_CUDA_MULTIPROCESSORS", H100_MULTIPROCESSORS, 1024);
    gpu_count = (int)standin_setting("STANDIN_CUDA_DEVICES", 2, MAX_GPUS);
    for (int i = 0; i < gpu_count; i++) {
        gpus[i] =
            (struct gpu){.ordinal = i, .capacity = capacity, .multiprocessors = multiprocessors};
    }
    return gpu_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuInit(unsigned flags)
{
    ENTER_UNINITIALISED();
    REQUIRE(flags == 0);
    if (!init_called) {
        init_called = true;
        init_result = initialise();
    }
    return init_result;
}

CUresult cuDriverGetVersion(int *version)
{
    ENTER_UNINITIALISED();
    REQUIRE(version != NULL);
    *version = DRIVER_VERSION;
    return CUDA_SUCCESS;
}

pthread_mutex_t *driver_lock(void)
{
    pthread_mutex_lock(&lock);
    storage_allow_access(true);
    return &lock;
}

void driver_unlock(pthread_mutex_t *const *taken)
{
    storage_allow_access(false);
    pthread_mutex_unlock(*taken);
}

CUresult driver_check_initialised(void)
{
    return init_result == CUDA_SUCCESS ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult driver_find_gpu(CUdevice device, struct gpu **gpu)
{
    if (device < 0 || device >= gpu_count) {
        return calls_refuse(CUDA_ERROR_INVALID_DEVICE, "no such device");
    }
    *gpu = &gpus[device];
    return CUDA_SUCCESS;
}

int driver_gpu_count(void)
{
    return gpu_count;
}

void *driver_allocate(size_t bytes)
{
    return driver_need(malloc(bytes));
}

void *driver_need(void *memory)
{
    if (memory == NULL) {
        fputs("stand-in CUDA driver: the host is out of memory\n", stderr);
        abort();
    }
    return memory;
}

bool driver_held(void)
{
    return held;
}

void driver_await_change(void)
{
    pthread_cond_wait(&changed, &lock);
    storage_allow_access(true); /* The first allocation may have been made meanwhile. */
}

void driver_announce_change(void)
{
    pthread_cond_broadcast(&changed);
}

void driver_run_on_new_thread(void *(*function)(void *), void *argument, bool on_device)
{
    storage_allow_access(on_device);
    pthread_mutex_unlock(&lock);
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0) {
        fputs("stand-in CUDA driver: cannot start a thread\n", stderr);
        abort();
    }
    pthread_join(thread, NULL);
    driver_lock();
}

void standin_cuda_hold(bool hold)
{
    LOCK();
    held = hold;
    driver_announce_change();
}

void standin_cuda_get_counters(int gpu, struct standin_cuda_counters *out)
{
    LOCK();
    *out = gpu >= 0 && gpu < gpu_count ? gpus[gpu].counters : (struct standin_cuda_counters){0};
}

void standin_cuda_live(struct standin_cuda_live *out)
{
    LOCK();
    *out = driver_live;
}
