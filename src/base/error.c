#include "base/error.h"

#include "base/call.h"
#include "base/host_memory.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static DM_THREAD_LOCAL devmem_status last_status;
static DM_THREAD_LOCAL char *last_text; /* allocated at the thread's first failure */

static pthread_key_t text_key;
static bool have_text_key;

static void free_text(void *text)
{
    last_text = NULL;
    dm_free(text);
}

__attribute__((constructor(101))) static void prepare_errors(void)
{
    have_text_key = pthread_key_create(&text_key, free_text) == 0;
}

void dm_error_save_to(struct dm_error *error)
{
    error->status = last_status;
    error->text[0] = '\0';
    if (last_status != DEVMEM_OK) {
        memccpy(error->text, devmem_last_error(), '\0', sizeof error->text);
    }
}

struct dm_error dm_error_save(void)
{
    struct dm_error error;
    dm_error_save_to(&error);
    return error;
}

void dm_error_restore(const struct dm_error *error)
{
    last_status = error->status;
    if (!last_text && error->status != DEVMEM_OK) {
        last_text = dm_malloc(DM_MESSAGE_MAX);
        if (have_text_key) {
            pthread_setspecific(text_key, last_text);
        }
    }
    if (last_text) {
        memcpy(last_text, error->text, strlen(error->text) + 1);
    }
}

void dm_error_set(devmem_status status, const char *format, ...)
{
    struct dm_error error = {.status = status};
    const size_t used = (size_t)snprintf(error.text, DM_MESSAGE_MAX, "%s: ", dm_this_call.function);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text + used, DM_MESSAGE_MAX - used, format, arguments);
    va_end(arguments);
    dm_error_restore(&error);
}

void dm_error_append(const char *format, ...)
{
    if (last_text && strlen(last_text) + sizeof ". " < DM_MESSAGE_MAX) {
        char *end = stpcpy(last_text + strlen(last_text), ". ");
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(end, DM_MESSAGE_MAX - (size_t)(end - last_text), format, arguments);
        va_end(arguments);
    }
}

void dm_error_add_subject(const char *subject)
{
    if (last_text) {
        dm_error_set(last_status, "%s: %s", subject,
                     last_text + strlen(dm_this_call.function) + strlen(": "));
    }
}

devmem_status dm_deliver_struct(void *out, const void *value, size_t size, const char *name)
{
    enum {
        PLAUSIBLE_SIZE_MAX = 4096
    };
    if (!out) {
        return dm_fail_null(name);
    }
    const size_t room = *(const size_t *)out;
    if (room <= sizeof room || room > PLAUSIBLE_SIZE_MAX || room % sizeof room) {
        return dm_fail(DEVMEM_ERR_ARGUMENT,
                       "%s->struct_size is %zu; set it to the struct's size first", name, room);
    }
    memcpy((char *)out + sizeof room, (const char *)value + sizeof room,
           dm_min(room, size) - sizeof room);
    return DEVMEM_OK;
}

const char *devmem_last_error(void)
{
    if (last_status == DEVMEM_OK) {
        return "";
    }
    return last_text ? last_text : "a devmem call failed, and the host has no memory to say more";
}

devmem_status devmem_last_status(void)
{
    return last_status;
}

void devmem_clear_error(void)
{
    last_status = DEVMEM_OK;
}

devmem_status devmem_set_error(devmem_status status, const char *message)
{
    struct dm_error error = {.status = status};
    snprintf(error.text, sizeof error.text, "%s", message ? message : devmem_status_name(status));
    dm_error_restore(&error);
    return status;
}

/* With no default case, the compiler reports a status that is missing here. */
const char *devmem_status_name(devmem_status status)
{
#define NAME(constant)                                                                             \
    case constant:                                                                                 \
        return #constant

    switch (status) {
        NAME(DEVMEM_OK);
        NAME(DEVMEM_ERR_ARGUMENT);
        NAME(DEVMEM_ERR_HANDLE);
        NAME(DEVMEM_ERR_DIRECTION);
        NAME(DEVMEM_ERR_RANGE);
        NAME(DEVMEM_ERR_NO_DEVICE);
        NAME(DEVMEM_ERR_MODULE);
        NAME(DEVMEM_ERR_ALREADY_MAPPED);
        NAME(DEVMEM_ERR_NOT_MAPPED);
        NAME(DEVMEM_ERR_OVERLAP);
        NAME(DEVMEM_ERR_DEVICE_MEMORY);
        NAME(DEVMEM_ERR_HOST_MEMORY);
        NAME(DEVMEM_ERR_BUSY);
        NAME(DEVMEM_ERR_FORKED);
        NAME(DEVMEM_ERR_UNSUPPORTED);
        NAME(DEVMEM_ERR_DEVICE);
        NAME(DEVMEM_ERR_EXITING);
        NAME(DEVMEM_ERR_PENDING);
        NAME(DEVMEM_ERR_CANCELLED);
        NAME(DEVMEM_ERR_PEER);
    }
    return "unknown status";
}
