/* Loaded images and their kernels. */
#ifndef STANDIN_CUDA_MODULE_H
#define STANDIN_CUDA_MODULE_H

#include "variables.h"

typedef void host_version(void *arguments);

struct function {
    char *name;
    host_version *run; /* NULL for an empty kernel. */
    struct module *module;
    struct function *next;
};

struct module {
    struct context *context;
    char *ptx;
    bool from_gcc;
    host_version *const *host_versions; /* Those that the plugin has yet to ask for. */
    size_t host_version_count;
    struct function *functions;
    struct variable *variables;
    struct module *next;
};

/* Fails unless the function's module is still loaded. */
CUresult module_check_function(const struct function *function);

/* The context has no pending work. */
void module_unload_context(const struct context *context);

#endif
