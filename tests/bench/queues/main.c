/* Pinned memory and queues: an NVIDIA GPU beside its driver (--gpu), or the emulated device. */
#include "rows.h"

int main(int argc, char **argv)
{
    bench_start("Pinned memory and queues", argc, argv);
    MUST(devmem_queue_create(0, &queue));
    if (bench_on_gpu) {
        measure_gpu();
    } else {
        measure_emulated();
    }
    MUST(devmem_queue_destroy(queue));
    return bench_finish();
}
