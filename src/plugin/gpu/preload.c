/*
 * What `devmem run --gpu` preloads. It loads libdevmem, and with it the GPU plugin, into processes
 * that have libgomp, and into no others. Preloading libdevmem itself would bring libgomp into every
 * shell and launcher too, where OMP_PROC_BIND would bind them, and so their children, to one core.
 */
#include "base/output.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static atomic_bool has_tried;

/* A program that links libdevmem keeps its own. Otherwise it is the one in the folder above. */
static void load_libdevmem(void)
{
    Dl_info self;
    if (atomic_exchange(&has_tried, true) || dlopen("libdevmem.so.0", RTLD_LAZY | RTLD_NOLOAD) ||
        !dladdr(&has_tried, &self)) {
        return;
    }
    const char *slash = strrchr(self.dli_fname, '/');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s../libdevmem.so.0",
             slash ? (int)(slash + 1 - self.dli_fname) : 0, self.dli_fname);
    if (!dlopen(path, RTLD_NOW | RTLD_LOCAL)) {
        dm_print("devmem: warning: the program runs without the GPU plugin: %s\n", dlerror());
    }
}

__attribute__((constructor)) static void load_if_libgomp_is_loaded(void)
{
    if (dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
        load_libdevmem();
    }
    dlerror(); /* the program must not find one of ours */
}

/* A library that was loaded by itself has its libgomp outside the global scope. */
static void *find_beside(const void *image, const char *symbol)
{
    Dl_info owner;
    void *library = dladdr(image, &owner) ? dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = library ? dlsym(library, symbol) : NULL;
    if (library) {
        dlclose(library);
    }
    return found;
}

/*
 * Every library that has kernels calls this as it loads. That is the moment for a process that gets
 * libgomp late, as Python and Perl do, and for a library that launches kernels while it loads.
 */
void GOMP_offload_register_ver(unsigned version, const void *table, int type, const void *image);

void GOMP_offload_register_ver(unsigned version, const void *table, int type, const void *image)
{
    void *real = dlsym(RTLD_NEXT, __func__);
    real = real ? real : find_beside(image, __func__);
    load_if_libgomp_is_loaded();
    if (real) {
        __typeof__(&GOMP_offload_register_ver) register_image = NULL;
        memcpy(&register_image, &real, sizeof real);
        register_image(version, table, type, image);
    }
}
