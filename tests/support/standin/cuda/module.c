/*
 * Linking and loading images. Nothing is compiled. libgomp's plugin asks for an image's kernels,
 * and then for its variables, in the order of the host's tables, and so each gets its host side. *
 */
#include "module.h"
#include "identity.h"
#include "ptx.h"
#include "work.h"

#include <stdlib.h>
#include <string.h>

/* A finished link is also the image that cuModuleLoadData takes. */
struct link {
    const void *origin; /* Where the first piece of PTX lies in the program. */
    char *ptx;
    size_t length;
    struct link *next;
};

static struct link *links;
static struct module *modules;

/* The pointer to a live link in the list, or NULL. */
static struct link **find_link(const void *link)
{
    struct link **place = &links;
    while (*place != NULL && *place != link) {
        place = &(*place)->next;
    }
    return *place != NULL ? place : NULL;
}

static CUresult check_link(const struct link *link)
{
    return find_link(link) != NULL ? CUDA_SUCCESS
                                   : calls_refuse(CUDA_ERROR_INVALID_HANDLE, "not a live link");
}

static CUresult create_link(unsigned count, const int *options, void **values, CUlinkState *out)
{
    REQUIRE(out != NULL && (count == 0 || (options != NULL && values != NULL)));
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == CU_JIT_INFO_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER) {
            *(char *)values[i] = '\0';
        }
    }
    *out = driver_allocate(sizeof **out);
    **out = (struct link){.next = links};
    links = *out;
    return CUDA_SUCCESS;
}

CUresult cuLinkCreate(unsigned count, const int *options, void **values, CUlinkState *out)
{
    ENTER_CONTEXT(context);
    return create_link(count, options, values, out);
}

CUresult cuLinkCreate_v2(unsigned count, const int *options, void **values, CUlinkState *out)
{
    ENTER_CONTEXT(context);
    return create_link(count, options, values, out);
}

static CUresult add_to_link(struct link *link, int type, const void *data, size_t bytes)
{
    TRY(check_link(link));
    REQUIRE(type == CU_JIT_INPUT_PTX && data != NULL);
    size_t length = strnlen(data, bytes);
    link->origin = link->origin != NULL ? link->origin : data;
    link->ptx = driver_need(realloc(link->ptx, link->length + length + 1));
    memcpy(link->ptx + link->length, data, length);
    link->length += length;
    link->ptx[link->length] = '\0';
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData(CUlinkState link, int type, const void *data, size_t bytes, const char *name,
                       unsigned count, const int *options, void **values)
{
    ENTER();
    (void)name, (void)count, (void)options, (void)values;
    return add_to_link(link, type, data, bytes);
}

CUresult cuLinkAddData_v2(CUlinkState link, int type, const void *data, size_t bytes,
                          const char *name, unsigned count, const int *options, void **values)
{
    ENTER();
    (void)name, (void)count, (void)options, (void)values;
    return add_to_link(link, type, data, bytes);
}

CUresult cuLinkComplete(CUlinkState link, void **image, size_t *bytes)
{
    ENTER();
    TRY(check_link(link));
    REQUIRE(image != NULL && link->ptx != NULL);
    *image = link;
    if (bytes != NULL) {
        *bytes = sizeof *link;
    }
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState link)
{
    ENTER();
    TRY(check_link(link));
    *find_link(link) = link->next;
    free(link->ptx);
    free(link);
    return CUDA_SUCCESS;
}

static CUresult find_host_side(const struct link *link, struct module *module)
{
    struct object object;
    if (!object_open(link->origin, &object)) {
        return calls_refuse(CUDA_ERROR_NOT_SUPPORTED, "cannot read the file that holds the image");
    }
    size_t bytes = 0;
    module->from_gcc = true;
    module->host_versions = object_section(&object, ".gnu.offload_funcs", &bytes);
    module->host_version_count = bytes / sizeof *module->host_versions;
    module->variables = variables_load(&object, module->context);
    identity_redirect(&object);
    object_close(&object);
    return CUDA_SUCCESS;
}

/* An image that is not a link's is PTX text, written by hand. */
CUresult cuModuleLoadData(CUmodule *out, const void *image)
{
    identity_prepare();
    ENTER_CONTEXT(context);
    REQUIRE(out != NULL && image != NULL);
    struct module module = {.context = context, .next = modules};
    const char *ptx = image;
    if (find_link(image) != NULL) {
        const struct link *link = image;
        TRY(find_host_side(link, &module));
        ptx = link->ptx;
    } else if (strstr(ptx, ".version") == NULL) {
        return calls_refuse(CUDA_ERROR_INVALID_IMAGE, "neither a finished link nor PTX");
    }
    module.ptx = driver_need(strdup(ptx));
    modules = *out = driver_allocate(sizeof module);
    *modules = module;
    return CUDA_SUCCESS;
}

static CUresult check_module(const struct module *module)
{
    for (const struct module *known = modules; known != NULL; known = known->next) {
        if (known == module) {
            return CUDA_SUCCESS;
        }
    }
    return calls_refuse(CUDA_ERROR_INVALID_HANDLE, "not a loaded module");
}

CUresult module_check_function(const struct function *function)
{
    for (const struct module *module = modules; module != NULL; module = module->next) {
        for (const struct function *known = module->functions; known != NULL; known = known->next) {
            if (known == function) {
                return CUDA_SUCCESS;
            }
        }
    }
    return calls_refuse(CUDA_ERROR_INVALID_HANDLE, "not a kernel of a loaded module");
}

static void unload(struct module *module)
{
    struct module **place = &modules;
    while (*place != module) {
        place = &(*place)->next;
    }
    *place = module->next;
    while (module->functions != NULL) {
        struct function *function = module->functions;
        module->functions = function->next;
        free(function->name);
        free(function);
    }
    variables_free(module->variables);
    free(module->ptx);
    free(module);
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER();
    TRY(check_module(module));
    work_wait_gpu(module->context->gpu);
    unload(module);
    return CUDA_SUCCESS;
}

void module_unload_context(const struct context *context)
{
    struct module *module = modules;
    while (module != NULL) {
        if (module->context == context) {
            unload(module);
            module = modules;
        } else {
            module = module->next;
        }
    }
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
{
    ENTER();
    TRY(check_module(module));
    REQUIRE(out != NULL && name != NULL);
    for (struct function *known = module->functions; known != NULL; known = known->next) {
        if (strcmp(known->name, name) == 0) {
            *out = known;
            return CUDA_SUCCESS;
        }
    }
    /* An image's further kernels run its constructors and destructors, and have no host version. */
    if (!ptx_has_kernel(module->ptx, name) ||
        (module->from_gcc && module->host_version_count == 0)) {
        return CUDA_ERROR_NOT_FOUND;
    }
    host_version *run = NULL;
    if (module->from_gcc) {
        run = *module->host_versions++;
        module->host_version_count--;
    } else if (!ptx_kernel_is_empty(module->ptx, name)) {
        return calls_refuse(CUDA_ERROR_NOT_SUPPORTED, "a kernel that is not GCC's must be empty");
    }
    *out = driver_allocate(sizeof **out);
    **out = (struct function){driver_need(strdup(name)), run, module, module->functions};
    module->functions = *out;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module,
                              const char *name)
{
    ENTER();
    TRY(check_module(module));
    REQUIRE(name != NULL && (address != NULL || bytes != NULL));
    struct variable **place = &module->variables;
    while (*place != NULL && (*place)->name != NULL && strcmp((*place)->name, name) != 0) {
        place = &(*place)->next;
    }
    if (*place == NULL) {
        size_t defined = ptx_variable_bytes(module->ptx, name);
        if (defined == 0) {
            return CUDA_ERROR_NOT_FOUND;
        }
        *place = variables_create(module->context, defined);
    }
    struct variable *variable = *place;
    if (variable->name == NULL) {
        variable->name = driver_need(strdup(name));
    }
    if (address != NULL) {
        *address = variable->device->address;
    }
    if (bytes != NULL) {
        *bytes = variable->link ? sizeof(void *) : variable->bytes;
    }
    return CUDA_SUCCESS;
}
