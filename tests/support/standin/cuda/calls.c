#include "calls.h"
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In strcmp's order. */
static const char *const symbols[] = {
    "cuCtxCreate_v2",
    "cuCtxDestroy_v2",
    "cuCtxEnablePeerAccess",
    "cuCtxGetCurrent",
    "cuCtxGetDevice",
    "cuCtxPopCurrent_v2",
    "cuCtxPushCurrent_v2",
    "cuCtxSynchronize",
    "cuDeviceCanAccessPeer",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDeviceGetCount",
    "cuDeviceGetName",
    "cuDeviceGetPCIBusId",
    "cuDevicePrimaryCtxRetain",
    "cuDeviceTotalMem_v2",
    "cuDriverGetVersion",
    "cuEventCreate",
    "cuEventDestroy_v2",
    "cuEventQuery",
    "cuEventRecord",
    "cuEventSynchronize",
    "cuGetErrorString",
    "cuInit",
    "cuMemAllocManaged",
    "cuMemAlloc_v2",
    "cuMemFreeHost",
    "cuMemFree_v2",
    "cuMemGetAddressRange_v2",
    "cuMemGetInfo_v2",
    "cuMemHostAlloc",
    "cuMemHostRegister_v2",
    "cuMemHostUnregister",
    "cuMemPrefetchAsync",
    "cuMemPrefetchAsync_v2",
    "cuMemcpy2DAsync_v2",
    "cuMemcpy3DAsync_v2",
    "cuMemcpyDtoDAsync_v2",
    "cuMemcpyDtoHAsync_v2",
    "cuMemcpyDtoH_v2",
    "cuMemcpyHtoDAsync_v2",
    "cuMemcpyHtoD_v2",
    "cuMemcpyPeerAsync",
    "cuMemsetD16Async",
    "cuMemsetD32Async",
    "cuMemsetD8Async",
    "cuPointerGetAttribute",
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

static struct record records[SYMBOL_COUNT];
static struct record any;
static uint64_t violations;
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

CUresult calls_begin(const char *symbol)
{
    if (any.calls == 0) {
        read_environment();
    }
    present_symbol = symbol;
    CUresult general = count_call(&any);
    CUresult own = count_call(find(symbol));
    return own != CUDA_SUCCESS ? own : general;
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
        for (size_t i = 0; i < SYMBOL_COUNT; i++) {
            records[i].count = 0;
        }
    }
}
