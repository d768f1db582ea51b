/* List the devices, or tell a script whether kernels run on a GPU. */
#include <devmem.h>

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* "No GPU" cannot be 1, which is how the OpenMP runtime exits when a GPU rejects the kernels. */
enum {
    EXIT_USAGE = 2,
    EXIT_NO_GPU = 77
};

static const char usage[] =
    "Usage: devices [--gpu]\n"
    "List each device's id, module, name and memory.\n"
    "\n"
    "  --gpu  print nothing, and exit with 0 if kernels run on a GPU as device 0,\n"
    "         77 if device 0 is not a GPU, or 1 if it is but kernels do not run there\n";

static int probe_gpu(void)
{
    devmem_log_set_level(DEVMEM_LOG_OFF);
    const char *module = devmem_device_module(0);
    if (module == NULL || (strcmp(module, "NVIDIA_GPU") != 0 && strcmp(module, "AMD_GPU") != 0)) {
        return EXIT_NO_GPU;
    }

    /* A program built with no image for this GPU runs its kernels on the host, silently. */
    int on_host = 1;
#pragma omp target device(0) map(from : on_host)
    on_host = omp_is_initial_device();
    return on_host ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int list_devices(void)
{
    int count = devmem_device_count();
    if (count == 0) {
        fputs("devices: there is no device; set DEVMEM_EMULATE=1 for an emulated one\n", stderr);
        return EXIT_FAILURE;
    }
    for (int device = 0; device < count; device++) {
        const char *module = devmem_device_module(device);
        const char *name = devmem_device_name(device);
        if (module == NULL || name == NULL) {
            fprintf(stderr, "devices: %s\n", devmem_last_error());
            return EXIT_FAILURE;
        }
        printf("%-2d %-10s  %s, ", device, module, name);

        devmem_device_properties has = {.struct_size = sizeof has};
        if (devmem_device_get_properties(device, &has) == DEVMEM_OK && has.total_memory > 0) {
            printf("%zu of %zu MiB free\n", has.free_memory >> 20, has.total_memory >> 20);
        } else {
            puts("memory unknown");
        }
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        return list_devices();
    }
    if (argc == 2 && strcmp(argv[1], "--gpu") == 0) {
        return probe_gpu();
    }
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    fputs(usage, stderr);
    return EXIT_USAGE;
}
