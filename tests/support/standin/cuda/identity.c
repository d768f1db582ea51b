/* A kernel's threads are known by their name, which new threads inherit. */
#include "identity.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

static const char prefix[] = "standin-gpu:";

static int (*_Atomic host_number)(void);
static void (*_Atomic set_teams)(unsigned teams, unsigned thread_limit);

void identity_prepare(void)
{
    void *libgomp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (libgomp != NULL) {
        host_number = (int (*)(void))(uintptr_t)dlsym(libgomp, "omp_get_initial_device");
        set_teams = (void (*)(unsigned, unsigned))(uintptr_t)dlsym(libgomp, "GOMP_teams");
    }
}

/* -1 outside a kernel. */
static int this_gpu(void)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    const size_t length = sizeof prefix - 1;
    return strncmp(name, prefix, length) == 0 ? (int)strtol(name + length, NULL, 10) : -1;
}

bool identity_in_kernel(void)
{
    static _Thread_local int answer = -1;
    if (answer < 0) {
        answer = this_gpu() >= 0;
    }
    return answer;
}

static int is_initial_device(void)
{
    return !identity_in_kernel();
}

static int device_number(void)
{
    int gpu = this_gpu();
    return gpu >= 0 ? gpu : host_number();
}

/* The names that end in an underscore are Fortran's. */
void identity_redirect(const struct object *object)
{
    object_redirect(object, "omp_is_initial_device", is_initial_device);
    object_redirect(object, "omp_is_initial_device_", is_initial_device);
    object_redirect(object, "omp_get_device_num", device_number);
    object_redirect(object, "omp_get_device_num_", device_number);
}

void identity_become_kernel(int gpu, unsigned thread_limit)
{
    char name[32];
    snprintf(name, sizeof name, "%s%d", prefix, gpu);
    prctl(PR_SET_NAME, name);
    if (set_teams != NULL) {
        set_teams(1, thread_limit);
    }
}
