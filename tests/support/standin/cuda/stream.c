/* Creating, ordering and waiting for streams, and their callbacks. */
#include "handles.h"

CUresult cuStreamCreate(CUstream *out, unsigned flags)
{
    ENTER_CONTEXT(context);
    REQUIRE(out != NULL && (flags == 0 || flags == CU_STREAM_NON_BLOCKING));
    struct stream *stream = work_add_stream(context, flags ? STREAM_NON_BLOCKING : STREAM_BLOCKING);
    *out = handles_add((struct handle){HANDLE_STREAM, context, {stream, 0}});
    return *out != NULL ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Does not wait: the stream's work stays pending. */
CUresult cuStreamDestroy_v2(CUstream name)
{
    ENTER();
    struct handle *stream = NULL;
    TRY(handles_find(name, HANDLE_STREAM, &stream));
    handles_destroy(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream name)
{
    ENTER();
    struct stream *stream = NULL;
    TRY(handles_find_stream(name, &stream));
    return work_wait(work_end(stream));
}

CUresult cuStreamQuery(CUstream name)
{
    ENTER();
    struct stream *stream = NULL;
    TRY(handles_find_stream(name, &stream));
    return work_query(work_end(stream));
}

/* The event may be of any context. The only flag is for stream capture, which is not here. */
CUresult cuStreamWaitEvent(CUstream name, CUevent event_name, unsigned flags)
{
    ENTER();
    struct stream *stream = NULL;
    struct handle *event = NULL;
    TRY(handles_find_stream(name, &stream));
    TRY(handles_find(event_name, HANDLE_EVENT, &event));
    REQUIRE(flags == 0);
    if (!calls_ignore_waits) {
        work_submit(stream, (struct work){.after = event->point});
    }
    return CUDA_SUCCESS;
}

struct callback {
    CUstreamCallback function;
    CUstream stream;
    CUresult status;
    void *data;
};

static void *call_back(void *argument)
{
    const struct callback *callback = argument;
    calls_in_callback = true;
    callback->function(callback->stream, callback->status, callback->data);
    return NULL;
}

static void run_callback(void *argument)
{
    struct callback *callback = argument;
    callback->status = calls_lasting_error;
    driver_run_on_new_thread(call_back, callback, false);
}

CUresult cuStreamAddCallback(CUstream name, CUstreamCallback function, void *data, unsigned flags)
{
    ENTER();
    struct stream *stream = NULL;
    TRY(handles_find_stream(name, &stream));
    REQUIRE(function != NULL && flags == 0);
    struct callback *callback = driver_allocate(sizeof *callback);
    *callback = (struct callback){.function = function, .stream = name, .data = data};
    work_submit(stream,
                (struct work){.kind = WORK_CALL, .call = run_callback, .argument = callback});
    return CUDA_SUCCESS;
}
