/* loader LIBRARY COUNT: runs steps.c from a library, as Python would, and has no libgomp before. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    void *symbol = library ? dlsym(library, "run_steps") : NULL;
    if (!symbol) {
        fprintf(stderr, "usage: loader LIBRARY COUNT (%s)\n", dlerror());
        return 2;
    }
    int (*run_steps)(int, char **) = NULL;
    memcpy(&run_steps, &symbol, sizeof symbol);
    return run_steps(argc - 1, argv + 1);
}
