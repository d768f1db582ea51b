#include "spin.h"

#include "timing.h"

#include <omp.h>
#include <stdint.h>

enum {
    ITEMS = 1 << 17 /* about one for each thread that an H100 runs at once */
};

void spin(size_t rounds)
{
    static uint32_t *kept;
    if (!kept) {
        kept = omp_target_alloc(ITEMS * sizeof *kept, 0);
        bench_require(kept, "the device is out of memory");
    }
    uint32_t *results = kept;
#pragma omp target teams distribute parallel for simd device(0) is_device_ptr(results)
    for (uint32_t item = 0; item < ITEMS; item++) {
        uint32_t state = item;
        for (size_t round = 0; round < rounds; round++) {
            state = (state ^ state >> 15) * 2654435761U + 1;
        }
        results[item] = state;
    }
}

static double seconds_for(size_t rounds)
{
    double seconds[3];
    for (size_t sample = 0; sample < COUNT_OF(seconds); sample++) {
        const double start = bench_now();
        spin(rounds);
        seconds[sample] = bench_now() - start;
    }
    return bench_median(seconds, COUNT_OF(seconds));
}

size_t spin_rounds_for(double seconds)
{
    /* Doubling finds two lengths on either side of the one wanted, which is then interpolated. */
    size_t fewer = 0;
    double shorter = seconds_for(fewer);
    if (shorter >= seconds) {
        return 0;
    }
    for (size_t more = 1; more <= UINT32_MAX; more *= 2) {
        const double longer = seconds_for(more);
        if (longer >= seconds) {
            const double fraction = (seconds - shorter) / (longer - shorter);
            return fewer + (size_t)(fraction * (double)(more - fewer));
        }
        fewer = more;
        shorter = longer;
    }
    bench_fail("the kernel's time does not grow with its work");
}

void launch_on_one_thread(void)
{
#pragma omp target device(0)
    {
        volatile int nothing = 0;
        (void)nothing;
    }
}
