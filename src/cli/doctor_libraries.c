#include "doctor_libraries.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FILES = 4096
};

struct search {
    struct linked_file *first, *last;
    size_t count;
    const char *failure;
};

static void cut_to_folder(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash) {
        *slash = '\0';
    } else {
        memcpy(path, ".", 2);
    }
}

static bool try_path(struct linked_file *file, const char *path)
{
    file->is_found = realpath(path, file->path) && !elf_file_open(&file->elf, file->path);
    if (file->is_found) {
        /* The loader follows links for a program's $ORIGIN, but not for a library's. */
        snprintf(file->origin, sizeof file->origin, "%s", file->parent ? path : file->path);
        cut_to_folder(file->origin);
    }
    return file->is_found;
}

/* Tries each of a list of folders, in which $ORIGIN is `owner`'s. */
static bool try_folders(struct linked_file *file, const char *folders,
                        const struct linked_file *owner)
{
    while (folders && *folders) {
        const size_t length = strcspn(folders, ":");
        const size_t skip = strncmp(folders, "$ORIGIN", 7) == 0     ? 7
                            : strncmp(folders, "${ORIGIN}", 9) == 0 ? 9
                                                                    : 0;
        char path[PATH_MAX];
        if (length < sizeof path &&
            snprintf(path, sizeof path, "%s%.*s%s%s", skip ? owner->origin : "",
                     (int)(length - skip), folders + skip, length ? "/" : "",
                     file->name) < (int)sizeof path &&
            try_path(file, path)) {
            return true;
        }
        folders += length + (folders[length] == ':');
    }
    return false;
}

/* Returns the loader's cache as ldconfig lists it. A user's PATH often lacks ldconfig's folder. */
static const char *cache_listing(void)
{
    static char *listing;
    static bool has_asked;
    if (!has_asked) {
        has_asked = true;
        /* NOLINTNEXTLINE(cert-env33-c): the command is a constant. */
        FILE *stream = popen("PATH=${PATH:+$PATH:}/sbin:/usr/sbin LC_ALL=C ldconfig -p", "re");
        if (stream) {
            if (getdelim(&listing, &(size_t){0}, '\0', stream) < 0) {
                free(listing);
                listing = NULL;
            }
            pclose(stream);
        }
    }
    return listing;
}

/* An entry is "\tNAME (KIND) => PATH". Those for particular processors have "hwcap" in KIND. */
static bool try_cache(struct linked_file *file)
{
    const size_t length = strlen(file->name);
    for (const char *entry = cache_listing(); entry && (entry = strchr(entry, '\t'));) {
        entry++;
        char kind[128], path[4096];
        if (strncmp(entry, file->name, length) == 0 &&
            sscanf(entry + length, "%*1[ ](%127[^)]) => %4095[^\n]", kind, path) == 2 &&
            !strstr(kind, "hwcap") && try_path(file, path)) {
            return true;
        }
    }
    return false;
}

static bool try_system_folders(struct linked_file *file)
{
    char folder[PATH_MAX] = "";
    Dl_info libc;
    if (dladdr(gnu_get_libc_version(), &libc)) {
        snprintf(folder, sizeof folder, "%s", libc.dli_fname);
        cut_to_folder(folder);
    }
    return try_folders(file, folder, file) ||
           try_folders(file, "/lib64:/usr/lib64:/lib:/usr/lib", file);
}

static const char *run_path(const struct linked_file *file)
{
    return elf_file_dynamic_string(&file->elf, DT_RUNPATH, 0);
}

static bool locate(const struct search *search, struct linked_file *file)
{
    if (strchr(file->name, '/')) {
        return try_path(file, file->name);
    }
    const struct linked_file *parent = file->parent;
    for (const struct linked_file *owner = run_path(parent) ? NULL : parent; owner;
         owner = owner->parent) {
        if (!run_path(owner) &&
            try_folders(file, elf_file_dynamic_string(&owner->elf, DT_RPATH, 0), owner)) {
            return true;
        }
    }
    return try_folders(file, getenv("LD_LIBRARY_PATH"), search->first) ||
           try_folders(file, run_path(parent), parent) || try_cache(file) ||
           try_system_folders(file);
}

static bool has_name(const struct search *search, const char *name)
{
    for (const struct linked_file *file = search->first; file; file = file->next) {
        const char *soname = elf_file_dynamic_string(&file->elf, DT_SONAME, 0);
        if ((file->parent && strcmp(file->name, name) == 0) ||
            (soname && strcmp(soname, name) == 0)) {
            return true;
        }
    }
    return false;
}

static bool has_path(const struct search *search, const char *path)
{
    for (const struct linked_file *file = search->first; file; file = file->next) {
        if (file->is_found && strcmp(file->path, path) == 0) {
            return true;
        }
    }
    return false;
}

static struct linked_file *new_file(const char *name, size_t length,
                                    const struct linked_file *parent)
{
    struct linked_file *file = calloc(1, sizeof *file + length + 1);
    if (file) {
        memcpy(file->name, name, length);
        file->parent = parent;
    }
    return file;
}

static void add_library(struct search *search, const char *name, size_t length,
                        const struct linked_file *parent, bool is_optional)
{
    struct linked_file *file = new_file(name, length, parent);
    if (!file) {
        search->failure = "out of memory";
        return;
    }
    if (has_name(search, file->name) ||
        (locate(search, file) ? has_path(search, file->path) : is_optional)) {
        linked_files_free(file);
        return;
    }
    search->last->next = file;
    search->last = file;
    if (++search->count > MOST_FILES) {
        search->failure = "it names thousands of libraries, so it is probably damaged";
    }
}

static void add_libraries(struct search *search)
{
    for (const char *names = getenv("LD_PRELOAD"); names && *names;) {
        const size_t length = strcspn(names, ": ");
        add_library(search, names, length, search->first, true);
        names += length + (names[length] != '\0');
    }
    for (const struct linked_file *file = search->first; file; file = file->next) {
        const char *name = NULL;
        for (size_t nth = 0; !search->failure && nth <= MOST_FILES &&
                             (name = elf_file_dynamic_string(&file->elf, DT_NEEDED, nth));
             nth++) {
            add_library(search, name, strnlen(name, PATH_MAX), file, false);
        }
    }
}

const char *linked_files_read(const char *program, struct linked_file **list)
{
    *list = NULL;
    struct elf_file trial;
    const char *failure = elf_file_open(&trial, program);
    if (failure) {
        return failure;
    }
    elf_file_close(&trial);

    struct linked_file *first = new_file(program, strlen(program), NULL);
    if (!first || !try_path(first, program)) {
        linked_files_free(first);
        return "its path cannot be resolved";
    }
    struct search search = {.first = first, .last = first};
    add_libraries(&search);
    if (search.failure) {
        linked_files_free(first);
        return search.failure;
    }
    *list = first;
    return NULL;
}

void linked_files_free(struct linked_file *list)
{
    while (list) {
        struct linked_file *next = list->next;
        elf_file_close(&list->elf);
        free(list);
        list = next;
    }
}
