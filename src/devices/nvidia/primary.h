/*
 * Which CUDA context libgomp works in. Left alone, its nvptx plugin makes one of its own and loads
 * the kernels there, so a launch fails once cudaSetDevice has made the primary context current. But
 * it adopts a context that is current when it opens the device, and devmem offers it the primary.
 */
#ifndef DM_DEVICES_NVIDIA_PRIMARY_H
#define DM_DEVICES_NVIDIA_PRIMARY_H

#include "devices/registry.h"

/* A reference to a GPU's primary context. All zero is none. */
struct dm_primary {
    void *context;
    int gpu;
};

/* Whether libgomp opens NVIDIA GPUs through the GPU plugin. Set as the runtime starts. */
extern atomic_bool dm_plugin_opens_nvptx;

/* By device id, the primary contexts that detection has had libgomp adopt, with the plugin off. */
extern struct dm_primary dm_offered_primary[DM_DEVICES_MAX];

/*
 * Makes the primary context of the GPU with this CUDA number current, in place of any other GPU's.
 * Gives none if the thread has a context of that GPU already, or if the driver refuses.
 */
struct dm_primary dm_primary_enter(int ordinal);

/* Takes the context off this thread, if it is current here. */
void dm_primary_leave(struct dm_primary primary);

void dm_primary_release(struct dm_primary primary);

/* Whether cudaDeviceReset has destroyed all that was in it. */
bool dm_primary_was_reset(struct dm_primary primary);

/* Whether the driver still works in it, as it does not after a kernel's fault. False for none. */
bool dm_primary_is_healthy(struct dm_primary primary);

/*
 * Makes the context current and leaves it so, as libgomp would. False if the thread has another
 * context of the same GPU, which libgomp would use instead, or if the driver refuses.
 */
bool dm_cuda_attach(void *context, int gpu);

#endif
