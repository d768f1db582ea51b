/* Counting calls, making them fail, and reporting the forbidden ones. */
#ifndef STANDIN_CUDA_CALLS_H
#define STANDIN_CUDA_CALLS_H

#include "api.h"

#include <stdbool.h>
#include <stdint.h>

/* The faults that the environment asks for. */
extern bool calls_corrupt_uploads;
extern bool calls_ignore_waits;

/* The error that every call for work now gives, or CUDA_SUCCESS. */
extern CUresult calls_lasting_error;

/* Set on the thread that runs a stream's callback. */
extern _Thread_local bool calls_in_callback;

/* The sum of all that cuMemAlloc has given, for the report. */
extern uint64_t calls_bytes_allocated;

/* Counts a call, and gives the failure to inject, if any. */
CUresult calls_begin(const char *symbol);

/* Counts and prints a violation by this thread's present call. */
void calls_report(const char *why);

static inline CUresult calls_refuse(CUresult result, const char *why)
{
    calls_report(why);
    return result;
}

#endif
