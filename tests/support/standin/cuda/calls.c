#include "calls.h"
#include "driver.h"
#include "identity.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In strcmp's order. */
static const char *const symbols[] = {
    "cuCtxCreate_v2",
    "cuCtxDestroy_v2",
    "cuCtxEnablePeerAccess",
    "cuCtxGetCurrent",
    "cuCtxGetDevice",
    "cuCtxGetLimit",
    "cuCtxPopCurrent_v2",
    "cuCtxPushCurrent_v2",
    "cuCtxSetCurrent",
    "cuCtxSetLimit",
    "cuCtxSynchronize",
    "cuDeviceCanAccessPeer",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDeviceGetCount",
    "cuDeviceGetName",
    "cuDeviceGetPCIBusId",
    "cuDeviceGetUuid",
    "cuDeviceGetUuid_v2",
    "cuDevicePrimaryCtxGetState",
    "cuDevicePrimaryCtxRelease_v2",
    "cuDevicePrimaryCtxReset_v2",
    "cuDevicePrimaryCtxRetain",
    "cuDevicePrimaryCtxSetFlags_v2",
    "cuDeviceTotalMem_v2",
    "cuDriverGetVersion",
    "cuEventCreate",
    "cuEventDestroy_v2",
    "cuEventQuery",
    "cuEventRecord",
    "cuEventSynchronize",
    "cuFuncGetAttribute",
    "cuGetErrorString",
    "cuInit",
    "cuLaunchKernel",
    "cuLinkAddData",
    "cuLinkAddData_v2",
    "cuLinkComplete",
    "cuLinkCreate",
    "cuLinkCreate_v2",
    "cuLinkDestroy",
    "cuMemAllocHost_v2",
    "cuMemAllocManaged",
    "cuMemAlloc_v2",
    "cuMemFreeHost",
    "cuMemFree_v2",
    "cuMemGetAddressRange_v2",
    "cuMemGetInfo_v2",
    "cuMemHostAlloc",
    "cuMemHostGetDevicePointer_v2",
    "cuMemHostRegister_v2",
    "cuMemHostUnregister",
    "cuMemPrefetchAsync",
    "cuMemPrefetchAsync_v2",
    "cuMemcpy",
    "cuMemcpy2DAsync_v2",
    "cuMemcpy2DUnaligned_v2",
    "cuMemcpy2D_v2",
    "cuMemcpy3DAsync_v2",
    "cuMemcpy3D_v2",
    "cuMemcpyDtoDAsync_v2",
    "cuMemcpyDtoHAsync_v2",
    "cuMemcpyDtoH_v2",
    "cuMemcpyHtoDAsync_v2",
    "cuMemcpyHtoD_v2",
    "cuMemcpyPeerAsync",
    "cuMemsetD16Async",
    "cuMemsetD32Async",
    "cuMemsetD8Async",
    "cuMemsetD8_v2",
    "cuModuleGetFunction",
    "cuModuleGetGlobal_v2",
    "cuModuleLoadData",
    "cuModuleUnload",
    "cuOccupancyMaxPotentialBlockSize",
    "cuPointerGetAttribute",
    "cuStreamAddCallback",
    "cuStreamCreate",
    "cuStreamDestroy_v2",
    "cuStreamQuery",
    "cuStreamSynchronize",
    "cuStreamWaitEvent",
};

enum {
    SYMBOL_COUNT = sizeof symbols / sizeof symbols[0]
};

struct record {
    uint64_t calls;
    int skip, count;
    CUresult result;
    CUresult always;
};

bool calls_corrupt_uploads;
bool calls_ignore_waits;
CUresult calls_lasting_error;
_Thread_local bool calls_in_callback;
uint64_t calls_bytes_allocated;

static struct record records[SYMBOL_COUNT];
static struct record any;
static uint64_t violations;
static pid_t first_caller;
static _Thread_local const char *present_symbol;

static int compare(const void *symbol, const void *entry)
{
    return strcmp(symbol, *(const char *const *)entry);
}

static struct record *find(const char *symbol)
{
    if (symbol == NULL) {
        return &any;
    }
    const char *const *entry = bsearch(symbol, symbols, SYMBOL_COUNT, sizeof *symbols, compare);
    if (entry == NULL) {
        fprintf(stderr, "stand-in CUDA driver: %s is not an implemented symbol\n", symbol);
        abort();
    }
    return &records[entry - symbols];
}

static void read_environment(void)
{
    calls_corrupt_uploads = standin_setting("STANDIN_CUDA_CORRUPT", 0, 1) != 0;
    calls_ignore_waits = standin_setting("STANDIN_CUDA_IGNORE_WAITS", 0, 1) != 0;

    const char *text = getenv("STANDIN_CUDA_FAIL");
    if (text == NULL || *text == '\0') {
        return;
    }
    const char *colon = strchr(text, ':');
    char *end = NULL;
    long result = colon != NULL ? strtol(colon + 1, &end, 10) : 0;
    if (result <= 0 || result > CUDA_ERROR_UNKNOWN || *end != '\0') {
        fprintf(stderr, "STANDIN_CUDA_FAIL=%s is not symbol:result\n", text);
        abort();
    }
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%.*s", (int)(colon - text), text);
    find(symbol)->always = (CUresult)result;
}

static CUresult count_call(struct record *record)
{
    record->calls++;
    if (record->skip > 0) {
        record->skip--;
    } else if (record->count > 0) {
        record->count--;
        return record->result;
    }
    return record->always;
}

/* The errors after which cuda.h says that the process, or the context, can do no more work. */
static bool is_lasting(CUresult error)
{
    return error == CUDA_ERROR_ILLEGAL_ADDRESS || error == CUDA_ERROR_LAUNCH_TIMEOUT ||
           error == CUDA_ERROR_ASSERT ||
           (error >= CUDA_ERROR_HARDWARE_STACK_ERROR && error <= CUDA_ERROR_LAUNCH_FAILED) ||
           error == CUDA_ERROR_TENSOR_MEMORY_LEAK || error == CUDA_ERROR_MPS_CLIENT_TERMINATED ||
           error == CUDA_ERROR_EXTERNAL_DEVICE;
}

/* libgomp makes these two calls to learn whether it is in a callback. */
static CUresult refuse_in_callback(const char *symbol)
{
    if (strcmp(symbol, "cuCtxGetDevice") != 0 && strcmp(symbol, "cuMemGetAddressRange_v2") != 0) {
        calls_report("a stream's callback must not call the driver");
    }
    return CUDA_ERROR_NOT_PERMITTED;
}

CUresult calls_begin(const char *symbol)
{
    /* libgomp's exit handler would wait here for the very kernel that it runs in. */
    if (identity_in_kernel()) {
        fprintf(stderr, "stand-in CUDA driver: a kernel has exited, or called %s\n", symbol);
        fflush(stdout);
        _exit(EXIT_FAILURE);
    }
    if (any.calls == 0) {
        read_environment();
        first_caller = getpid();
    }
    present_symbol = symbol;
    CUresult general = count_call(&any);
    CUresult own = count_call(find(symbol));
    if (calls_in_callback) {
        return refuse_in_callback(symbol);
    }
    CUresult injected = own != CUDA_SUCCESS ? own : general;
    if (is_lasting(injected) && calls_lasting_error == CUDA_SUCCESS) {
        calls_lasting_error = injected;
    }
    return injected;
}

void calls_report(const char *why)
{
    violations++;
    fprintf(stderr, "stand-in CUDA driver: %s refused: %s\n", present_symbol, why);
}

uint64_t standin_cuda_calls(const char *symbol)
{
    LOCK();
    return find(symbol)->calls;
}

uint64_t standin_cuda_violations(void)
{
    LOCK();
    return violations;
}

void standin_cuda_fail(const char *symbol, int skip, int count, int result)
{
    LOCK();
    struct record *record = find(symbol);
    record->skip = skip;
    record->count = count;
    record->result = (CUresult)result;
    if (symbol == NULL && count == 0) {
        calls_lasting_error = CUDA_SUCCESS;
        for (size_t i = 0; i < SYMBOL_COUNT; i++) {
            records[i].count = 0;
        }
    }
}

/* This runs after libgomp has closed its devices. A forked child leaves the file to its parent. */
__attribute__((destructor)) static void write_report(void)
{
    const char *path = getenv("STANDIN_CUDA_REPORT");
    if (path == NULL || *path == '\0') {
        return;
    }
    LOCK();
    if (first_caller != getpid()) {
        return;
    }
    FILE *file = fopen(path, "we");
    if (file == NULL) {
        perror("stand-in CUDA driver: STANDIN_CUDA_REPORT");
        return;
    }
    for (size_t i = 0; i < SYMBOL_COUNT; i++) {
        if (records[i].calls > 0) {
            fprintf(file, "%s %" PRIu64 "\n", symbols[i], records[i].calls);
        }
    }
    fprintf(file, "calls %" PRIu64 "\n", any.calls);
    fprintf(file, "bytes_allocated_total %" PRIu64 "\n", calls_bytes_allocated);
    fprintf(file, "violations %" PRIu64 "\n", violations);
    fclose(file);
}
