/* bench_counts: what warm work asks of the driver, counted on the stand-in. It times nothing. */
#include "rows.h"
#include "runner.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS = COUNT_OF(counted_rows)
};

/* The programs then find the stand-in, even on a machine with a real driver. */
static void put_standin_first(void)
{
    const char *others = getenv("LD_LIBRARY_PATH");
    const bool has_others = others && *others;
    char *path = NULL;
    bench_require(asprintf(&path, "%s%s%s", STANDIN_CUDA_FOLDER, has_others ? ":" : "",
                           has_others ? others : "") > 0 &&
                      setenv("LD_LIBRARY_PATH", path, 1) == 0,
                  "out of memory");
    free(path);
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    put_standin_first();
    puts("\nDriver calls for warm work, counted on the stand-in driver (not a GPU)");
    double counts[CUDA_LOOP][ROWS];
    for (enum way way = BARE; way < CUDA_LOOP; way++) {
        bench_require(run_program(way, "counts", counts[way], ROWS), "a program failed");
    }

    printf("%-52s %10s %10s %10s %8s\n", "", way_names[BARE], way_names[UNDER_DEVMEM],
           way_names[THROUGH_API], "at most");
    bool missed = false;
    for (size_t row = 0; row < ROWS; row++) {
        const double at_most = counted_rows[row].at_most == AS_UNDER_DEVMEM
                                   ? counts[UNDER_DEVMEM][row]
                                   : counted_rows[row].at_most;
        printf("%-52s %10.4g %10.4g %10.4g", counted_rows[row].name, counts[BARE][row],
               counts[UNDER_DEVMEM][row], counts[THROUGH_API][row]);
        if (at_most >= 0) {
            const bool met =
                counts[UNDER_DEVMEM][row] <= at_most && counts[THROUGH_API][row] <= at_most;
            printf(" %8.4g %s", at_most, met ? "ok" : "MISSED");
            missed |= !met;
        }
        putchar('\n');
        /* Otherwise a zero could mean that the counter is broken, or that "bare" had the plugin. */
        bench_require(counts[BARE][row] > 0, "nothing was counted in the bare program");
    }
    return missed;
}
