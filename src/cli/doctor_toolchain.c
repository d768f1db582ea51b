#include "commands.h"
#include "doctor.h"
#include "flags_probe.h"
#include "installation.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static void report_flags(const struct flags_answer *answer)
{
    const char *summary = flags_answer_next(answer, "summary", NULL);
    const char *arch = flags_answer_next(answer, "arch", NULL);
    if (!summary || !arch) {
        const char *advice = installation_is_llvm() ? DOCTOR_REBUILD_FOR_GPU
                                                    : flags_answer_next(answer, "warning", NULL);
        doctor_say(DOCTOR_WARNING, advice ? advice : "take -foffload=disable out of CC",
                   "the compiler makes no device image: %s", summary ? summary : "none");
        return;
    }
    doctor_say(DOCTOR_OK, NULL, "the compiler builds kernels with `devmem flags`: %s", summary);

    /* The script tries GCC's own use of ptxas first, and describes any other in more words. */
    char *ptxas = doctor_find_in_path("ptxas");
    if (ptxas && !installation_is_llvm() && !strstr(summary, "(checked by ptxas)")) {
        doctor_say(DOCTOR_WARNING,
                   "build with `devmem flags` or devmem_enable_offload(), or add "
                   "-foffload-options=nvptx-none=-Wa,--no-verify",
                   "%s rejects GCC's default architecture, so plain -fopenmp cannot link a kernel",
                   ptxas);
    }
    free(ptxas);
}

void doctor_check_toolchain(void)
{
    const char *temporary = getenv("TMPDIR");
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/devmem-doctor.XXXXXX",
             temporary && temporary[0] ? temporary : "/tmp");
    if (!mkdtemp(folder)) {
        doctor_say(DOCTOR_SKIPPED, NULL, "the compiler: cannot make %s: %s", folder,
                   strerror(errno));
        return;
    }
    setenv("TMPDIR", folder, 1); /* GCC leaves files behind when ptxas fails */
    const struct flags_request request = {.work_dir = folder, .capture_errors = true};
    struct flags_answer answer;
    const int status = flags_probe(&request, &answer);
    const char *reason = flags_answer_next(&answer, "offload-flags:", NULL);
    if (status == COMMAND_OK) {
        report_flags(&answer);
    } else if (!reason) {
        doctor_say(DOCTOR_SKIPPED, NULL, "the compiler: the offload-flags script gave no answer");
    } else if (strstr(reason, "cannot find the compiler")) {
        doctor_say(DOCTOR_SKIPPED, NULL, "the compiler: %s", reason);
    } else {
        const char *log = strstr(reason, " The compiler said:");
        doctor_say(DOCTOR_WARNING,
                   installation_is_llvm()
                       ? "set CC to Clang 19 or newer; `devmem flags` shows its messages"
                       : "set CC to GCC 12 or newer; `devmem flags` shows its messages",
                   "kernels cannot be built here: %.*s",
                   (int)(log ? (size_t)(log - reason) : strlen(reason)), reason);
    }
    free(answer.lines);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
