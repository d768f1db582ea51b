/* The modules that the program has added. */
#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "base/text.h"
#include "devices/builtin.h"
#include "devices/modules.h"

#include <string.h>

enum {
    NAME_LENGTH_MAX = 31,
    PLAUSIBLE_SIZE_MAX = 4096
};

struct registration {
    _Atomic(struct registration *) next;
    devmem_module module;
    char name[NAME_LENGTH_MAX + 1];
};

/* The list only grows, so reading it takes no lock. */
static _Atomic(struct registration *) first;

const devmem_module *dm_module_at(size_t index)
{
    for (const struct registration *entry = first; entry; entry = entry->next) {
        if (index-- == 0) {
            return &entry->module;
        }
    }
    return dm_builtin_modules[index];
}

/* A table of a later version will do, as long as it leaves the later fields zero. */
static devmem_status read_table(const devmem_module *given, devmem_module *out)
{
    const size_t size = given->struct_size;
    if (size < offsetof(devmem_module, run_directive) || size > PLAUSIBLE_SIZE_MAX ||
        size % sizeof size) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "module->struct_size is %zu; set it to the struct's size first", size);
    }
    for (size_t offset = sizeof *out; offset < size; offset++) {
        if (((const unsigned char *)given)[offset]) {
            return dm_fail(DEVMEM_ERR_UNSUPPORTED,
                           "the module sets fields that devmem %s does not have; upgrade devmem",
                           devmem_version());
        }
    }
    memcpy(out, given, dm_min(size, sizeof *out));
    return DEVMEM_OK;
}

static devmem_status check_name(const char *name)
{
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    if (!name) {
        return dm_fail_null("module->name");
    }
    const size_t length = strspn(name, allowed);
    if (length == 0 || length > NAME_LENGTH_MAX || name[length]) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "module->name is %s; it must be 1 to %d letters, digits or underscores",
                       dm_quote(name).text, NAME_LENGTH_MAX);
    }
    const devmem_module *namesake = dm_module_named(name);
    return namesake ? dm_fail(DEVMEM_ERR_MODULE, "there is a module %s already", namesake->name)
                    : DEVMEM_OK;
}

static devmem_status check_functions(const devmem_module *module)
{
#define NEEDS(one, other)                                                                          \
    {                                                                                              \
#one, #other, module->one && !module->other                                                \
    }
#define TOGETHER(one, other) NEEDS(one, other), NEEDS(other, one)
    const struct {
        const char *present, *missing;
        bool is_broken;
    } rules[] = {
        NEEDS(name, recognise),
        TOGETHER(pin, unpin),
        TOGETHER(managed_allocate, managed_free),
        TOGETHER(stream_create, stream_destroy),
        TOGETHER(stream_create, stream_copy),
        TOGETHER(stream_create, stream_wait),
        TOGETHER(stream_create, event_record),
        TOGETHER(stream_create, event_wait),
        TOGETHER(stream_create, event_destroy),
        NEEDS(copy_between_devices, stream_create),
        NEEDS(stream_prefetch, stream_create),
        NEEDS(stream_follow_runtime, stream_create),
        TOGETHER(runtime_wait, runtime_is_idle),
        TOGETHER(runtime_wait, stream_follow_runtime),
        TOGETHER(begin_calls, end_calls),
    };
    for (size_t index = 0; index < sizeof rules / sizeof *rules; index++) {
        if (rules[index].is_broken) {
            return dm_fail(DEVMEM_ERR_ARGUMENT, "module %s has `%s`, so it needs `%s` too",
                           module->name, rules[index].present, rules[index].missing);
        }
    }
    if (module->flags & ~DEVMEM_MODULE_OWN_KIND_ONLY) {
        return dm_fail(DEVMEM_ERR_ARGUMENT, "module %s has the unknown flags %#x", module->name,
                       module->flags & ~DEVMEM_MODULE_OWN_KIND_ONLY);
    }
    return DEVMEM_OK;
}

devmem_status dm_module_add(const devmem_module *module)
{
    devmem_module table = {0};
    devmem_status status = module ? read_table(module, &table) : dm_fail_null("module");
    if (status == DEVMEM_OK) {
        status = check_name(table.name);
    }
    if (status == DEVMEM_OK) {
        status = check_functions(&table);
    }
    if (status != DEVMEM_OK) {
        return status;
    }
    struct registration *entry = dm_calloc(sizeof *entry);
    if (!entry) {
        return dm_fail_bookkeeping();
    }
    entry->module = table;
    entry->module.name = memcpy(entry->name, table.name, strlen(table.name) + 1);
    _Atomic(struct registration *) *end = &first;
    while (*end) {
        end = &(*end)->next;
    }
    *end = entry;
    dm_log(DEVMEM_LOG_INFO, "registered module %s", entry->name);
    return DEVMEM_OK;
}
