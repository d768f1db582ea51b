#include "plate.h"

static void step(const double *from, double *to, const double *heaters)
{
#pragma omp target teams distribute parallel for simd
    for (int i = 0; i < CELLS; i++) {
        const int x = i % WIDTH;
        const int y = i / WIDTH;
        if (x == 0 || y == 0 || x == WIDTH - 1 || y == WIDTH - 1) {
            to[i] = 0;
        } else {
            const double around = from[i - 1] + from[i + 1] + from[i - WIDTH] + from[i + WIDTH];
            to[i] = (4 * from[i] + around) / 8 + heaters[i];
        }
    }
}

void advance(double *heat, double *scratch, const double *heaters)
{
    for (int done = 0; done < STEPS; done += 2) {
        step(heat, scratch, heaters);
        step(scratch, heat, heaters);
    }
}
