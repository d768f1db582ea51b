/*
 * These functions redirect a loaded file's calls to a function of another file, by writing to the
 * caller's table of imports.
 */
#ifndef DM_PLUGIN_IMPORTS_H
#define DM_PLUGIN_IMPORTS_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct dm_redirection {
    const char *function;
    void (*replacement)(void);
    bool keeps_address; /* redirect only where the function's address is not taken */
};

/*
 * Makes the loaded library `soname` call `replacement` where it would call `function`. No other
 * library is affected. False if that is not possible.
 */
bool dm_redirect_import(const char *soname, const char *function, void (*replacement)(void));

/* These two take a file from dl_iterate_phdr(), and are to be called from its callback. */

bool dm_object_needs(const struct dl_phdr_info *object, const char *soname);

/* Gives the number of imports that it has redirected. The loader must have relocated the file. */
int dm_object_redirect(const struct dl_phdr_info *object, const struct dm_redirection *redirections,
                       size_t count);

#endif
