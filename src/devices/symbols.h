/* Functions of libraries that are found at run time. */
#ifndef DM_DEVICES_SYMBOLS_H
#define DM_DEVICES_SYMBOLS_H

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

/* Stores the function `name` in the function pointer at `function`. */
static inline bool dm_find_function(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

#endif
