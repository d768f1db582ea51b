#include "openmp_runtime.h"

#include <string.h>

const char *openmp_runtime_name(const struct elf_file *file)
{
    static const char *const names[] = {"libgomp", "libomp", "libiomp5", "libnvomp"};
    const char *soname = elf_file_dynamic_string(file, DT_SONAME, 0);
    if (!soname || strstr(soname, "-plugin-")) {
        return NULL;
    }
    for (size_t index = 0; index < sizeof names / sizeof names[0]; index++) {
        /* Python wheels carry renamed copies, such as libgomp-a34b3233.so.1. */
        const size_t length = strlen(names[index]);
        if (strncmp(soname, names[index], length) == 0 &&
            (soname[length] == '.' || soname[length] == '-')) {
            return names[index];
        }
    }
    return NULL;
}

bool openmp_runtime_is_libgomp(const struct elf_file *file)
{
    const char *name = openmp_runtime_name(file);
    return name && strcmp(name, "libgomp") == 0;
}

/* Without offloading it lacks the names that it would look up in a plugin. */
bool openmp_runtime_loads_plugins(const struct elf_file *file)
{
    return elf_file_contains(file, "GOMP_OFFLOAD_version");
}
