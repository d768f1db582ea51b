/*
 * The emulated device: a libgomp plugin whose devices have their own memory, on the host's heap,
 * and run the host version of each kernel on it.
 *
 * These are the entry points that libgomp looks up. GCC installs no header for them.
 */
#ifndef DM_EMULATOR_PLUGIN_H
#define DM_EMULATOR_PLUGIN_H

#include "devices/emulator_state.h"

extern struct dm_emulator_state *dm_state;
extern bool dm_checking; /* fixed when libgomp takes the devices */

void dm_read_settings(struct dm_emulator_state *state);

void dm_become_kernel(int device);
int dm_kernel_device(void); /* -1 on a thread of the host's */

/* The function that this object's own of that name stands in front of. */
#define DM_NEXT(name)                                                                              \
    __extension__({                                                                                \
        static _Atomic(void *) next;                                                               \
        void *found = next;                                                                        \
        if (!found) {                                                                              \
            found = dlsym(RTLD_NEXT, #name);                                                       \
            next = found;                                                                          \
        }                                                                                          \
        (__typeof__(&(name)))found;                                                                \
    })

unsigned GOMP_OFFLOAD_version(void);
const char *GOMP_OFFLOAD_get_name(void);
unsigned GOMP_OFFLOAD_get_caps(void);
int GOMP_OFFLOAD_get_type(void);
int GOMP_OFFLOAD_get_num_devices(unsigned requirements);
bool GOMP_OFFLOAD_init_device(int device);
bool GOMP_OFFLOAD_fini_device(int device);
int GOMP_OFFLOAD_load_image(void);
bool GOMP_OFFLOAD_unload_image(void);

void *GOMP_OFFLOAD_alloc(int device, size_t bytes);
bool GOMP_OFFLOAD_free(int device, void *address);
bool GOMP_OFFLOAD_host2dev(int device, void *to, const void *from, size_t bytes);
bool GOMP_OFFLOAD_dev2host(int device, void *to, const void *from, size_t bytes);
bool GOMP_OFFLOAD_dev2dev(int device, void *to, const void *from, size_t bytes);
bool GOMP_OFFLOAD_memset(int device, void *address, int value, size_t bytes);

void GOMP_OFFLOAD_run(int device, void *kernel, void *variables, void **arguments);

#endif
