/* The functions of THREADED's table that have files of their own. */
#ifndef THREADED_H
#define THREADED_H

#include <devmem/module.h>

void threaded_run_directive(void *context, int device, devmem_module_action action,
                            devmem_direction direction, void *host, size_t bytes);

devmem_status threaded_stream_create(const devmem_module_device *device, void **out);
void threaded_stream_destroy(const devmem_module_device *device, void *handle);
devmem_status threaded_stream_copy(const devmem_module_device *device, void *handle,
                                   devmem_module_address to, devmem_module_address from,
                                   size_t bytes);
devmem_status threaded_stream_wait(const devmem_module_device *device, void *handle);
devmem_status threaded_event_record(const devmem_module_device *device, void **event, void *handle,
                                    bool may_spin);
devmem_status threaded_event_wait(const devmem_module_device *device, void *event);
void threaded_event_destroy(const devmem_module_device *device, void *event);

#endif
