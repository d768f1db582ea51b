/* Queues and events. */
#include "queues.h"

#include "handle.h"
#include "outcome.h"
#include "places.h"

devmem_status dm_queue_check(const struct dm_fortran_queue *queue)
{
    return queue->handle ? DEVMEM_OK
                         : dm_refuse(DEVMEM_ERR_HANDLE,
                                     "the queue does not exist; call devmem_queue_create first");
}

static devmem_status check_event(const devmem_event *event)
{
    return event ? DEVMEM_OK
                 : dm_refuse(DEVMEM_ERR_HANDLE,
                             "the event does not exist; call devmem_queue_record first");
}

void devmem_fortran_queue_create(struct dm_fortran_queue *queue, const int *device, int *stat,
                                 const CFI_cdesc_t *errmsg)
{
    devmem_status status;
    if (queue->handle) {
        status = dm_refuse(DEVMEM_ERR_BUSY,
                           "the queue exists already; call devmem_queue_destroy on it first");
    } else {
        queue->device = dm_device_or_default(device);
        status = devmem_queue_create(queue->device, &queue->handle);
    }
    dm_finish("devmem_queue_create", status, stat, errmsg);
}

void devmem_fortran_queue_destroy(struct dm_fortran_queue *queue, int *stat,
                                  const CFI_cdesc_t *errmsg)
{
    const devmem_status status = devmem_queue_destroy(queue->handle);
    queue->handle = NULL;
    dm_finish("devmem_queue_destroy", status, stat, errmsg);
}

void devmem_fortran_queue_sync(const struct dm_fortran_queue *queue, const CFI_cdesc_t *array,
                               devmem_direction direction, int *stat, const CFI_cdesc_t *errmsg)
{
    const struct dm_section section = dm_section_of(array);
    struct dm_handle handle;
    devmem_status status = dm_queue_check(queue);
    if (status == DEVMEM_OK) {
        status = dm_section_check_contiguous(&section, "move it with devmem_sync");
    }
    if (status == DEVMEM_OK) {
        status = dm_handle_open(&section, queue->device, &handle);
    }
    if (status == DEVMEM_OK) {
        status = devmem_queue_update_range(queue->handle, handle.buffer, direction, handle.offset,
                                           section.span);
        dm_handle_close(&handle);
    }
    dm_finish("devmem_queue_sync", status, stat, errmsg);
}

void devmem_fortran_queue_wait(const struct dm_fortran_queue *queue, const double *seconds,
                               int *stat, const CFI_cdesc_t *errmsg)
{
    devmem_status status = dm_queue_check(queue);
    if (status == DEVMEM_OK) {
        status = seconds ? devmem_queue_wait_for(queue->handle, *seconds)
                         : devmem_queue_wait(queue->handle);
    }
    dm_finish("devmem_queue_wait", status, stat, errmsg);
}

void devmem_fortran_queue_record(const struct dm_fortran_queue *queue, devmem_event **event,
                                 int *stat, const CFI_cdesc_t *errmsg)
{
    devmem_event *recorded = NULL;
    devmem_status status = dm_queue_check(queue);
    if (status == DEVMEM_OK) {
        status = devmem_queue_record(queue->handle, &recorded);
    }
    if (status == DEVMEM_OK) {
        devmem_event_destroy(*event);
        *event = recorded;
    }
    dm_finish("devmem_queue_record", status, stat, errmsg);
}

void devmem_fortran_queue_wait_event(const struct dm_fortran_queue *queue,
                                     devmem_event *const *event, int *stat,
                                     const CFI_cdesc_t *errmsg)
{
    devmem_status status = dm_queue_check(queue);
    if (status == DEVMEM_OK) {
        status = check_event(*event);
    }
    if (status == DEVMEM_OK) {
        status = devmem_queue_wait_event(queue->handle, *event);
    }
    dm_finish("devmem_queue_wait_event", status, stat, errmsg);
}

void devmem_fortran_event_wait(devmem_event *const *event, const double *seconds, int *stat,
                               const CFI_cdesc_t *errmsg)
{
    devmem_status status = check_event(*event);
    if (status == DEVMEM_OK) {
        status = seconds ? devmem_event_wait_for(*event, *seconds) : devmem_event_wait(*event);
    }
    dm_finish("devmem_event_wait", status, stat, errmsg);
}

void devmem_fortran_event_destroy(devmem_event **event, int *stat, const CFI_cdesc_t *errmsg)
{
    const devmem_status status = devmem_event_destroy(*event);
    *event = NULL;
    dm_finish("devmem_event_destroy", status, stat, errmsg);
}
