#include "base/mpi_rank.h"

#include "base/parse.h"

#include <stdlib.h>
#include <string.h>

struct launcher {
    const char *rank, *size;
    const char *sign; /* must be set too */
};

/* A batch script has a SLURM_PROCID too, but only srun's tasks are in a step. */
static const struct launcher launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", NULL},
    {"PMI_RANK", "PMI_SIZE", NULL},
    {"PALS_RANKID", NULL, NULL},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS"},
    {"PMIX_RANK", NULL, NULL},
};

static const struct launcher *find_launcher(void)
{
    for (size_t index = 0; index < sizeof launchers / sizeof *launchers; index++) {
        const struct launcher *launcher = &launchers[index];
        const char *rank = getenv(launcher->rank);
        if (rank && rank[0] && !rank[strspn(rank, "0123456789")] &&
            (!launcher->sign || getenv(launcher->sign))) {
            return launcher;
        }
    }
    return NULL;
}

const char *dm_mpi_rank(void)
{
    const struct launcher *launcher = find_launcher();
    return launcher ? getenv(launcher->rank) : NULL;
}

bool dm_mpi_has_other_ranks(void)
{
    const struct launcher *launcher = find_launcher();
    const char *size = launcher && launcher->size ? getenv(launcher->size) : NULL;
    return launcher && !(size && dm_parse_is_word(size, "1"));
}
