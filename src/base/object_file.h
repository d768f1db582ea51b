/* The file of a loaded program or library, for the sections that the loader does not describe. */
#ifndef DM_BASE_OBJECT_FILE_H
#define DM_BASE_OBJECT_FILE_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dm_object_file {
    const unsigned char *bytes;
    size_t size;
    const char *path; /* lasts as long as the object is loaded */
    uintptr_t bias;   /* what the loader has added to the file's addresses */
};

/* False if the file cannot be read, or is no longer the one that was loaded. */
bool dm_object_file_open(const struct dl_phdr_info *object, struct dm_object_file *out);
void dm_object_file_close(const struct dm_object_file *file);

struct dm_symbols {
    const ElfW(Sym) * entries;
    size_t count;
    const char *names;
    size_t names_size;
};

/* `type` is SHT_DYNSYM or SHT_SYMTAB. A file without that table gives no symbols. */
struct dm_symbols dm_object_file_symbols(const struct dm_object_file *file, unsigned type);
const char *dm_symbol_name(const struct dm_symbols *symbols, size_t index);

/* An entry in GCC's table of `declare target` variables. */
struct dm_declaration {
    unsigned char *address;
    size_t size_and_flag;
};

static inline size_t dm_declared_size(const struct dm_declaration *declaration)
{
    return declaration->size_and_flag & (SIZE_MAX >> 1);
}

static inline bool dm_is_declared_link(const struct dm_declaration *declaration)
{
    return declaration->size_and_flag > SIZE_MAX >> 1;
}

/* The table in the loaded object, not in the file. */
const struct dm_declaration *dm_object_file_declarations(const struct dm_object_file *file,
                                                         size_t *count);

/* Whether the range lies in one `declare target` variable. It reads files, so it is slow. */
bool dm_is_declared_target(const void *start, size_t bytes);

/* The same, but not for a `link` variable, which is on a device only while it is mapped. */
bool dm_is_always_on_device(const void *start, size_t bytes);

/* Whether the address is in one of the object's loaded segments. */
bool dm_object_holds(const struct dl_phdr_info *object, const void *address);

#endif
