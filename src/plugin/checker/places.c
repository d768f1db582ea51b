/* Finding the program's own code on the stack, and the source lines of code. */
#include "base/compiler.h"
#include "base/output.h"
#include "plugin/checker/findings.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FRAMES = 24,
    KEPT_FRAMES = 8,
    STACKS = 4096,
    KERNELS = 4093,
};

static struct {
    const char *name;
    enum dm_code_owner owner;
    struct dm_extent extent;
} libraries[] = {
    {"libc.so", DM_RUNTIME_CODE, {0, 0}},
    {"libstdc++", DM_CXX_LIBRARY_CODE, {0, 0}},
    {"libgomp.so", DM_RUNTIME_CODE, {0, 0}},
    {"libgfortran", DM_RUNTIME_CODE, {0, 0}},
    {"ld-linux", DM_RUNTIME_CODE, {0, 0}},
    {"emulator.so", DM_DEVMEM_CODE, {0, 0}},
    {"libdevmem.so", DM_DEVMEM_CODE, {0, 0}},
    {"libdevmem_mpi.so", DM_DEVMEM_CODE, {0, 0}},
    {"libdevmem_fortran.so", DM_DEVMEM_CODE, {0, 0}},
    {"libdevmem_fortran_mpi.so", DM_DEVMEM_CODE, {0, 0}},
};

/* A pointer to one of these can stand wherever the address of code does. */
static struct stack {
    _Atomic(uintptr_t) hash;
    const void *frames[KEPT_FRAMES];
} stacks[STACKS];

static DM_THREAD_LOCAL const void *known_site;

void dm_places_start(void)
{
    void *frame = NULL;
    backtrace(&frame, 1); /* its first call loads a library, which is unsafe under a lock */
    for (size_t index = 0; index < sizeof libraries / sizeof *libraries; index++) {
        libraries[index].extent = dm_extent_named(libraries[index].name);
    }
}

enum dm_code_owner dm_owner_of(const void *code)
{
    for (size_t index = 0; index < sizeof libraries / sizeof *libraries; index++) {
        if (dm_extent_holds(libraries[index].extent, code)) {
            return libraries[index].owner;
        }
    }
    return DM_PROGRAM_CODE;
}

/* Each address is in its call, and not after it. */
static size_t find_callers(const void **callers, size_t most)
{
    void *frames[FRAMES];
    const int count = backtrace(frames, FRAMES);
    size_t found = 0;
    for (int index = 0; index < count && found < most; index++) {
        if (dm_owner_of(frames[index]) == DM_PROGRAM_CODE) {
            callers[found++] = (char *)frames[index] - 1;
        }
    }
    return found;
}

const void *dm_call_site(void)
{
    const void *site = known_site;
    if (!site) {
        find_callers(&site, 1);
    }
    return site;
}

const void *dm_set_call_site(const void *site)
{
    const void *before = known_site;
    known_site = site;
    return before;
}

const void *dm_capture_callers(void)
{
    const void *callers[KEPT_FRAMES] = {NULL};
    uintptr_t hash = find_callers(callers, KEPT_FRAMES);
    for (size_t index = 0; index < KEPT_FRAMES; index++) {
        hash = hash * 1000003 + (uintptr_t)callers[index];
    }
    for (size_t tries = 0; callers[0] && tries < KEPT_FRAMES; tries++) {
        struct stack *stack = &stacks[(hash % (STACKS - 1) + tries) % STACKS];
        uintptr_t found = 0;
        if (atomic_compare_exchange_strong(&stack->hash, &found, hash)) {
            memcpy(stack->frames, callers, sizeof callers);
        }
        if (found == 0 || found == hash) {
            return stack;
        }
    }
    return callers[0];
}

/* ---- Source lines ---- */

struct location {
    const void *code;
    char path[4096];
    uintptr_t offset;
};

static int locate(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct location *location = argument;
    struct dm_object_file file;
    if (!dm_object_holds(object, location->code)) {
        return false;
    }
    if (dm_object_file_open(object, &file)) {
        dm_object_file_close(&file);
        if (!realpath(file.path, location->path)) {
            location->path[0] = '\0';
        }
    }
    location->offset = (uintptr_t)location->code - object->dlpi_addr;
    return true;
}

/* The program that reads debugging information. It is called under the lock. */
static char *reader_path(void)
{
#ifdef DM_SOURCE_LINES
    static struct location emulator = {.code = libraries};
    static char path[sizeof emulator.path + sizeof DM_SOURCE_LINES];
    if (!path[0] && dl_iterate_phdr(locate, &emulator) && emulator.path[0]) {
        const int folder = (int)(basename(emulator.path) - emulator.path);
        snprintf(path, sizeof path, "%.*s%s", folder, emulator.path, DM_SOURCE_LINES);
    }
    return path;
#else
    return "addr2line"; /* devmem was built without libdw */
#endif
}

/* Gives a line with a function and one with "file:line", for the code and each inlining of it. */
static void ask_reader(struct location *location, char *answer, size_t size)
{
    char address[32];
    snprintf(address, sizeof address, "%#zx", (size_t)location->offset);
    char *arguments[] = {reader_path(), "-Cfie", location->path, address, NULL};
    /* The reader must not load the emulator, but may need this variable to find its libraries. */
    char *environment[] = {NULL, NULL};
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")) == 0) {
            environment[0] = *entry;
        }
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    const int error = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    size_t length = 0;
    for (ssize_t got = 0;
         (got = TEMP_FAILURE_RETRY(read(ends[0], answer + length, size - 1 - length))) > 0;) {
        length += (size_t)got;
    }
    answer[length] = '\0';
    close(ends[0]);
    if (error == 0) {
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    static bool has_said; /* the caller holds the lock */
    if (error != 0 && !has_said) {
        has_said = true;
        dm_print("devmem: findings have no source lines, because %s cannot be run: %s\n",
                 arguments[0], strerror(error));
    }
}

static bool is_in_system_header(const struct dm_source_line *line)
{
    return strncmp(line->file, "/usr/include/", strlen("/usr/include/")) == 0 ||
           strstr(line->file, "/include/c++/") || strstr(line->file, "/include/devmem/");
}

/* The compiler adds to the name of a function for each part that it makes of it. */
static char *plain_function(char *name)
{
    char *in_module = strstr(name, "_MOD_");
    name = in_module ? in_module + strlen("_MOD_") : name;
    char *end = name + strcspn(name, "(.");
    while (strncmp(end, "(anonymous namespace)", strlen("(anonymous namespace)")) == 0) {
        end += 1 + strcspn(end + 1, "(.");
    }
    *end = '\0';
    return name[0] == '?' ? "" : name;
}

/* The innermost of the inlined functions that is the program's own. Its strings are in `answer`. */
static struct dm_source_line choose_line(char *answer)
{
    struct dm_source_line line = {"", "", 0};
    while (answer && *answer && (!line.line || is_in_system_header(&line))) {
        line.function = plain_function(strsep(&answer, "\n"));
        char *file = answer ? strsep(&answer, "\n") : NULL;
        char *colon = file ? strrchr(file, ':') : NULL;
        if (colon) {
            *colon = '\0';
            line.file = file;
            line.line = (unsigned)strtoul(colon + 1, NULL, 10);
        }
    }
    return line;
}

static struct dm_source_line look_up(const void *code)
{
    enum {
        ANSWER_BYTES = 32 << 10
    };
    struct location *location = calloc(1, sizeof *location + ANSWER_BYTES);
    if (!location) {
        return (struct dm_source_line){"", "", 0};
    }
    char *answer = (char *)(location + 1);
    location->code = code;
    if (dl_iterate_phdr(locate, location) && location->path[0]) {
        ask_reader(location, answer, ANSWER_BYTES);
    }
    const struct dm_source_line line = choose_line(answer);
    char *function = strdup(line.function);
    char *file = NULL;
    if (line.line) {
        file = strdup(line.file);
    } else if (location->path[0] &&
               asprintf(&file, "%s+%#zx", basename(location->path), (size_t)location->offset) < 0) {
        file = NULL;
    }
    free(location);
    return (struct dm_source_line){function ? function : "", file ? file : "",
                                   file ? line.line : 0};
}

DM_MUTEX(lock)

struct known_line {
    const void *code;
    struct dm_source_line line;
};

static int by_code(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(const void *));
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the strings are kept for good */
static struct dm_source_line line_of(const void *code)
{
    static void *known;
    int cancellation = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&lock);
    struct known_line **found = tfind(&code, &known, by_code);
    const struct dm_source_line line = found ? (*found)->line : look_up(code);
    struct known_line *entry = found ? NULL : malloc(sizeof *entry);
    if (entry) {
        *entry = (struct known_line){code, line};
        if (!tsearch(entry, &known, by_code)) {
            free(entry);
        }
    }
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancellation, NULL);
    return line;
}

/* Each entry is the site of a construct, and its kernel. */
static const void *_Atomic kernels[KERNELS][2];

void dm_note_kernel_of(const void *site, const void *kernel)
{
    const void *_Atomic *entry = kernels[(uintptr_t)site % KERNELS];
    entry[1] = kernel;
    entry[0] = site;
}

struct dm_source_line dm_source_of(const void *code)
{
    if ((uintptr_t)code - (uintptr_t)stacks >= sizeof stacks) {
        const void *_Atomic *entry = kernels[(uintptr_t)code % KERNELS];
        struct dm_source_line line = line_of(code);
        line.function = code && entry[0] == code ? line_of(entry[1]).function : line.function;
        return line;
    }
    const struct stack *stack = code;
    for (size_t index = 0; index < KEPT_FRAMES && stack->frames[index]; index++) {
        const struct dm_source_line line = line_of(stack->frames[index]);
        if (!is_in_system_header(&line)) {
            return line;
        }
    }
    return line_of(stack->frames[0]);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
