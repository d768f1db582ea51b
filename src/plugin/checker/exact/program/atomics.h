/* The compiler hands atomic operations over whole. Each is made with the strongest order. */
#ifndef DM_CHECKER_EXACT_PROGRAM_ATOMICS_H
#define DM_CHECKER_EXACT_PROGRAM_ATOMICS_H

#include "plugin/checker/exact/program/report.h"

/*
 * GCC makes an `omp atomic` update of a floating-point number, as a reduction ends with, from a
 * load that it reports and an exchange that it does not. So on a device a load counts as a write
 * too.
 */
static inline bool dm_is_on_device(const volatile void *address)
{
    return &DM_EXACT_VIEW &&
           (DM_EXACT_VIEW.statics_size ||
            (uintptr_t)address - DM_EXACT_VIEW.device_start < DM_EXACT_VIEW.device_size);
}

/* Atomic operations in two kernels do not race with each other. */
static inline void dm_note_atomic(const volatile void *address)
{
    const size_t offset = &DM_EXACT_VIEW ? (uintptr_t)address - DM_EXACT_VIEW.device_start : 0;
    if (&DM_EXACT_VIEW && offset < DM_EXACT_VIEW.device_size &&
        (DM_EXACT_VIEW.device_states[offset] & DM_BYTE_MAPPED)) {
        __atomic_fetch_or(&DM_EXACT_VIEW.device_states[offset], DM_BYTE_ATOMIC, __ATOMIC_RELAXED);
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type */
#define DM_ATOMIC(result, name, parameters, reads, writes, action)                                 \
    result name parameters;                                                                        \
    result name parameters                                                                         \
    {                                                                                              \
        dm_report(address, (reads) ? sizeof *address : 0, false, DM_CALLER);                       \
        dm_report(address, (writes) ? sizeof *address : 0, true, DM_CALLER);                       \
        dm_note_atomic(address);                                                                   \
        action;                                                                                    \
    }

#define DM_ATOMIC_UPDATE(bits, type, name)                                                         \
    DM_ATOMIC(type, __tsan_atomic##bits##_##name, (type * address, type value), true, true,        \
              return __atomic_##name(address, value, __ATOMIC_SEQ_CST))

#define DM_ATOMIC_COMPARE(bits, type, strength)                                                    \
    DM_ATOMIC(bool, __tsan_atomic##bits##_compare_exchange_##strength,                             \
              (type * address, type * expected, type value), true, true,                           \
              return __atomic_compare_exchange_n(address, expected, value, false,                  \
                                                 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))

#define DM_ATOMICS(bits, type)                                                                     \
    DM_ATOMIC(type, __tsan_atomic##bits##_load, (type * address), true, dm_is_on_device(address),  \
              return __atomic_load_n(address, __ATOMIC_SEQ_CST))                                   \
    DM_ATOMIC(void, __tsan_atomic##bits##_store, (type * address, type value), false, true,        \
              __atomic_store_n(address, value, __ATOMIC_SEQ_CST))                                  \
    DM_ATOMIC(type, __tsan_atomic##bits##_exchange, (type * address, type value), true, true,      \
              return __atomic_exchange_n(address, value, __ATOMIC_SEQ_CST))                        \
    DM_ATOMIC_UPDATE(bits, type, fetch_add)                                                        \
    DM_ATOMIC_UPDATE(bits, type, fetch_sub)                                                        \
    DM_ATOMIC_UPDATE(bits, type, fetch_and)                                                        \
    DM_ATOMIC_UPDATE(bits, type, fetch_or)                                                         \
    DM_ATOMIC_UPDATE(bits, type, fetch_xor)                                                        \
    DM_ATOMIC_UPDATE(bits, type, fetch_nand)                                                       \
    DM_ATOMIC_COMPARE(bits, type, strong)                                                          \
    DM_ATOMIC_COMPARE(bits, type, weak)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
