/* The parts of `devmem doctor`. */
#ifndef DEVMEM_CLI_DOCTOR_H
#define DEVMEM_CLI_DOCTOR_H

#include "elf_file.h"

/* A problem keeps kernels off the GPU, and sets the exit status. A warning does neither. */
#define DOCTOR_REBUILD_FOR_GPU                                                                     \
    "build devmem and the kernels with DEVMEM_OFFLOAD_ARCH set to the GPU's"

enum doctor_verdict {
    DOCTOR_OK,
    DOCTOR_SKIPPED,
    DOCTOR_WARNING,
    DOCTOR_PROBLEM
};

/* Prints one finding. A warning or a problem has a remedy; the others pass NULL. */
__attribute__((format(printf, 3, 4))) void doctor_say(enum doctor_verdict verdict,
                                                      const char *remedy, const char *format, ...);

/* Finds an executable file in PATH. The caller frees the result, which is NULL if there is none. */
char *doctor_find_in_path(const char *name);

/* Reports on a file that openmp_runtime_name() knows. */
void doctor_check_runtime(const struct elf_file *file, const char *path);

/* Reports on the program's kernels and runtimes. Returns NULL, or why it cannot be read. */
const char *doctor_check_program(const char *path);

/*
 * Reports each of GCC's device images in the file whose kernels and variables are not those in the
 * host's tables. Returns whether there is such an image.
 */
bool doctor_check_tables(const struct elf_file *file, const char *path);

/* Reports on the variables, the driver, the plugin and the devices that come of them. */
void doctor_check_machine(bool with_runtime);

/* Reports on the compiler and ptxas. */
void doctor_check_toolchain(void);

/* The number of problems so far. */
int doctor_problems(void);

#endif
