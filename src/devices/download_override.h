/*
 * Only libgomp knows whether an `exit data` ends its mapping, and it shows that by downloading.
 * Where it would download the wrong bytes, devmem has the GPU plugin or the emulator copy others
 * instead.
 */
#ifndef DM_DEVICES_DOWNLOAD_OVERRIDE_H
#define DM_DEVICES_DOWNLOAD_OVERRIDE_H

#include <stdbool.h>
#include <stddef.h>

/* Copies one run of bytes, and gives false if that has failed. */
typedef bool dm_piece_fn(void *context, void *to, const void *from, size_t bytes);

/* While a thread has one of these, the plugin calls it in place of that thread's downloads. */
struct dm_download_override {
    bool (*run)(struct dm_download_override *self, dm_piece_fn *download, void *context);
};

#endif
