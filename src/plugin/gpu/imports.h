/* Redirecting one library's calls to a function of another. */
#ifndef DM_PLUGIN_GPU_IMPORTS_H
#define DM_PLUGIN_GPU_IMPORTS_H

#include <stdbool.h>

/*
 * Makes the loaded library `soname` call `replacement` where it would call `function`, by writing
 * to its table of imports. No other library is affected. False if that is not possible.
 */
bool dm_redirect_import(const char *soname, const char *function, void (*replacement)(void));

#endif
