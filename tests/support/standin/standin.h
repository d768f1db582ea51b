/* What the stand-in libraries have in common. */
#ifndef STANDIN_H
#define STANDIN_H

#include <stddef.h>

#define STANDIN_EXPORT __attribute__((visibility("default")))

/* Fresh device memory is full of this byte, so that a missing upload shows. */
#define STANDIN_GARBAGE 0xA5

#define STANDIN_DEFAULT_MEMORY ((size_t)256 << 20)

/*
 * The decimal number in an environment variable, or `fallback` if it is unset or empty. Anything
 * else, or a number above `max`, aborts: the test would not be testing what its author meant. *
 */
size_t standin_setting(const char *variable, size_t fallback, size_t max);

/* The free memory of the stand-in plugin's device. */
STANDIN_EXPORT size_t standin_plugin_available(void);

#endif
