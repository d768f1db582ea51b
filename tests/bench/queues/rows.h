#ifndef BENCH_QUEUES_ROWS_H
#define BENCH_QUEUES_ROWS_H

#include "work.h"

/* gpu.c */
void find_function(const char *name, void *function);
void require_fast_path(void);
void baseline_is(const char *what);
void run_gpu_rows(size_t largest);
void measure_gpu(void);

/* standin.c */
/* Loaded first, the stand-in answers to the driver's name, even on a machine with a real one. */
void count_on_standin(void);

/* emulated.c */
void measure_emulated(void);

#endif
