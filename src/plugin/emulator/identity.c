/*
 * Which threads belong to a kernel. The mark is the thread's name, because the threads that libgomp
 * starts for the kernel's teams inherit it, and they end with the kernel.
 */
#include "plugin/emulator/plugin.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

static const char prefix[] = "devmem-dev:";

/* The device plus 2, which makes it 1 for the host and 0 until it is known. */
static _Thread_local int known;

void dm_become_kernel(int device)
{
    char name[32];
    snprintf(name, sizeof name, "%s%d", prefix, device);
    prctl(PR_SET_NAME, name);
    known = device + 2;
}

int dm_kernel_device(void)
{
    if (!known) {
        char name[16] = "";
        prctl(PR_GET_NAME, name);
        const size_t length = sizeof prefix - 1;
        known = strncmp(name, prefix, length) ? 1 : (int)strtol(name + length, NULL, 10) + 2;
    }
    return known - 2;
}

/* These replace libgomp's when the emulator is preloaded. The last two are Fortran's. */
int omp_is_initial_device_(void);
int omp_get_device_num_(void);

int omp_is_initial_device(void)
{
    return dm_kernel_device() < 0;
}

int omp_get_device_num(void)
{
    const int device = dm_kernel_device();
    return device < 0 ? omp_get_initial_device() : device;
}

int omp_is_initial_device_(void)
{
    return omp_is_initial_device();
}

int omp_get_device_num_(void)
{
    return omp_get_device_num();
}
