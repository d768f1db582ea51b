#include "installation.h"

#include <devmem.h>

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool installation_is_llvm(void)
{
    return FOR_LIBOMPTARGET;
}

static char *file_holding(const void *address, char path[PATH_MAX])
{
    Dl_info object;
    if (!address || !dladdr(address, &object) || !realpath(object.dli_fname, path)) {
        path[0] = '\0';
    }
    return path;
}

const char *installation_library(void)
{
    static char path[PATH_MAX];
    /* The string lies in the library, whereas a function's address may be a stub in the program. */
    return file_holding(devmem_version(), path);
}

const char *installation_library_folder(void)
{
    static char path[PATH_MAX];
    char *slash = strrchr(file_holding(devmem_version(), path), '/');
    if (slash) {
        *slash = '\0';
    }
    return path;
}

const char *installation_include_folder(void)
{
    /* As installed, and as in a build tree. */
    static const char *const places[] = {INCLUDE_FROM_LIBRARY, "../include"};
    static char path[PATH_MAX];
    for (size_t index = 0; index < sizeof places / sizeof places[0]; index++) {
        char folder[2 * PATH_MAX];
        char header[PATH_MAX + sizeof "/devmem.h"];
        snprintf(folder, sizeof folder, "%s/%s",
                 places[index][0] == '/' ? "" : installation_library_folder(), places[index]);
        if (realpath(folder, path)) {
            snprintf(header, sizeof header, "%s/devmem.h", path);
            if (access(header, F_OK) == 0) {
                return path;
            }
        }
    }
    return "";
}

const char *installation_module_folder(const char *module)
{
    static char path[PATH_MAX + sizeof "/devmem/fortran"];
    char file[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/devmem/fortran", installation_library_folder());
    snprintf(file, sizeof file, "%s/%s.mod", path, module);
    return access(file, F_OK) == 0 ? path : "";
}

const char *installation_runtime(void)
{
    static char path[PATH_MAX];
    return file_holding(dlsym(RTLD_DEFAULT, "omp_get_num_devices"), path);
}
