/*
 * Pinned memory and queues. It is built twice:
 *
 * - bench_queues times an NVIDIA GPU beside its driver (--gpu), or the emulated device's queues.
 * - bench_queues_standin counts calls to the stand-in driver, and runs the GPU's rows untimed.
 */
#include "rows.h"

int main(int argc, char **argv)
{
    if (on_standin) {
        count_on_standin();
    } else {
        bench_start("Pinned memory and queues", argc, argv);
        MUST(devmem_queue_create(0, &queue));
        if (argc == 1) {
            measure_emulated();
        } else {
            measure_gpu();
        }
    }
    MUST(devmem_queue_destroy(queue));
    return bench_finish();
}
