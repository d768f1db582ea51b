#ifndef BENCH_QUEUES_ROWS_H
#define BENCH_QUEUES_ROWS_H

#include "work.h"

void measure_gpu(void);
void measure_emulated(void);

#endif
