#include "devices/diagnosis.h"

#include "base/log.h"
#include "base/parse.h"
#include "devices/builtin.h"
#include "devices/runtime.h"

#include <dlfcn.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool mandatory, disabled;

/* The runtime reads the variable as it loads, so a later change must not count here either. */
__attribute__((constructor(101))) static void read_offload_policy(void)
{
    const char *policy = getenv("OMP_TARGET_OFFLOAD");
    mandatory = policy && dm_parse_is_word(policy, "mandatory");
    disabled = policy && dm_parse_is_word(policy, "disabled");
}

bool dm_offload_is_mandatory(void)
{
    return mandatory;
}

bool dm_offload_is_disabled(void)
{
    return disabled;
}

void dm_warn_of_other_runtime(void)
{
    if (dlsym(RTLD_DEFAULT, DM_LIBOMPTARGET ? "GOMP_target_ext" : "__tgt_target_kernel")) {
        const char *other = DM_LIBOMPTARGET ? "libgomp" : "libomptarget";
        dm_log(DEVMEM_LOG_WARNING,
               "%s is loaded too, and kernels that use it cannot see devmem's mappings; build the "
               "kernels and devmem with one compiler",
               other);
    }
}

struct dm_diagnosis dm_say(const char *format, ...)
{
    struct dm_diagnosis diagnosis;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnosis.text, sizeof diagnosis.text, format, arguments);
    va_end(arguments);
    return diagnosis;
}

/* A libgomp built without offloading lacks the names that it would look up in a plugin. */
static int find_libgomp_without_loader(struct dl_phdr_info *object, size_t size, void *path)
{
    static const char symbol[] = "GOMP_OFFLOAD_version";
    (void)size;
    if (!strstr(object->dlpi_name, "/libgomp.so")) {
        return 0;
    }
    for (int number = 0; number < object->dlpi_phnum; number++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[number];
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((const void *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz, symbol,
                   strlen(symbol))) {
            return 1;
        }
    }
    *(const char **)path = object->dlpi_name;
    return 1;
}

struct dm_diagnosis dm_diagnose_runtime(void)
{
    if (disabled) {
        return dm_say("OMP_TARGET_OFFLOAD=disabled turns every device off; unset it");
    }
    const char *path = NULL;
    if (!DM_LIBOMPTARGET) {
        dl_iterate_phdr(find_libgomp_without_loader, &path);
    }
    if (path) {
        return dm_say("the OpenMP runtime in use, %s, was built without offloading, as conda's is; "
                      "use the system's libgomp.so.1 instead, for example through LD_PRELOAD",
                      path);
    }
    return (struct dm_diagnosis){""};
}

struct dm_diagnosis dm_diagnose_no_device(void)
{
    const struct dm_diagnosis obstacle = dm_diagnose_runtime();
    return obstacle.text[0] ? obstacle : dm_diagnose_drivers();
}
