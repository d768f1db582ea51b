/* A context for each of the stand-in driver's own tests, and things to use in it. */
#include "test_standin_cuda.h"

uint64_t expected_violations;

struct standin_cuda_live live(void)
{
    struct standin_cuda_live out;
    standin_cuda_live(&out);
    return out;
}

int create_context(void **state)
{
    CUcontext context = NULL;
    assert_ok(cuInit(0));
    assert_ok(cuCtxCreate_v2(&context, 0, GPU));
    *state = context;
    expected_violations = standin_cuda_violations();
    return 0;
}

int destroy_context(void **state)
{
    struct standin_cuda_counters counters;
    assert_ok(cuCtxDestroy_v2(*state));
    standin_cuda_get_counters(GPU, &counters);
    assert_int_equal(counters.bytes_allocated, 0);
    assert_int_equal(counters.frees, counters.allocations);
    assert_int_equal(live().streams + live().events + live().registrations + live().managed, 0);
    assert_int_equal(standin_cuda_violations(), expected_violations);
    return 0;
}

CUdeviceptr new_device_memory(size_t bytes)
{
    CUdeviceptr address = 0;
    assert_ok(cuMemAlloc_v2(&address, bytes));
    return address;
}

unsigned char *new_pinned_memory(size_t bytes)
{
    void *host = NULL;
    assert_ok(cuMemHostAlloc(&host, bytes, 0));
    return host;
}

CUstream new_stream(void)
{
    CUstream stream = NULL;
    assert_ok(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUevent new_event(CUstream recorded_on)
{
    CUevent event = NULL;
    assert_ok(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    assert_ok(cuEventRecord(event, recorded_on));
    return event;
}

int device_byte(CUdeviceptr address)
{
    unsigned char byte = 0;
    assert_ok(cuMemcpyDtoH_v2(&byte, address, 1));
    return byte;
}
