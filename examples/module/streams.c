/* A stream is a list of steps, and a thread that takes them in order. */
#include "threaded.h"

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

/* A copy, which the stream frees; or, if it has no bytes, an event. */
struct step {
    struct step *next;
    devmem_module_address to, from;
    size_t bytes;
    bool is_pending;
    bool follows_failure;
    bool clears_failure;
};

struct stream {
    pthread_t thread;
    struct step *first, **end;
    bool is_ending;
};

/* One lock guards all streams, since an event can outlive its stream. It is not held for a copy. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static devmem_status fail_memory(void)
{
    return devmem_set_error(DEVMEM_ERR_HOST_MEMORY, "there is no memory or thread for a stream");
}

static int number_of(devmem_module_address address)
{
    return address.device ? address.device->id : omp_get_initial_device();
}

/* NULL once the stream is being destroyed and is empty. */
static struct step *take_step(struct stream *stream)
{
    pthread_mutex_lock(&lock);
    while (!stream->first && !stream->is_ending) {
        pthread_cond_wait(&changed, &lock);
    }
    struct step *step = stream->first;
    if (step) {
        stream->first = step->next;
        stream->end = step->next ? stream->end : &stream->first;
    }
    pthread_mutex_unlock(&lock);
    return step;
}

/* After a failure it skips the copies, until a wait for the whole stream has reported that. */
static void *run_stream(void *stream)
{
    bool has_failed = false;
    for (struct step *step = NULL; (step = take_step(stream));) {
        if (step->bytes > 0) {
            has_failed = has_failed ||
                         omp_target_memcpy(step->to.pointer, step->from.pointer, step->bytes, 0, 0,
                                           number_of(step->to), number_of(step->from)) != 0;
            free(step);
        } else {
            pthread_mutex_lock(&lock);
            step->follows_failure = has_failed;
            has_failed = has_failed && !step->clears_failure;
            step->is_pending = false;
            pthread_cond_broadcast(&changed);
            pthread_mutex_unlock(&lock);
        }
    }
    return NULL;
}

static void add_step(struct stream *stream, struct step *step)
{
    pthread_mutex_lock(&lock);
    step->next = NULL;
    step->is_pending = true;
    *stream->end = step;
    stream->end = &step->next;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void wait_for(const struct step *event)
{
    pthread_mutex_lock(&lock);
    while (event->is_pending) {
        pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
}

devmem_status threaded_stream_create(const devmem_module_device *device, void **out)
{
    (void)device;
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream) {
        return fail_memory();
    }
    stream->end = &stream->first;
    if (pthread_create(&stream->thread, NULL, run_stream, stream) != 0) {
        free(stream);
        return fail_memory();
    }
    *out = stream;
    return DEVMEM_OK;
}

void threaded_stream_destroy(const devmem_module_device *device, void *handle)
{
    (void)device;
    struct stream *stream = handle;
    pthread_mutex_lock(&lock);
    stream->is_ending = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    pthread_join(stream->thread, NULL);
    free(stream);
}

devmem_status threaded_stream_copy(const devmem_module_device *device, void *handle,
                                   devmem_module_address to, devmem_module_address from,
                                   size_t bytes)
{
    (void)device;
    struct step *step = malloc(sizeof *step);
    if (!step) {
        return fail_memory();
    }
    *step = (struct step){.to = to, .from = from, .bytes = bytes};
    add_step(handle, step);
    return DEVMEM_OK;
}

devmem_status threaded_stream_wait(const devmem_module_device *device, void *handle)
{
    struct step event = {.clears_failure = true};
    add_step(handle, &event);
    return threaded_event_wait(device, &event);
}

devmem_status threaded_event_record(const devmem_module_device *device, void **event, void *handle,
                                    bool may_spin)
{
    (void)device, (void)may_spin;
    *event = *event ? *event : calloc(1, sizeof(struct step));
    if (!*event) {
        return fail_memory();
    }
    wait_for(*event); /* it can be in only one place */
    add_step(handle, *event);
    return DEVMEM_OK;
}

devmem_status threaded_event_wait(const devmem_module_device *device, void *event)
{
    (void)device;
    const struct step *step = event;
    wait_for(step);
    return step->follows_failure ? devmem_set_error(DEVMEM_ERR_DEVICE, "omp_target_memcpy failed")
                                 : DEVMEM_OK;
}

void threaded_event_destroy(const devmem_module_device *device, void *event)
{
    (void)device;
    wait_for(event);
    free(event);
}
