/* The file that --sarif names: each process gets its own, before the program starts. */
#include "commands.h"
#include "run_check.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* NULL if memory runs out. */
static char *fill_in(const char *name, bool *is_own)
{
    char *path = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&path, &size);
    if (!stream) {
        return NULL;
    }
    for (; *name; name++) {
        if (name[0] != '%' || !name[1] || !strchr("pr%", name[1])) {
            fputc(*name, stream);
            continue;
        }
        name++;
        *is_own |= *name != '%';
        if (*name == 'p') {
            fprintf(stream, "%d", (int)getpid());
        } else if (*name == 'r') {
            fputs(dm_mpi_rank() ? dm_mpi_rank() : "0", stream);
        } else {
            fputc('%', stream);
        }
    }
    fclose(stream);
    return path;
}

/* With the file's name left out, the option takes the program's. */
static bool is_program(const char *path)
{
    char start[SELFMAG] = "";
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    const bool has_start = read(file, start, sizeof start) == sizeof start;
    close(file);
    return has_start && (memcmp(start, ELFMAG, SELFMAG) == 0 || memcmp(start, "#!", 2) == 0);
}

/* Gives NULL, or why the file cannot be used. */
static const char *claim(int descriptor, const char *path)
{
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0) {
        return strerror(errno);
    }
    if (!S_ISREG(status.st_mode)) {
        return NULL;
    }
    if (is_program(path)) {
        return "it is a program; give the report's name after --sarif";
    }
    /* This catches the ranks of an unknown launcher too, where the file system has locks. */
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        return "another `devmem run` is writing it; put %p in the name, for the process id";
    }
    return ftruncate(descriptor, 0) == 0 ? NULL : strerror(errno);
}

static int refuse(struct run_sarif_file *file, const char *reason)
{
    fprintf(stderr, "devmem: error: --sarif cannot write %s: %s\n", file->path, reason);
    free(file->path);
    return COMMAND_FAILED;
}

int run_sarif_open(const char *name, struct run_sarif_file *file)
{
    bool is_own = false;
    file->path = fill_in(name, &is_own);
    if (!file->path) {
        return run_fail(name);
    }
    if (!is_own && dm_mpi_has_other_ranks()) {
        free(file->path);
        return usage_error("run",
                           "every MPI rank would write %s; put %%r in the name, for the rank, or "
                           "start the launcher under `devmem run`",
                           name);
    }
    const int descriptor = open(file->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    const char *reason = claim(descriptor, file->path);
    file->stream = reason ? NULL : fdopen(descriptor, "a");
    return file->stream ? COMMAND_OK : refuse(file, reason ? reason : strerror(errno));
}

int run_sarif_close(struct run_sarif_file *file)
{
    const bool has_failed = ferror(file->stream);
    if (fclose(file->stream) != 0 || has_failed) {
        return refuse(file, strerror(errno));
    }
    free(file->path);
    return COMMAND_OK;
}
