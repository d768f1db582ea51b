#include "doctor.h"
#include "doctor_libraries.h"
#include "installation.h"
#include "openmp_runtime.h"

#include <string.h>

/* Whether it is a runtime or one of their helpers, which define the names that kernels import. */
static bool serves_kernels(const struct elf_file *file)
{
    const char *soname = elf_file_dynamic_string(file, DT_SONAME, 0);
    return openmp_runtime_name(file) ||
           (soname && (strstr(soname, "libgomp-plugin-") || strstr(soname, "libomptarget")));
}

/* Linked with a static libgomp, it imports nothing, but still has the table of its kernels. */
static bool has_own_libgomp(const struct elf_file *file)
{
    return elf_file_has_section(file, ".gnu.offload_funcs") &&
           elf_file_contains(file, "GOMP_SPINCOUNT");
}

/* The kind of GPU that GCC built its kernels for, or NULL. */
static const char *image_kind(const struct elf_file *file)
{
    if (!elf_file_names_symbol(file, "GOMP_offload_register") && !has_own_libgomp(file)) {
        return NULL;
    }
    /* An AMD image is an ELF file, whose header names the HSA ABI. */
    const bool amd = elf_file_contains(file, ELFMAG "\002\001\001\100");
    if (elf_file_contains(file, ".target sm_")) {
        return amd ? "NVIDIA and AMD" : "NVIDIA";
    }
    return amd ? "AMD" : NULL;
}

static bool check_kernels_for_llvm(const struct linked_file *file)
{
    if (elf_file_names_symbol(&file->elf, "GOMP_target_ext") || has_own_libgomp(&file->elf)) {
        doctor_say(DOCTOR_PROBLEM, "build it with Clang and `devmem flags`",
                   "%s has kernels for GCC's runtime, which cannot see devmem's mappings",
                   file->path);
    } else if (!elf_file_names_symbol(&file->elf, "__tgt_target_kernel")) {
        return false;
    } else if (elf_file_contains(&file->elf, "nvptx64-nvidia-cuda") ||
               elf_file_contains(&file->elf, "amdgcn-amd-amdhsa")) {
        doctor_say(DOCTOR_OK, NULL, "%s has a device image for a GPU", file->path);
    } else {
        doctor_say(DOCTOR_PROBLEM, DOCTOR_REBUILD_FOR_GPU, "%s has kernels for CPU devices only",
                   file->path);
    }
    return true;
}

/* Returns whether the file has kernels. */
static bool check_kernels(const struct linked_file *file)
{
    if (!file->is_found || serves_kernels(&file->elf)) {
        return false;
    }
    if (installation_is_llvm()) {
        return check_kernels_for_llvm(file);
    }
    if (elf_file_names_symbol(&file->elf, "__tgt_target")) {
        doctor_say(DOCTOR_PROBLEM, "build it with GCC and `devmem flags`",
                   "%s has kernels for LLVM's runtime, which cannot see devmem's mappings",
                   file->path);
        return true;
    }
    /* A file that launches no kernel may still have an image, for its variables or for OpenACC. */
    const char *kind = image_kind(&file->elf);
    if (kind && doctor_check_tables(&file->elf, file->path)) {
        return true;
    }
    if (!elf_file_names_symbol(&file->elf, "GOMP_target_ext") && !has_own_libgomp(&file->elf)) {
        return false;
    }
    if (kind) {
        doctor_say(DOCTOR_OK, NULL, "%s has a device image for %s GPUs", file->path, kind);
    } else {
        doctor_say(DOCTOR_PROBLEM,
                   "compile and link it with `devmem flags --target nvptx-none`, or with "
                   "devmem_enable_offload() and -DDEVMEM_OFFLOAD=nvptx-none; LLD links no image",
                   "%s has kernels but no device image, so they run on the host even while their "
                   "data is on the GPU",
                   file->path);
    }
    return true;
}

/* Returns whether the file has OpenACC code. */
static bool check_openacc(const struct linked_file *file)
{
    if (!file->is_found || serves_kernels(&file->elf) || has_own_libgomp(&file->elf) ||
        !elf_file_names_symbol(&file->elf, "GOACC_")) {
        return false;
    }
    doctor_say(DOCTOR_WARNING, "to have its mappings checked, use OpenMP's target constructs",
               "%s has OpenACC code, and OpenACC is not checked by `devmem run --check`",
               file->path);
    return true;
}

/* Returns whether there is a runtime. */
static bool check_runtimes(const struct linked_file *list)
{
    const struct linked_file *first = NULL;
    for (const struct linked_file *file = list; file; file = file->next) {
        const bool is_runtime = openmp_runtime_name(&file->elf);
        if (!is_runtime && !has_own_libgomp(&file->elf)) {
            continue;
        }
        if (first) {
            doctor_say(
                DOCTOR_PROBLEM,
                installation_is_llvm()
                    ? "build every part with Clang"
                    : "build every part with GCC against the one shared libgomp; with MKL, link "
                      "its GNU threading layer",
                "two OpenMP runtimes, which do not share mappings: %s (from %s) and %s "
                "(from %s)",
                first->path, (first->parent ? first->parent : first)->name, file->path,
                (file->parent ? file->parent : file)->name);
            continue;
        }
        first = file;
    }
    /* Of several, libgomp is the one that would drive the GPU. */
    const struct linked_file *chosen = first;
    for (const struct linked_file *file = list; file; file = file->next) {
        if (openmp_runtime_is_libgomp(&file->elf)) {
            chosen = file;
            break;
        }
    }
    if (chosen && openmp_runtime_name(&chosen->elf)) {
        doctor_check_runtime(&chosen->elf, chosen->path);
    } else if (chosen && !openmp_runtime_loads_plugins(&chosen->elf)) {
        doctor_say(DOCTOR_PROBLEM, "link the system's shared libgomp instead",
                   "the libgomp inside %s loads no plugins", chosen->path);
    }
    return first;
}

const char *doctor_check_program(const char *path)
{
    struct linked_file *list = NULL;
    const char *failure = linked_files_read(path, &list);
    if (failure) {
        return failure;
    }
    bool has_kernels = false;
    for (const struct linked_file *file = list; file; file = file->next) {
        if (!file->is_found && file->parent) {
            doctor_say(DOCTOR_PROBLEM, "install it, or add its folder to LD_LIBRARY_PATH",
                       "%s needs %s, which is missing or unreadable", file->parent->path,
                       file->name);
        }
        has_kernels |= check_kernels(file);
        has_kernels |= check_openacc(file);
    }
    /* With a runtime but no kernel it may still use the GPU's memory, for CUDA code. */
    const bool has_runtime = check_runtimes(list);
    if (!has_kernels) {
        doctor_say(has_runtime ? DOCTOR_WARNING : DOCTOR_PROBLEM,
                   "without -fopenmp, the directives are ignored: build with `devmem flags`. If "
                   "the kernels are in a library that is loaded later, name that library",
                   "%s and its libraries have no kernel%s", path,
                   has_runtime ? "" : " and no OpenMP runtime");
    }
    linked_files_free(list);
    return NULL;
}
