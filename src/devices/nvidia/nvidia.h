/* NVIDIA_GPU: its record of a GPU, and the functions of its table that have files of their own. */
#ifndef DM_DEVICES_NVIDIA_NVIDIA_H
#define DM_DEVICES_NVIDIA_NVIDIA_H

#include "devices/device.h"
#include "devices/diagnosis.h"
#include "devices/nvidia/driver.h"

extern const devmem_module dm_module_nvidia_gpu;

struct dm_cuda_gpu {
    void *context; /* the one that the OpenMP runtime allocates in */
    int number;    /* CUDA's, which need not be OpenMP's */
    bool can_prefetch;
    size_t max_pitch, multiprocessors;
    _Atomic(uint64_t) peers_tried;
    struct dm_lock event_lock;
    void *runtime_event; /* marks the end of the runtime's stream */
};

static inline struct dm_cuda_gpu *dm_cuda_gpu(const devmem_module_device *device)
{
    return device->state;
}

/* Why the runtime offers no GPU, although the driver is installed. */
struct dm_diagnosis dm_diagnose_nvidia(void);

devmem_status dm_cuda_check_health(const devmem_module_device *device);
void dm_cuda_begin_calls(const devmem_module_device *device);
void dm_cuda_end_calls(const devmem_module_device *device);
void dm_cuda_adopt_thread(const devmem_module_device *device);

devmem_status dm_cuda_stream_create(const devmem_module_device *device, void **out);
void dm_cuda_stream_destroy(const devmem_module_device *device, void *stream);
devmem_status dm_cuda_stream_wait(const devmem_module_device *device, void *stream);
devmem_status dm_cuda_event_record(const devmem_module_device *device, void **event, void *stream,
                                   bool may_spin);
devmem_status dm_cuda_event_wait(const devmem_module_device *device, void *event);
void dm_cuda_event_destroy(const devmem_module_device *device, void *event);
bool dm_cuda_runtime_is_idle(const devmem_module_device *device);
devmem_status dm_cuda_stream_follow_runtime(const devmem_module_device *device, void *stream,
                                            const devmem_module_device *other);
devmem_status dm_cuda_runtime_wait(const devmem_module_device *device, const void *address);
bool dm_cuda_can_reach(const devmem_module_device *device, const void *address);

devmem_status dm_cuda_stream_copy(const devmem_module_device *device, void *stream,
                                  devmem_module_address to, devmem_module_address from,
                                  size_t bytes);
devmem_status dm_cuda_copy_between_devices(devmem_module_address to, devmem_module_address from,
                                           size_t bytes);
devmem_status dm_cuda_copy_box(const devmem_module_device *device, devmem_module_address to,
                               devmem_module_address from, const devmem_module_box *box);
devmem_status dm_cuda_fill(const devmem_module_device *device, void *to, size_t bytes,
                           const void *pattern, size_t pattern_size);

bool dm_cuda_pin(const devmem_module_device *device, void *host, size_t bytes, bool read_only);
void dm_cuda_unpin(const devmem_module_device *device, void *host);
devmem_status dm_cuda_managed_allocate(const devmem_module_device *device, size_t bytes,
                                       void **out);
void dm_cuda_managed_free(const devmem_module_device *device, void *address);
devmem_status dm_cuda_stream_prefetch(const devmem_module_device *device, void *stream,
                                      void *address, size_t bytes,
                                      const devmem_module_device *destination);

/* Waits for the copies that this thread has begun in another context of the same GPU. */
devmem_status dm_cuda_wait_for_callers_context(const devmem_module_device *device);

#endif
