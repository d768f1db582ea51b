/* `devmem run --check`: runs the program, and gives the verdict on what the checker recorded. */
#include "run_check.h"
#include "commands.h"
#include "plugin/checker/run_records.h"
#include "plugin/checker/suppressions.h"
#include "run_kinds.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NO_KERNEL "no kernel ran on the emulated device, so "
#define OPENACC "OpenACC is not checked, only OpenMP's target constructs are"
#define CAUSES                                                                                     \
    "is linked statically, was built without -fopenmp or with Clang, reached no target "           \
    "construct, or ran with OMP_TARGET_OFFLOAD=disabled"

/* NULL if the checker saw all that it should. */
static const char *why_not_checked(const struct run_findings *findings, struct run_ending ending)
{
    if (findings->has_openacc) {
        return findings->has_kernel ? "the program has OpenACC code, and " OPENACC
                                    : "no OpenMP kernel ran on the emulated device. The program "
                                      "has OpenACC code, and " OPENACC;
    }
    if (!ending.has_started || findings->has_kernel || findings->was_stopped) {
        return NULL;
    }
    for (size_t index = 0; index < findings->count; index++) {
        if (strcmp(findings->list[index].kind, RUN_NOT_CHECKED) != 0) {
            return NO_KERNEL "only mappings and copies were checked";
        }
    }
    return ending.status != 0 ? NO_KERNEL
               "nothing was checked. Perhaps the program failed before its first "
               "kernel, " CAUSES
                              : NO_KERNEL "nothing was checked. Perhaps the program " CAUSES;
}

/* Its place is the program, so that a rule can name that. */
static void warn_not_checked(struct run_findings *findings, const char *message,
                             const struct run_place *program)
{
    const char *rank = dm_mpi_rank();
    const size_t suppression =
        dm_suppression_find(getenv(DM_RUN_SUPPRESSIONS_VARIABLE), RUN_NOT_CHECKED,
                            &(struct dm_source_line){.file = program->file}, 1);
    run_findings_add(findings, (struct run_finding){.kind = RUN_NOT_CHECKED,
                                                    .rank = rank ? rank : "",
                                                    .message = message,
                                                    .suppression = suppression,
                                                    .places = program,
                                                    .place_count = 1});
    if (!suppression) {
        fprintf(stderr, "devmem: warning: " RUN_NOT_CHECKED ": %s%s%s%s\n", rank ? "[rank " : "",
                rank ? rank : "", rank ? "] " : "", message);
    }
}

/* Each line is one write, since the ranks share standard error. */
static void print_count(const struct run_findings *findings)
{
    char rank[48] = "";
    char suppressed[48] = "";
    if (dm_mpi_rank()) {
        snprintf(rank, sizeof rank, "[rank %s] ", dm_mpi_rank());
    }
    if (findings->suppressed > 0) {
        snprintf(suppressed, sizeof suppressed, "; %zu suppressed", findings->suppressed);
    }
    if (findings->was_stopped && findings->errors == 0) {
        fprintf(stderr,
                "devmem: %sthe checker ended the program, which could not go on after a "
                "suppressed error\n",
                rank);
    }
    fprintf(stderr, "devmem: %s%zu error%s and %zu warning%s%s\n", rank, findings->errors,
            findings->errors == 1 ? "" : "s", findings->warnings,
            findings->warnings == 1 ? "" : "s", suppressed);
}

/* For a script that is run under the command, and uses it too. */
static void copy_records(int records, int outer)
{
    FILE *stream = fdopen(dup(records), "r");
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size = 0; stream && (size = getline(&line, &capacity, stream)) > 0;) {
        if (write(outer, line, (size_t)size) != size) {
            run_fail("cannot pass the findings on to the outer `devmem run`");
            break;
        }
    }
    free(line);
    if (stream) {
        fclose(stream);
    }
}

static int end_with_verdict(struct run_ending ending, bool has_error, bool has_failed)
{
    if (has_error && WIFSIGNALED(ending.status) && WTERMSIG(ending.status) == SIGSEGV) {
        return COMMAND_FAILED;
    }
    const int status = run_end_likewise(ending);
    return status ? status : has_error || has_failed;
}

int run_checked(char **command, const struct run_check_options *options)
{
    const char *outer_path = getenv(DM_RUN_RECORDS_VARIABLE);
    const int outer = outer_path ? open(outer_path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    const int records = run_share_file(DM_RUN_RECORDS_VARIABLE);
    if (records < 0) {
        return COMMAND_FAILED;
    }
    struct run_sarif_file sarif = {0};
    const int refusal = options->sarif ? run_sarif_open(options->sarif, &sarif) : COMMAND_OK;
    if (refusal != COMMAND_OK) {
        return refusal;
    }

    /* Kernels print from another process, so Fortran must not hold lines back in either. */
    setenv("GFORTRAN_UNBUFFERED_PRECONNECTED", "y", 0);
    const struct run_ending ending = run_supervise(command, NULL);

    struct run_findings findings;
    const struct run_place program = {"the program", "", command[0], 0};
    bool has_failed = run_findings_read(records, &findings) != COMMAND_OK;
    if (!has_failed) {
        const char *gap = why_not_checked(&findings, ending);
        if (gap) {
            warn_not_checked(&findings, gap, &program);
        }
        if (sarif.stream) {
            run_sarif_print(sarif.stream, command[0], ending, &findings);
        }
    }
    has_failed |= sarif.stream && run_sarif_close(&sarif) != COMMAND_OK;
    if (outer >= 0) {
        copy_records(records, outer);
    }
    if (findings.count > 0) {
        print_count(&findings);
    }
    has_failed |= options->fails_on_warnings && findings.warnings > 0;
    const bool has_error = findings.errors > 0;
    run_findings_free(&findings);
    return end_with_verdict(ending, has_error, has_failed);
}
