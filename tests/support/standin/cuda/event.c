/* Events. Each holds a point in a stream, which a wait copies, so later records do not move it. */
#include "handles.h"

CUresult cuEventCreate(CUevent *out, unsigned flags)
{
    ENTER_CONTEXT(context);
    const unsigned known = CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;
    REQUIRE(out != NULL && (flags & ~known) == 0);
    REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || (flags & CU_EVENT_DISABLE_TIMING));
    *out = handles_add((struct handle){.kind = HANDLE_EVENT, .context = context});
    return *out != NULL ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuEventDestroy_v2(CUevent name)
{
    ENTER();
    struct handle *event = NULL;
    TRY(handles_find(name, HANDLE_EVENT, &event));
    handles_destroy(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent name, CUstream stream_name)
{
    ENTER();
    struct handle *event = NULL;
    struct stream *stream = NULL;
    TRY(handles_find(name, HANDLE_EVENT, &event));
    TRY(handles_find_stream(stream_name, &stream));
    if (event->context != stream->context) {
        return calls_refuse(CUDA_ERROR_INVALID_HANDLE, "the event is of another context");
    }
    struct point point = work_submit(stream, (struct work){.kind = WORK_NOTHING});
    TRY(handles_find(name, HANDLE_EVENT, &event)); /* The lock may have been dropped. */
    event->point = point;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent name)
{
    ENTER();
    struct handle *event = NULL;
    TRY(handles_find(name, HANDLE_EVENT, &event));
    return work_wait(event->point);
}

CUresult cuEventQuery(CUevent name)
{
    ENTER();
    struct handle *event = NULL;
    TRY(handles_find(name, HANDLE_EVENT, &event));
    return work_query(event->point);
}
