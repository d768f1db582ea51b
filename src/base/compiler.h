/* What C11 lacks. */
#ifndef DM_BASE_COMPILER_H
#define DM_BASE_COMPILER_H

#include <stddef.h>

/* The struct of that type whose member is at the address. */
#define DM_CONTAINER(address, type, member)                                                        \
    ((type *)(void *)((char *)(address)-offsetof(type, member)))

/*
 * Thread-local data that costs no call to reach. A library that is loaded by dlopen shares a few
 * hundred bytes of such space with all others, so keep it to a few words.
 */
#define DM_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local

#endif
