/*
 * libgomp pairs the host's kernels and variables with an image's by their place in two tables, and
 * ends the program if the counts differ. The host's tables are sections. An image's counts are in a
 * descriptor that GCC's mkoffload writes. A stripped file has no symbol for that, so it is found by
 * its shape: it begins with a pointer that leads to the image's code.
 */
#include "doctor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The part of the descriptor for NVIDIA GPUs that GCC 12 and later share. */
struct nvidia_descriptor {
    uint64_t modules; /* points to pairs of a module's text and its size */
    uint32_t module_count, padding;
    uint64_t variable_names;
    uint32_t variable_count, more_padding;
    uint64_t kernels;
    uint32_t kernel_count;
};

struct amd_descriptor {
    uint64_t image; /* points to the image's size, which is followed by its address */
    uint32_t kernel_count, padding;
    uint64_t kernels; /* points to the kernels' descriptions, each of which begins with its name */
    uint32_t counts[2]; /* of variables; from GCC 14 on, of indirect functions and of variables */
};

struct counts {
    uint64_t kernels, variables;
};

struct search {
    const struct elf_file *file;
    Elf64_Rela *relocations; /* in order of address */
    size_t relocation_count;
    uint64_t relocations_address;
};

static int compare_relocations(const void *left, const void *right)
{
    const uint64_t first = ((const Elf64_Rela *)left)->r_offset;
    const uint64_t second = ((const Elf64_Rela *)right)->r_offset;
    return (first > second) - (first < second);
}

/* Without them, for want of memory or in a damaged file, no descriptor may be found. */
static void read_relocations(struct search *search)
{
    const size_t count = elf_file_dynamic_value(search->file, DT_RELASZ) / sizeof(Elf64_Rela);
    const size_t bytes = count * sizeof(Elf64_Rela);
    search->relocations_address = elf_file_dynamic_value(search->file, DT_RELA);
    const unsigned char *table = elf_file_at(search->file, search->relocations_address, bytes);
    search->relocations = table && count > 0 ? malloc(bytes) : NULL;
    if (search->relocations) {
        memcpy(search->relocations, table, bytes);
        qsort(search->relocations, count, sizeof(Elf64_Rela), compare_relocations);
        search->relocation_count = count;
    }
}

/* Where the pointer at `address` leads in the file, or 0. A relocation may hold it instead. */
static uint64_t follow(const struct search *search, uint64_t address)
{
    const Elf64_Rela key = {.r_offset = address};
    const Elf64_Rela *relocation =
        search->relocations ? bsearch(&key, search->relocations, search->relocation_count,
                                      sizeof key, compare_relocations)
                            : NULL;
    if (relocation) {
        return ELF64_R_SYM(relocation->r_info) == STN_UNDEF ? (uint64_t)relocation->r_addend : 0;
    }
    uint64_t value = 0;
    const unsigned char *bytes = elf_file_at(search->file, address, sizeof value);
    if (bytes) {
        memcpy(&value, bytes, sizeof value);
    }
    return value;
}

/* Whether the pointer at `address` leads to bytes that have `text` near their start. */
static bool leads_to(const struct search *search, uint64_t address, const char *text)
{
    const size_t near = 64;
    const uint64_t target = follow(search, address);
    const unsigned char *bytes = target ? elf_file_at(search->file, target, near) : NULL;
    return bytes && memmem(bytes, near, text, strlen(text));
}

static bool read_nvidia_counts(const struct search *search, uint64_t address, struct counts *counts)
{
    struct nvidia_descriptor descriptor;
    const unsigned char *bytes = elf_file_at(search->file, address, sizeof descriptor);
    if (!bytes) {
        return false;
    }
    memcpy(&descriptor, bytes, sizeof descriptor);
    *counts = (struct counts){descriptor.kernel_count, descriptor.variable_count};
    const uint64_t first = follow(search, address);
    const uint64_t last = first + 2 * sizeof(uint64_t) * (descriptor.module_count - 1);
    return first && descriptor.module_count > 0 && descriptor.more_padding == 0 &&
           leads_to(search, first, "// BEGIN PREAMBLE") &&
           leads_to(search, last, "// BEGIN PREAMBLE");
}

static bool points_to_name(const struct search *search, uint64_t address, const char *name)
{
    const unsigned char *bytes =
        elf_file_at(search->file, follow(search, address), strlen(name) + 1);
    return bytes && memcmp(bytes, name, strlen(name) + 1) == 0;
}

static bool read_amd_counts(const struct search *search, uint64_t address, struct counts *counts)
{
    struct amd_descriptor descriptor;
    const unsigned char *bytes = elf_file_at(search->file, address, sizeof descriptor);
    const uint64_t image = follow(search, address);
    if (!bytes || !image ||
        !leads_to(search, image + sizeof(uint64_t), ELFMAG "\002\001\001\100")) {
        return false;
    }
    memcpy(&descriptor, bytes, sizeof descriptor);
    const bool counts_indirect =
        descriptor.counts[1] > 0 || elf_file_has_section(search->file, ".gnu.offload_ind_funcs");
    *counts = (struct counts){descriptor.kernel_count, descriptor.counts[counts_indirect]};

    /* Two of the kernels are the plugin's own, and the host has no entry for them. */
    const uint64_t description_size = 32;
    const uint64_t kernels = follow(search, address + offsetof(struct amd_descriptor, kernels));
    if (!elf_file_at(search->file, kernels, descriptor.kernel_count * description_size)) {
        return false;
    }
    for (uint32_t index = 0; index < descriptor.kernel_count; index++) {
        const uint64_t name = kernels + index * description_size;
        if (points_to_name(search, name, "_init_array") ||
            points_to_name(search, name, "_fini_array")) {
            counts->kernels--;
        }
    }
    return true;
}

typedef bool counts_reader(const struct search *search, uint64_t address, struct counts *counts);

static bool find_counts(const struct search *search, counts_reader *reader, struct counts *counts)
{
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(search->file->elf, index, &segment); index++) {
        const uint64_t word = sizeof(uint64_t);
        for (uint64_t offset = -segment.p_vaddr % word;
             segment.p_type == PT_LOAD && offset + 2 * word <= segment.p_filesz; offset += word) {
            /* Both descriptors have a count as their second word. That rules out most places. */
            uint32_t count_and_padding[2];
            memcpy(count_and_padding, search->file->bytes + segment.p_offset + offset + word, word);
            const uint64_t address = segment.p_vaddr + offset;
            /* The relocations hold copies of the pointers, and are no descriptors. */
            const bool is_relocation = address - search->relocations_address <
                                       search->relocation_count * sizeof(Elf64_Rela);
            if (count_and_padding[1] == 0 && !is_relocation && reader(search, address, counts)) {
                return true;
            }
        }
    }
    return false;
}

bool doctor_check_tables(const struct elf_file *file, const char *path)
{
    static const struct {
        const char *vendor, *mark;
        counts_reader *reader;
    } kinds[] = {
        {"NVIDIA", ".target sm_", read_nvidia_counts},
        {"AMD", ELFMAG "\002\001\001\100", read_amd_counts},
    };
    if (file->header.e_shnum == 0) {
        return false; /* The host's tables cannot be found without the list of sections. */
    }
    /* A kernel's entry is its address, and a variable's is its address and its size. */
    const struct counts host = {
        elf_file_section_size(file, ".gnu.offload_funcs") / sizeof(uint64_t),
        elf_file_section_size(file, ".gnu.offload_vars") / (2 * sizeof(uint64_t)),
    };
    struct search search = {.file = file};
    read_relocations(&search);
    bool differs = false;
    for (size_t index = 0; index < sizeof kinds / sizeof *kinds; index++) {
        struct counts image;
        if (!elf_file_contains(file, kinds[index].mark) ||
            !find_counts(&search, kinds[index].reader, &image) ||
            (host.kernels == image.kernels && host.variables == image.variables)) {
            continue;
        }
        doctor_say(
            DOCTOR_PROBLEM,
            host.kernels < image.kernels || host.variables < image.variables
                ? "-Wl,--gc-sections drops the host's tables: leave it out, or link with "
                  "`devmem flags` or devmem_enable_offload(), which keep them"
                : "compile every file that has kernels with the same GCC and `devmem flags`, "
                  "and do not strip the objects before the link",
            "the host's tables in %s do not match its image for %s GPUs, so libgomp cannot "
            "load it. Kernels: %" PRIu64 " on the host, %" PRIu64 " in the image. "
            "Variables: %" PRIu64 " on the host, %" PRIu64 " in the image",
            path, kinds[index].vendor, host.kernels, image.kernels, host.variables,
            image.variables);
        differs = true;
    }
    free(search.relocations);
    return differs;
}
