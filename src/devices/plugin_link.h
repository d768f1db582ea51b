/* What the GPU plugin, which lies above every other layer, tells the devices and the buffers. */
#ifndef DM_DEVICES_PLUGIN_LINK_H
#define DM_DEVICES_PLUGIN_LINK_H

#include "devices/download_override.h"
#include "devices/registry.h"

/* By device id. The plugin sets one before the device's first allocation returns. */
extern atomic_bool dm_plugin_serves[DM_DEVICES_MAX];

/*
 * libgomp ends the process if a directive's copy fails. While this thread's pointer is set, the
 * plugin stores the failure there instead, sets the last error, and tells libgomp that all is well.
 */
extern DM_THREAD_LOCAL devmem_status *dm_directive_failure;

extern DM_THREAD_LOCAL struct dm_download_override *dm_download_override;

/* Whether the process has loaded the real libgomp plugin of that name. */
bool dm_has_loaded_real_plugin(const char *name);

/* Whether a library is devmem's emulator, which takes a real plugin's name. */
bool dm_is_emulator(void *library);

#endif
