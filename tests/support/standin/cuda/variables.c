#include "variables.h"
#include "mappings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LINK_BIT ((size_t)1 << 63)

struct table_entry {
    unsigned char *host;
    size_t bytes;
};

static const struct variable *shown;

struct variable *variables_create(struct context *context, size_t bytes)
{
    struct variable *variable = driver_allocate(sizeof *variable);
    *variable = (struct variable){.device = allocations_add_variable(context, bytes ? bytes : 1),
                                  .bytes = bytes};
    memset((void *)variable->device->address, 0, bytes);
    return variable;
}

struct variable *variables_load(const struct object *object, struct context *context)
{
    size_t table_bytes = 0;
    const struct table_entry *table = object_section(object, ".gnu.offload_vars", &table_bytes);
    struct variable *list = NULL;
    for (size_t i = table_bytes / sizeof *table; i-- > 0;) {
        bool link = (table[i].bytes & LINK_BIT) != 0;
        size_t bytes = table[i].bytes & ~LINK_BIT;
        struct variable *variable = variables_create(context, link ? sizeof(void *) : bytes);
        if (!link) {
            object_initial_value(object, table[i].host, bytes, (void *)variable->device->address);
        }
        if (bytes > 0 && mappings_allow((uintptr_t)table[i].host, bytes, PROT_WRITE)) {
            variable->host = table[i].host;
        }
        variable->bytes = bytes;
        variable->link = link;
        variable->next = list;
        list = variable;
    }
    return list;
}

void variables_free(struct variable *list)
{
    while (list != NULL) {
        struct variable *variable = list;
        list = variable->next;
        allocations_free(variable->device);
        free(variable->name);
        free(variable);
    }
}

/* A `link` variable has data only while it is mapped, and perhaps only a part of it is. */
static void find_data(struct variable *variable)
{
    CUdeviceptr address = variable->device->address;
    if (variable->link) {
        address = *(const CUdeviceptr *)address;
    }
    const struct allocation *holder = allocations_find(address, 1);
    size_t room = holder != NULL ? holder->address + holder->bytes - address : 0;
    variable->data = (unsigned char *)address;
    variable->data_bytes = room < variable->bytes ? room : variable->bytes;
}

static bool any_on_host(const struct variable *list)
{
    while (list != NULL && list->host == NULL) {
        list = list->next;
    }
    return list != NULL;
}

static unsigned char *duplicate(const unsigned char *start, size_t bytes)
{
    return memcpy(driver_allocate(bytes), start, bytes);
}

void variables_show_device_values(struct variable *list)
{
    if (!any_on_host(list)) {
        return;
    }
    while (shown != NULL) {
        driver_await_change();
    }
    shown = list;
    for (struct variable *variable = list; variable != NULL; variable = variable->next) {
        if (variable->host != NULL) {
            find_data(variable);
            variable->host_before = duplicate(variable->host, variable->bytes);
            memset(variable->host, STANDIN_GARBAGE, variable->bytes);
            if (variable->data_bytes > 0) {
                memcpy(variable->host, variable->data, variable->data_bytes);
            }
            variable->device_before = duplicate(variable->host, variable->bytes);
        }
    }
}

/* Only the bytes that changed go back, as the kernel may have written others by their address. */
static void keep_changes(const struct variable *variable)
{
    if (memcmp(variable->host, variable->device_before, variable->data_bytes) == 0) {
        return;
    }
    for (size_t i = 0; i < variable->data_bytes; i++) {
        if (variable->host[i] != variable->device_before[i]) {
            variable->data[i] = variable->host[i];
        }
    }
}

void variables_restore_host_values(struct variable *list)
{
    if (!any_on_host(list)) {
        return;
    }
    for (struct variable *variable = list; variable != NULL; variable = variable->next) {
        if (variable->host != NULL) {
            keep_changes(variable);
            memcpy(variable->host, variable->host_before, variable->bytes);
            free(variable->host_before);
            free(variable->device_before);
        }
    }
    shown = NULL;
    driver_announce_change();
}
