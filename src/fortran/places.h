/* The optional arguments `device` and `place`, each of which is NULL if it is absent. */
#ifndef DEVMEM_FORTRAN_PLACES_H
#define DEVMEM_FORTRAN_PLACES_H

#include <devmem/copy.h>

#include <omp.h>

static inline int dm_device_or_default(const int *device)
{
    return device ? *device : omp_get_default_device();
}

/* OpenMP's number for the host is a place too. With no device, devmem takes it as device 0. */
static inline int dm_place_or_default(const int *place)
{
    const int chosen = dm_device_or_default(place);
    return chosen > 0 && chosen == omp_get_initial_device() ? DEVMEM_PLACE_HOST : chosen;
}

#endif
