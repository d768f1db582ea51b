/* The program that knows nothing of devmem. It runs bare, and under `devmem run --gpu`. */
#include "way.h"

/* GCC takes a variable that only a directive names for unused, hence the casts to void. */

void way_enter(struct array *array)
{
    double *host = array->host;
    (void)host;
#pragma omp target enter data map(to : host [0:array->count])
}

void way_exit(struct array *array)
{
    double *host = array->host;
    (void)host;
#pragma omp target exit data map(from : host [0:array->count])
}

void way_map_and_unmap(struct array *array)
{
    way_enter(array);
    way_exit(array);
}

void way_upload(struct array *array)
{
    double *host = array->host;
    (void)host;
#pragma omp target update to(host [0:array->count])
}

void way_download(struct array *array)
{
    double *host = array->host;
    (void)host;
#pragma omp target update from(host [0:array->count])
}

/* This is as near to a queue as directives come. libgomp finishes the copy before it returns. */
void way_start_upload(struct array *array)
{
    double *host = array->host;
    (void)host;
#pragma omp target update to(host [0:array->count]) nowait
}

void way_finish_upload(void)
{
#pragma omp taskwait
}
