/* The checker's messages. */
#include "base/output.h"
#include "plugin/emulator/check.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REMEMBERED = 1024,
    FRAMES = 24
};

bool dm_finding_is_new(const char *kind, const void *place)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static const char *kinds[REMEMBERED];
    static const void *places[REMEMBERED];
    static size_t count;
    pthread_mutex_lock(&lock);
    bool is_new = true;
    for (size_t i = 0; i < count && is_new; i++) {
        is_new = places[i] != place || strcmp(kinds[i], kind) != 0;
    }
    if (is_new && count < REMEMBERED) {
        kinds[count] = kind;
        places[count++] = place;
    }
    pthread_mutex_unlock(&lock);
    return is_new;
}

/* `devmem run` names a file that is to grow with each error, from any process under it. */
static void count_error(void)
{
    const char *path = getenv("DEVMEM_RUN_ERRORS");
    const int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (file >= 0) {
        dprintf(file, "e");
        close(file);
    }
}

void dm_finding(bool error, const char *kind, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dm_print("devmem: %s: %s: %s\n", error ? "error" : "warning", kind, text);
    if (error) {
        count_error();
    }
}

/* Gives "function\nfile:line\n", or nothing. */
static void ask_addr2line(char *file, size_t offset, char *answer, size_t size)
{
    char address[32];
    snprintf(address, sizeof address, "%#zx", offset);
    char *arguments[] = {"addr2line", "-Cfs", "-e", file, address, NULL};
    char *environment[] = {NULL};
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
    for (ssize_t got = 0; (got = read(ends[0], answer + length, size - 1 - length)) > 0;) {
        length += (size_t)got;
    }
    answer[length] = '\0';
    close(ends[0]);
    if (error == 0) {
        waitpid(child, NULL, 0);
    }
}

struct dm_text dm_describe_code(const void *address)
{
    struct dm_text out = {"an unknown place"};
    Dl_info info;
    struct link_map *object = NULL;
    if (!address || !dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP)) {
        return out;
    }
    char program[32];
    snprintf(program, sizeof program, "/proc/%d/exe", (int)getpid());
    const size_t offset = (uintptr_t)address - object->l_addr;
    char function[400] = "";
    ask_addr2line(object->l_name[0] ? object->l_name : program, offset, function, sizeof function);
    char *line = function + strcspn(function, "\n");
    if (*line) {
        *line++ = '\0';
        line[strcspn(line, " \n")] = '\0';
    }
    const char *name = function[0] && function[0] != '?' ? function : "code";
    if (line[0] && !strchr(line, '?')) {
        snprintf(out.text, sizeof out.text, "%.300s (%.200s)", name, line);
    } else {
        snprintf(out.text, sizeof out.text, "%.300s (%.150s+%#zx)", name, basename(info.dli_fname),
                 offset);
    }
    return out;
}

struct dm_text dm_describe_block(const struct dm_checked *block)
{
    const char *noun = block->host ? "the mapping" : "the device memory";
    struct dm_text out;
    snprintf(out.text, sizeof out.text, "%s%s (%zu bytes on device %d%s%.300s)",
             block->name[0] ? "buffer " : noun, block->name, block->bytes, block->device,
             block->site ? ", from " : "", block->site ? dm_describe_code(block->site).text : "");
    return out;
}

static bool is_file(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, name, strlen(name)) == 0;
}

/* The innermost caller outside this plugin, libgomp and libdevmem. */
const void *dm_call_site(void)
{
    void *frames[FRAMES];
    const int count = backtrace(frames, FRAMES);
    Dl_info self;
    Dl_info info;
    if (!dladdr(&dm_state, &self)) {
        return NULL;
    }
    for (int i = 0; i < count; i++) {
        if (dladdr(frames[i], &info) && info.dli_fbase != self.dli_fbase &&
            !is_file(info.dli_fname, "libgomp") && !is_file(info.dli_fname, "libdevmem.so")) {
            return (char *)frames[i] - 1; /* in the call, not after it */
        }
    }
    return NULL;
}
