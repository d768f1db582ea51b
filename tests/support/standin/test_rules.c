/* The stand-in driver does what cuda.h allows, and refuses what it forbids. */
#include "test_standin_cuda.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void handles_and_flags_are_checked(void **state)
{
    (void)state;
    CUstream stream = new_stream();
    CUevent event = new_event(stream);
    assert_int_equal(live().streams, 1);
    assert_int_equal(live().events, 1);
    assert_invalid(cuStreamCreate(&stream, 2));
    assert_invalid(cuEventCreate(&event, 8));
    assert_invalid(cuEventCreate(&event, CU_EVENT_INTERPROCESS));
    assert_invalid(cuStreamWaitEvent(stream, event, 2));

    CUcontext primary = NULL;
    assert_ok(cuDevicePrimaryCtxRetain(&primary, GPU));
    assert_ok(cuCtxPushCurrent_v2(primary));
    assert_refused(cuEventRecord(event, CU_STREAM_LEGACY), CUDA_ERROR_INVALID_HANDLE);
    assert_ok(cuStreamWaitEvent(CU_STREAM_LEGACY, event, 0));
    assert_ok(cuCtxPopCurrent_v2(NULL));
    assert_ok(cuDevicePrimaryCtxRelease_v2(GPU));

    assert_refused(cuStreamSynchronize((CUstream)event), CUDA_ERROR_INVALID_HANDLE);
    assert_ok(cuStreamDestroy_v2(stream));
    assert_ok(cuEventDestroy_v2(event));
    assert_refused(cuStreamSynchronize(stream), CUDA_ERROR_INVALID_HANDLE);
    assert_refused(cuEventQuery(event), CUDA_ERROR_INVALID_HANDLE);
}

static void fills_are_aligned_and_in_bounds(void **state)
{
    (void)state;
    CUdeviceptr device = new_device_memory(16);
    unsigned char host[16];
    assert_ok(cuMemsetD32Async(device, 0x61626261, 3, NULL));
    assert_ok(cuMemsetD16Async(device + 12, 0x6363, 2, NULL));
    assert_ok(cuMemcpyDtoH_v2(host, device, 16));
    assert_memory_equal(host, "abbaabbaabbacccc", 16);
    assert_invalid(cuMemsetD16Async(device + 1, 0, 1, NULL));
    assert_invalid(cuMemsetD32Async(device + 2, 0, 1, NULL));
    assert_invalid(cuMemsetD32Async(device, 0, 5, NULL));
    assert_invalid(cuMemsetD8Async((uintptr_t)host, 0, 1, NULL));
}

static void rectangles_follow_their_pitches(void **state)
{
    (void)state;
    CUdeviceptr device = new_device_memory(12);
    unsigned char host[12];
    assert_ok(cuMemsetD8Async(device, '.', 12, NULL));
    CUDA_MEMCPY3D box = {
        .src = {.type = CU_MEMORYTYPE_HOST, .host = "abcd", .pitch = 1, .height = 2},
        .dst = {.x = 1,
                .y = 1,
                .type = CU_MEMORYTYPE_DEVICE,
                .device = device,
                .pitch = 2,
                .height = 3},
        .width = 1,
        .height = 2,
        .depth = 2};
    assert_ok(cuMemcpy3DAsync_v2(&box, NULL));
    CUDA_MEMCPY2D flat = {
        .src = {.x = 1, .y = 1, .type = CU_MEMORYTYPE_DEVICE, .device = device, .pitch = 2},
        .dst = {.type = CU_MEMORYTYPE_DEVICE, .device = device, .pitch = 2},
        .width = 1,
        .height = 2};
    assert_ok(cuMemcpy2DAsync_v2(&flat, NULL));
    assert_ok(cuMemcpyDtoH_v2(host, device, 12));
    assert_memory_equal(host, "a.ba.b...c.d", 12);

    box.dst.y = 2;
    box.depth = 1;
    assert_invalid(cuMemcpy3DAsync_v2(&box, NULL));
    flat.dst.x = 1;
    assert_invalid(cuMemcpy2DAsync_v2(&flat, NULL));
    flat.height = 1;
    flat.dst.x = 2;
    assert_invalid(cuMemcpy2DAsync_v2(&flat, NULL));
    flat.dst.pitch = (size_t)1 << 31;
    assert_invalid(cuMemcpy2DAsync_v2(&flat, NULL));
    flat.dst.pitch--;
    assert_ok(cuMemcpy2DAsync_v2(&flat, NULL));
}

static void registration_is_by_whole_pages(void **state)
{
    (void)state;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *host = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(host, MAP_FAILED);
    assert_int_equal(mprotect(host + page, page, PROT_READ), 0);
    CUdeviceptr device = new_device_memory(64);

    assert_invalid(cuMemHostRegister_v2(host, 16, 16));
    assert_invalid(cuMemHostRegister_v2(host, page + 1, 0));
    assert_ok(cuMemHostRegister_v2(host + page, page, CU_MEMHOSTREGISTER_READ_ONLY));
    assert_ok(cuMemHostRegister_v2(host + 8, 16, 0));
    assert_int_equal(cuMemHostRegister_v2(host + 64, 16, 0),
                     CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    assert_int_equal(live().registrations, 2);

    assert_invalid(cuMemcpyDtoHAsync_v2(host + page, device, 1, NULL));
    assert_invalid(cuMemcpyHtoD_v2(device, host, 16));
    assert_invalid(cuMemcpyHtoD_v2(device, host + 8, 17));
    assert_invalid(cuMemHostUnregister(host + 9));
    assert_ok(cuMemcpyHtoDAsync_v2(device, host + 8, 16, NULL));
    assert_invalid(cuMemHostUnregister(host + 8));
    assert_ok(cuStreamSynchronize(NULL));
    assert_ok(cuMemHostUnregister(host + 8));
    assert_refused(cuMemHostUnregister(host + 8), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    assert_ok(cuMemHostUnregister(host + page));
    munmap(host, 2 * page);
}

static void pinning_by_page_takes_in_the_neighbours(void **state)
{
    (void)state;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *host = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(host, MAP_FAILED);
    CUdeviceptr device = new_device_memory(page);
    for (int by_page = 0; by_page <= 1; by_page++) {
        setenv("STANDIN_CUDA_PIN_PAGES", by_page ? "1" : "0", 1);
        assert_ok(cuMemHostRegister_v2(host + 8, 16, 0));
        host[64] = 0;
        assert_ok(cuMemcpyHtoDAsync_v2(device, host + 64, 1, NULL));
        host[64] = 1; /* Only pinned memory is read this late. */
        assert_int_equal(device_byte(device), by_page);
        if (by_page) {
            assert_invalid(cuMemcpyHtoD_v2(device, host + 64, page));
            assert_invalid(cuMemHostUnregister(host));
        } else {
            assert_ok(cuMemcpyHtoD_v2(device, host + 64, page));
        }
        assert_ok(cuMemHostUnregister(host + 8));
    }
    unsetenv("STANDIN_CUDA_PIN_PAGES");
    munmap(host, 2 * page);
}

static void what_newer_plugins_call_works(void **state)
{
    (void)state;
    CUdeviceptr device = new_device_memory(8);
    char host[8];
    assert_ok(cuMemsetD8_v2(device, '.', 8));
    CUDA_MEMCPY2D flat = {.src = {.type = CU_MEMORYTYPE_HOST, .host = "ab", .pitch = 1},
                          .dst = {.type = CU_MEMORYTYPE_DEVICE, .device = device, .pitch = 2},
                          .width = 1,
                          .height = 2};
    assert_ok(cuMemcpy2D_v2(&flat));
    CUDA_MEMCPY3D box = {
        .src = {.type = CU_MEMORYTYPE_HOST, .host = "cd", .pitch = 1, .height = 1},
        .dst = {.x = 1, .type = CU_MEMORYTYPE_DEVICE, .device = device, .pitch = 2, .height = 2},
        .width = 1,
        .height = 1,
        .depth = 2};
    assert_ok(cuMemcpy3D_v2(&box));
    assert_ok(cuMemcpy((uintptr_t)host, device, 8));
    assert_memory_equal(host, "acb..d..", 8);

    unsigned type = 0;
    uintptr_t pinned = (uintptr_t)new_pinned_memory(1);
    assert_ok(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, device));
    assert_int_equal(type, CU_MEMORYTYPE_DEVICE);
    assert_ok(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pinned));
    assert_int_equal(type, CU_MEMORYTYPE_HOST);

    CUuuid uuids[2];
    assert_ok(cuDeviceGetUuid(&uuids[0], 0));
    assert_ok(cuDeviceGetUuid_v2(&uuids[1], 1));
    assert_memory_not_equal(&uuids[0], &uuids[1], sizeof *uuids);
    size_t limit = 0;
    assert_ok(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
    assert_ok(cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE));
    assert_int_equal(limit, 4096);
}

static void managed_memory_has_one_address(void **state)
{
    (void)state;
    CUdeviceptr managed = 0;
    assert_invalid(cuMemAllocManaged(&managed, 8, 0));
    assert_ok(cuMemAllocManaged(&managed, 8, CU_MEM_ATTACH_GLOBAL));
    assert_int_equal(live().managed, 1);
    assert_ok(cuMemsetD8Async(managed, 1, 8, NULL));
    assert_int_equal(*(unsigned char *)managed, STANDIN_GARBAGE);
    assert_ok(cuStreamSynchronize(NULL));
    assert_int_equal(*(unsigned char *)managed, 1);

    CUmemLocation gpu = {CU_MEM_LOCATION_TYPE_DEVICE, GPU};
    assert_ok(cuMemPrefetchAsync(managed, 8, CU_DEVICE_CPU, NULL));
    assert_ok(cuMemPrefetchAsync_v2(managed, 8, gpu, 0, NULL));
    assert_invalid(cuMemPrefetchAsync_v2(managed, 8, gpu, 1, NULL));
    assert_invalid(cuMemPrefetchAsync_v2(managed, 9, gpu, 0, NULL));
    assert_invalid(cuMemPrefetchAsync(new_device_memory(8), 8, GPU, NULL));
    assert_refused(cuMemPrefetchAsync(managed, 8, 2, NULL), CUDA_ERROR_INVALID_DEVICE);
    assert_ok(cuMemFree_v2(managed));
    assert_int_equal(live().managed, 0);
}

static void only_a_peer_copy_goes_between_gpus(void **state)
{
    CUdeviceptr from = new_device_memory(1);
    assert_ok(cuMemcpyHtoD_v2(from, "\1", 1));
    CUevent uploaded = new_event(NULL);
    CUcontext other = NULL;
    assert_ok(cuCtxCreate_v2(&other, 0, 0));
    CUdeviceptr to = new_device_memory(1);

    char text[16];
    int can = 0;
    assert_ok(cuDeviceGetPCIBusId(text, sizeof text, GPU));
    assert_string_equal(text, "0000:11:00.0");
    assert_ok(cuDeviceCanAccessPeer(&can, 0, GPU));
    assert_true(can);
    assert_refused(cuCtxEnablePeerAccess(other, 0), CUDA_ERROR_INVALID_CONTEXT);
    assert_ok(cuCtxEnablePeerAccess(*state, 0));
    assert_int_equal(cuCtxEnablePeerAccess(*state, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);

    assert_invalid(cuMemcpyDtoDAsync_v2(to, from, 1, NULL));
    assert_invalid(cuMemsetD8Async(from, 0, 1, NULL));
    assert_invalid(cuMemcpyPeerAsync(to, *state, from, other, 1, NULL));
    assert_ok(cuMemcpyPeerAsync(to, other, from, *state, 1, NULL));
    assert_int_equal(device_byte(to), STANDIN_GARBAGE);
    assert_ok(cuStreamWaitEvent(NULL, uploaded, 0));
    assert_ok(cuMemcpyPeerAsync(to, other, from, *state, 1, NULL));
    assert_int_equal(device_byte(to), 1);
    assert_ok(cuCtxDestroy_v2(other));
    assert_refused(cuCtxPushCurrent_v2(other), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

int run_rule_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(handles_and_flags_are_checked),           TEST(fills_are_aligned_and_in_bounds),
        TEST(rectangles_follow_their_pitches),         TEST(registration_is_by_whole_pages),
        TEST(managed_memory_has_one_address),          TEST(only_a_peer_copy_goes_between_gpus),
        TEST(pinning_by_page_takes_in_the_neighbours), TEST(what_newer_plugins_call_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
