/*
 * Fails the 1st, 2nd, ... nth of devmem's requests, once and from then on, across every public
 * call. An argument names one scenario to run alone.
 */
#include "scenarios.h"

#define WARM(function)                                                                             \
    {                                                                                              \
#function, function, false                                                                 \
    }
#define COLD(function)                                                                             \
    {                                                                                              \
#function, function, true                                                                  \
    }

static const struct scenario scenarios[] = {
    COLD(first_enter),
    COLD(first_pinned_buffer),
    COLD(first_queries),
    COLD(settings),
    WARM(log_and_trace),
    WARM(host_buffers),
    WARM(matrix),
    WARM(device_buffers),
    WARM(copies),
    WARM(rectangles),
    WARM(resizing),
    WARM(pinned_and_managed),
    WARM(queued_matrix),
    WARM(queued_pinned_matrix),
    WARM(queued_copies),
    WARM(staged_copies),
    WARM(events),
    WARM(accesses),
    WARM(eviction),
    WARM(queued_tracked),
    WARM(tensors),
    WARM(ranges_by_address),
    WARM(structs_by_address),
    WARM(notifications),
    WARM(pipeline_on_one_device),
    WARM(pipeline_on_two_devices),
    WARM(pulled_pipeline),
};

int main(int argc, char **argv)
{
    return sweep(argc, argv, scenarios, COUNT_OF(scenarios), PUBLIC_FUNCTIONS);
}
