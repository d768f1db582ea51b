/* `devmem doctor PROGRAM`. The input is the program, and also any libgomp that it needs. */
#include "fuzz.h"
#include "program_files.h"

#include "cli/doctor.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PROGRAM,
    LIBRARY,
    FILES
};

bool fuzz_is_llvm;
static int descriptors[FILES];
static char paths[FILES][32];

char *fuzz_realpath(const char *path, char *resolved)
{
    REQUIRE(strlen(path) <= PATH_MAX);
    const int file = strstr(path, "/libgomp") ? LIBRARY : PROGRAM;
    return file == LIBRARY || strcmp(path, paths[PROGRAM]) == 0
               ? memcpy(resolved, paths[file], sizeof *paths)
               : NULL;
}

static void write_files(const uint8_t *data, size_t size)
{
    for (int file = 0; file < FILES; file++) {
        if (!paths[file][0]) {
            descriptors[file] = memfd_create("input", MFD_CLOEXEC);
            snprintf(paths[file], sizeof *paths, "/proc/self/fd/%d", descriptors[file]);
        }
        REQUIRE(pwrite(descriptors[file], data, size, 0) == (ssize_t)size);
        REQUIRE(ftruncate(descriptors[file], (off_t)size) == 0);
    }
}

/* It gives a reason and prints nothing, or gives findings, each on one line and each counted. */
static bool is_examined(void)
{
    char *text = NULL;
    size_t size = 0;
    FILE *terminal = stdout;
    stdout = open_memstream(&text, &size);
    REQUIRE(stdout);
    fputc('\n', stdout);
    const int earlier = doctor_problems();
    const char *failure = doctor_check_program(paths[PROGRAM]);
    REQUIRE(fclose(stdout) == 0);
    stdout = terminal;

    const size_t problems = occurrences(text, "\nproblem: ");
    const size_t complaints = problems + occurrences(text, "\nwarning: ");
    const size_t findings = complaints + occurrences(text, "\nok: ");
    REQUIRE(failure ? *failure && findings == 0 : findings > 0);
    REQUIRE(problems == (size_t)(doctor_problems() - earlier));
    REQUIRE(occurrences(text, "\n         remedy: ") == complaints);
    REQUIRE(occurrences(text, "\n") == 1 + findings + complaints);
    REQUIRE(is_plain_text(text, size));
    free(text);
    return !failure;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_files(data, size);
    fuzz_is_llvm = false;
    if (is_examined()) {
        REQUIRE(size >= sizeof(Elf64_Ehdr) && memcmp(data, ELFMAG, SELFMAG) == 0);
        fuzz_is_llvm = true;
        REQUIRE(is_examined());
    }
    return 0;
}
