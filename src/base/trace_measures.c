/* What an event measures: the time, and a hash of the bytes. */
#include "base/trace_file.h"

#include <string.h>
#include <time.h>

uint64_t dm_trace_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t mix(uint64_t state, uint64_t word)
{
    state = (state ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    state = (state ^ state >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return state ^ state >> 29;
}

uint64_t dm_trace_hash(const void *bytes, size_t count)
{
    uint64_t states[4] = {1, 2, 3, 4};
    for (size_t done = 0; done < count; done += sizeof states) {
        uint64_t words[4] = {0};
        if (count - done >= sizeof words) {
            memcpy(words, (const char *)bytes + done, sizeof words);
        } else {
            memcpy(words, (const char *)bytes + done, count - done);
        }
        for (int word = 0; word < 4; word++) {
            states[word] = mix(states[word], words[word]);
        }
    }
    return mix(mix(mix(mix(count, states[0]), states[1]), states[2]), states[3]) | 1;
}
