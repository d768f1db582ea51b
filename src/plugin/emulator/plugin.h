/*
 * The emulated device: a libgomp plugin whose devices have their own memory, on the host's heap,
 * and run the host version of each kernel on it.
 *
 * These are the entry points that libgomp looks up. GCC installs no header for them.
 */
#ifndef DM_EMULATOR_PLUGIN_H
#define DM_EMULATOR_PLUGIN_H

#include "devices/emulator_state.h"

#include <pthread.h>
#include <stdint.h>

enum {
    DM_PAGE = 4096
};

static inline unsigned char *dm_page_start(const void *address)
{
    return (unsigned char *)((uintptr_t)address & ~(uintptr_t)(DM_PAGE - 1));
}

/* The address itself, if it is the start of a page. */
static inline unsigned char *dm_page_end(const void *address)
{
    return dm_page_start((const unsigned char *)address + DM_PAGE - 1);
}

extern struct dm_emulator_state *dm_state;
extern bool dm_checking;     /* fixed when libgomp takes the devices */
extern bool dm_is_preloaded; /* by `devmem run`, so the program's calls pass through it */

/* Whether the program has said that kernels may use the host's memory. */
extern bool dm_shares_host_memory;

void dm_read_settings(struct dm_emulator_state *state);

/* Whether this thread is working for a call to libdevmem. */
static inline bool dm_is_in_library(void)
{
    return dm_state->is_in_call && dm_state->is_in_call();
}

/* ---- notices.c: telling the user what did not run on the devices ---- */

struct dm_object;
void dm_object_has_come(const struct dm_object *object);
void dm_kernel_has_run(void);

/* ---- memory.c ---- */

/* How many bytes of device memory there are from the address to its allocation's end, or 0. */
size_t dm_allocated_from(const void *address);

void *dm_allocate_unified(size_t bytes);
void dm_free_unified(void *address);

/* ---- launch.c and identity.c ---- */

struct dm_launch {
    void (*kernel)(void *);
    void *arguments;
    intptr_t thread_limit;
    int device;
    struct dm_binding *bindings;
    size_t binding_count;
};

/* Runs the kernel, with whatever variables are in place. */
void dm_run_kernel(const struct dm_launch *launch);

/* Runs it with the device's variables in place of the host's. */
void dm_run_kernel_with_variables(const struct dm_launch *launch);

void dm_become_kernel(int device);
int dm_kernel_device(void); /* -1 on a thread of the host's */

/* Defines a mutex that a forked child finds unlocked, whatever its parent's threads were doing. */
#define DM_MUTEX(name)                                                                             \
    static pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER;                                       \
    static void reset_##name(void)                                                                 \
    {                                                                                              \
        (name) = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;                                       \
    }                                                                                              \
    __attribute__((constructor)) static void reset_##name##_after_forks(void)                      \
    {                                                                                              \
        pthread_atfork(NULL, NULL, reset_##name);                                                  \
    }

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
struct dm_extent;
int GOMP_OFFLOAD_load_image(int device, unsigned version, const void *data, struct dm_extent **out);
bool GOMP_OFFLOAD_unload_image(void);

void *GOMP_OFFLOAD_alloc(int device, size_t bytes);
bool GOMP_OFFLOAD_free(int device, void *address);
bool GOMP_OFFLOAD_host2dev(int device, void *to, const void *from, size_t bytes);
bool GOMP_OFFLOAD_dev2host(int device, void *to, const void *from, size_t bytes);
bool GOMP_OFFLOAD_dev2dev(int device, void *to, const void *from, size_t bytes);
bool GOMP_OFFLOAD_memset(int device, void *address, int value, size_t bytes);

void GOMP_OFFLOAD_run(int device, void *kernel, void *arguments, void **clauses);

#endif
