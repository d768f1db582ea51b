/* How findings speak of memory. */
#include "plugin/checker/findings.h"
#include "plugin/checker/host_heap.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Gives the last name in a C++ symbol such as _ZN4grid5cellsE, or NULL. */
static const char *last_cxx_name(const char *symbol, int *length)
{
    const char *name = NULL;
    for (const char *next = symbol; *next;) {
        char *end = (char *)next + 1;
        const unsigned long count = isdigit((unsigned char)*next) ? strtoul(next, &end, 10) : 0;
        if (count > 0 && count <= strlen(end)) {
            name = end;
            *length = (int)count;
            end += count;
        }
        next = end;
    }
    return name;
}

char *dm_quote_symbol(const char *symbol)
{
    const char *in_module = strstr(symbol, "_MOD_");
    const char *name = in_module ? in_module + strlen("_MOD_") : symbol;
    int length = (int)strcspn(name, ".");
    const char *in_cxx = strncmp(name, "_Z", 2) == 0 ? last_cxx_name(name, &length) : NULL;
    char *quoted = NULL;
    return asprintf(&quoted, "\"%.*s\"", length, in_cxx ? in_cxx : name) < 0 ? NULL : quoted;
}

void dm_say_span(struct dm_finding *finding, size_t first, size_t last)
{
    if (first == last) {
        dm_say(finding, "at byte %zu", first);
    } else {
        dm_say(finding, "between bytes %zu and %zu", first, last);
    }
}

static void say_static(struct dm_finding *finding, const struct dm_static *variable)
{
    char *name = dm_quote_symbol(variable->name);
    dm_say(finding, "the variable %s", name ? name : "");
    free(name);
}

/* Several clauses of one directive share its line, so this helps to tell which is meant. */
static void say_origin(struct dm_finding *finding, const struct dm_checked *block)
{
    const struct dm_static *variable = dm_static_at(block->host);
    const struct dm_allocation allocation = dm_heap_find(block->host, SIZE_MAX);
    if (variable && variable->is_programs) {
        dm_say(finding, " for ");
        say_static(finding, variable);
    } else if (allocation.site && block->was_on_heap) {
        dm_say(finding, " for memory allocated at ");
        dm_say_place(finding, "allocated here", allocation.site);
    }
}

void dm_say_block(struct dm_finding *finding, const struct dm_checked *block)
{
    const char *name = block->name ? block->name : "";
    if (block->kind == DM_VARIABLE) {
        dm_say(finding, "the `declare target` variable %s%s(%zu bytes on device %d)", name,
               name[0] ? " " : "", block->bytes, block->device);
        return;
    }
    const char *noun = name[0]                     ? "buffer "
                       : block->kind == DM_UNIFIED ? "the managed memory"
                       : block->host               ? "the mapping"
                                                   : "the device memory";
    dm_say(finding, "%s%s (%zu bytes", noun, name, block->bytes);
    if (block->kind != DM_UNIFIED) {
        dm_say(finding, " on device %d", block->device);
    }
    if (block->site) {
        dm_say(finding, ", made at ");
        dm_say_place(finding, block->host ? "mapped here" : "allocated here", block->site);
    }
    if (block->host && !name[0]) {
        say_origin(finding, block);
    }
    dm_say(finding, ")");
}

static bool is_on_this_stack(const void *address)
{
    pthread_attr_t attributes;
    void *stack = NULL;
    size_t bytes = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack, &bytes);
        pthread_attr_destroy(&attributes);
    }
    return (uintptr_t)address - (uintptr_t)stack < bytes;
}

void dm_say_host_memory(struct dm_finding *finding, const void *address)
{
    const unsigned char *byte = address;
    const struct dm_static *variable = dm_static_at(address);
    const struct dm_allocation allocation = dm_heap_find(address, SIZE_MAX);
    if (variable) {
        dm_say(finding, "byte %td of ", byte - variable->address);
        say_static(finding, variable);
    } else if (allocation.start) {
        dm_say(finding, "byte %td of %zu bytes of the host's heap", byte - allocation.start,
               allocation.bytes);
    } else {
        dm_say(finding, "%p, %s", address,
               is_on_this_stack(address) ? "on the host's stack" : "in the host's memory");
    }
    if (allocation.site) {
        dm_say(finding, ", allocated at ");
        dm_say_place(finding, "allocated here", allocation.site);
    }
}
