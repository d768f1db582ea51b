/* The plain accesses. Most are settled here, by the states of their bytes. */
#include "plugin/checker/exact/program/report.h"

#include <stdio.h>

/* The same bits in each of `bytes` states. */
#define EACH(bits) ((UINT64_MAX >> (64 - 8 * bytes)) / UINT8_MAX * (bits))

static inline __attribute__((always_inline)) bool
is_settled_on_device(const struct dm_exact_view *view, size_t offset, size_t bytes, bool writes)
{
    uint64_t states = 0;
    __builtin_memcpy(&states, view->device_states + offset, bytes);
    const uint64_t done = writes ? EACH(DM_BYTE_WRITTEN) : EACH(DM_BYTE_SEEN);
    if ((states & done) == done) {
        return true;
    }
    const uint64_t needed = writes ? EACH(DM_BYTE_MAPPED) : EACH(DM_BYTE_FILLED);
    if ((states & (needed | (writes ? 0 : done))) != needed) {
        return false;
    }
    states |= writes ? EACH(DM_BYTE_FILLED | DM_BYTE_SEEN | DM_BYTE_WRITTEN)
                     : EACH(DM_BYTE_SEEN | DM_BYTE_READ);
    __builtin_memcpy(view->device_states + offset, &states, bytes);
    /* Threads share these, so they are written only if they change. */
    unsigned char *first = &view->touched_pages[offset >> DM_VIEW_PAGE_BITS];
    unsigned char *last = &view->touched_pages[(offset + bytes - 1) >> DM_VIEW_PAGE_BITS];
    if (!(*first & *last)) {
        *first = *last = true;
    }
    return true;
}

static inline __attribute__((always_inline)) bool is_settled(const void *address, size_t bytes,
                                                             bool writes)
{
    const struct dm_exact_view *view = &DM_EXACT_VIEW;
    if (!view) {
        return true;
    }
    const size_t offset = (uintptr_t)address - view->device_start;
    if (offset < view->device_size) {
        return is_settled_on_device(view, offset, bytes, writes);
    }
    if (view->statics_size) {
        return (uintptr_t)address - view->statics_start >= view->statics_size;
    }
    const unsigned char *leaf = view->host_leaves[((uintptr_t)address >> DM_LEAF_BITS) % DM_LEAVES];
    uint64_t states = 0;
    if (leaf) {
        __builtin_memcpy(&states, leaf + (uintptr_t)address % (1 << DM_LEAF_BITS), bytes);
    }
    return !(states & EACH(DM_HOST_STALE | DM_HOST_GARBAGE |
                           (writes ? DM_HOST_BEING_USED : DM_HOST_BEING_WRITTEN)));
}

#define HOOK(name, bytes, writes)                                                                  \
    void name(const char *address);                                                                \
    void name(const char *address)                                                                 \
    {                                                                                              \
        if ((bytes) > 8 ? !is_settled(address, 8, writes) || !is_settled(address + 8, 8, writes)   \
                        : !is_settled(address, (bytes) > 8 ? 8 : (bytes), writes)) {               \
            DM_EXACT_VIEW.check(address, bytes, writes, DM_CALLER);                                \
        }                                                                                          \
    }

#define HOOKS(bytes)                                                                               \
    HOOK(__tsan_read##bytes, bytes, false)                                                         \
    HOOK(__tsan_write##bytes, bytes, true)

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
HOOK(__tsan_vptr_update, 8, true)

void __tsan_read_range(const void *address, size_t bytes);
void __tsan_write_range(const void *address, size_t bytes);
void __tsan_func_entry(void);
void __tsan_func_exit(void);
void __tsan_init(void);

void __tsan_read_range(const void *address, size_t bytes)
{
    dm_report(address, bytes, false, DM_CALLER);
}

void __tsan_write_range(const void *address, size_t bytes)
{
    dm_report(address, bytes, true, DM_CALLER);
}

/* This function's frame begins with the address of its caller's. */
void __tsan_func_entry(void)
{
    if (&DM_EXACT_VIEW && DM_EXACT_VIEW.device_size) {
        DM_EXACT_VIEW.enter_function(*(void **)__builtin_frame_address(0));
    }
}

void __tsan_func_exit(void)
{
}

/* Each file calls it as the program starts. */
void __tsan_init(void)
{
    static bool has_said;
    if (!has_said && !(&DM_EXACT_VIEW && DM_EXACT_VIEW.check)) {
        fputs(
            "devmem: warning: nothing is checked: this program was built for the exact mode, which "
            "needs `devmem run --check`\n",
            stderr);
    }
    has_said = true;
}
