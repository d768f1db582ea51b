#include "plugin/checker/exact/program/atomics.h"

DM_ATOMICS(8, uint8_t)
DM_ATOMICS(16, uint16_t)
DM_ATOMICS(32, uint32_t)
DM_ATOMICS(64, uint64_t)

void __tsan_atomic_thread_fence(void);
void __tsan_atomic_signal_fence(void);

void __tsan_atomic_thread_fence(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

void __tsan_atomic_signal_fence(void)
{
}
