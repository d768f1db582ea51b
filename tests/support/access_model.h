/* Random work on tracked buffers, beside a model that knows where each single byte is current. */
#ifndef TESTS_ACCESS_MODEL_H
#define TESTS_ACCESS_MODEL_H

#include <stdbool.h>
#include <stdint.h>

struct model_outcome {
    const char *fault;       /* the first disagreement, or NULL */
    uint64_t moved, minimum; /* bytes to and from the devices: devmem's count, and the model's */
    uint64_t evictions, refusals;
};

/* Uses the host and up to two devices. With `squeezed`, they have room for two of the buffers. */
struct model_outcome run_access_model(uint64_t seed, int steps, bool squeezed);

#endif
