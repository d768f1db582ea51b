/* `devmem run --gpu`: the program gets the GPU plugin, and the command says how that went. */
#include "plugin/gpu/run_counts.h"
#include "run.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static const struct dm_run_counts *counts;
static bool has_said_no_gpu;

static void say_no_gpu(const char *verb)
{
    if (!has_said_no_gpu) {
        fprintf(stderr,
                "devmem: warning: OpenMP found no GPU, so any kernels %s on the host; `devmem "
                "doctor` says why\n",
                verb);
    }
    has_said_no_gpu = true;
}

/* A long run should not keep this to itself until its end. A pause may lie between two plugins. */
static void watch_for_no_gpu(void)
{
    static bool seemed_so;
    const bool seems_so =
        counts->searches > 0 && counts->finished_searches == counts->searches && counts->gpus == 0;
    if (seems_so && seemed_so) {
        say_no_gpu("are running");
    }
    seemed_so = seems_so;
}

static void explain_no_kernel(const char *program, bool has_failed)
{
    if (counts->processes == 0) {
        fprintf(stderr,
                "devmem: warning: no kernel ran on a GPU through devmem: %s never loaded GCC's "
                "libgomp.so.1, or links a libdevmem that is older than the plugin. It may be built "
                "by another compiler, without -fopenmp, or statically\n",
                program);
    } else if (counts->left_out > 0) {
        fputs("devmem: warning: the program ran without the GPU plugin, so nothing is known of its "
              "kernels. Is DEVMEM_PLUGIN off? DEVMEM_LOG=info gives any other reason\n",
              stderr);
    } else if (has_failed && (counts->searches == 0 || counts->gpus > 0)) {
        fputs("devmem: warning: no kernel ran on a GPU before the program failed\n", stderr);
    } else if (counts->searches == 0) {
        fputs("devmem: warning: no kernel ran on a GPU: OpenMP never looked for one. The program "
              "reached no target construct, OMP_TARGET_OFFLOAD is disabled, or libgomp has no GPU "
              "plugin; `devmem doctor` tells the last two\n",
              stderr);
    } else if (counts->gpus == 0) {
        say_no_gpu("ran");
    } else {
        fprintf(
            stderr,
            "devmem: warning: there is a GPU, but no kernel ran on it. Any that the program "
            "reached "
            "ran on the host: they were built with no image for this GPU, or OMP_DEFAULT_DEVICE "
            "or their clauses chose no GPU; `devmem doctor %s` checks the first two\n",
            program);
    }
}

static void print_summary(void)
{
    fprintf(stderr,
            "devmem: kernels launched on a GPU: %" PRIu64 "\n"
            "devmem: launches that reused libgomp's stacks: %" PRIu64 "\n"
            "devmem: allocations that the pool served with no driver call: %" PRIu64 " of %" PRIu64
            "\n"
            "devmem: pageable copies staged on several threads: %.1f MiB\n",
            counts->kernels, counts->kept_stacks, counts->reused, counts->allocations,
            (double)counts->staged_bytes / (1 << 20));
}

/* For a job script that is run under the command, and uses it too. */
static void add_to(struct dm_run_counts *outer)
{
    outer->processes += counts->processes;
    outer->left_out += counts->left_out;
    outer->gpus += counts->gpus;
    outer->searches += counts->searches;
    outer->finished_searches += counts->finished_searches;
    outer->kernels += counts->kernels;
    outer->kept_stacks += counts->kept_stacks;
    outer->allocations += counts->allocations;
    outer->reused += counts->reused;
    outer->staged_bytes += counts->staged_bytes;
}

static int share_counts(void)
{
    const int file = run_share_file("DEVMEM_RUN_COUNTS");
    if (file < 0) {
        return 1;
    }
    const struct dm_run_counts empty = {.mark = DM_RUN_COUNTS_MARK};
    counts = write(file, &empty, sizeof empty) == sizeof empty ? dm_run_counts_map() : NULL;
    return counts ? 0 : run_fail("cannot share the plugin's counts through /proc");
}

/* The counts are shared through a file, for which the file-size limit holds too. */
static bool has_room_for_counts(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= sizeof *counts) {
        return true;
    }
    void (*const before)(int) = signal(SIGXFSZ, SIG_IGN);
    fputs("devmem: warning: under so small a file-size limit, devmem cannot tell you whether "
          "kernels ran on a GPU\n",
          stderr);
    signal(SIGXFSZ, before);
    return false;
}

int run_on_gpu(char **command, bool wants_summary)
{
    struct dm_run_counts *outer = dm_run_counts_map();
    /* The option outweighs settings that are left from work on the emulator. */
    unsetenv("DEVMEM_EMULATE");
    unsetenv("DEVMEM_CHECK");
    /* ASan wants to be loaded first, for fear of another malloc. The preloaded file has none. */
    if (run_preload("gpu_preload.so") ||
        run_add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0")) {
        return 1;
    }
    if (!has_room_for_counts()) {
        return run_become(command);
    }
    if (share_counts() != 0) {
        return 1;
    }
    const struct run_ending ending = run_supervise(command, watch_for_no_gpu);
    if (ending.has_started && counts->kernels == 0) {
        explain_no_kernel(command[0], ending.status != 0);
    } else if (ending.has_started && wants_summary) {
        print_summary();
    }
    if (outer) {
        add_to(outer);
    }
    return run_end_likewise(ending);
}
