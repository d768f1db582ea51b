/* A program that opens globals_library.c's library, whose path is in GLOBALS_LIBRARY. */
#define _GNU_SOURCE
#include "../cases.h"

#include <dlfcn.h>
#include <sys/mman.h>

/* NOLINTBEGIN: the code is written as applications write it */
#pragma omp declare target
static int own_total = 7;
#pragma omp end declare target

static int double_own_total(void)
{
#pragma omp target
    own_total *= 2;
#pragma omp target update from(own_total)
    return own_total;
}

static void *open_library(void)
{
    const char *path = getenv("GLOBALS_LIBRARY");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    if (!library) {
        fprintf(stderr, "%s\n", path ? dlerror() : "GLOBALS_LIBRARY is not set");
        exit(2);
    }
    return library;
}

/* Gives whether the library's variables start from their initial values, and then change. */
static bool use_library(void *library)
{
    void (*set_step)(int, int);
    int (*advance)(int);
    void (*shift)(double *, int);
    *(void **)&set_step = dlsym(library, "library_set_step");
    *(void **)&advance = dlsym(library, "library_advance");
    *(void **)&shift = dlsym(library, "library_shift");
    double *values = filled(1000, 1);
    bool right = advance(0) == 101;
    set_step(0, 3);
    right &= advance(0) == 104;
    shift(values, 1000);
    return check_and_free(values, 1000, 4000) && right;
}

/* case opened_first: correct */
/* The library is opened before any device is used, and stays open. */
static bool opened_first(void)
{
    return use_library(open_library()) && double_own_total() == 14;
}

/* case opened_later: correct */
/* The library is opened after a kernel has run. */
static bool opened_later(void)
{
    return double_own_total() == 14 && use_library(open_library()) && double_own_total() == 28;
}

/* case opened_again: correct */
/* The library is closed and opened again, and its variables start afresh. */
static bool opened_again(void)
{
    bool right = double_own_total() == 14;
    for (int round = 0; round < 2; round++) {
        void *library = open_library();
        right &= use_library(library);
        dlclose(library);
    }
    return right && double_own_total() == 28;
}

/* case closed: correct */
/* The addresses that a closed library's variables had are used for an array, which is mapped. */
static bool closed(void)
{
    void *library = open_library();
    Dl_info info;
    const bool right = use_library(library) && dladdr(dlsym(library, "library_advance"), &info);
    dlclose(library);
    enum {
        BYTES = 5 * 4096
    };
    char *bytes = right ? mmap(info.dli_fbase, BYTES, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                        : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        return false;
    }
#pragma omp target map(bytes[:BYTES])
    bytes[BYTES - 1] = 7;
    return bytes[BYTES - 1] == 7;
}

int main(int argc, char **argv)
{
    static const struct correct cases[] = {
        CASE(opened_first),
        CASE(opened_later),
        CASE(opened_again),
        CASE(closed),
    };
    return run_correct(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
