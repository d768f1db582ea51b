/* Step 1 of docs/tutorial.md: directives alone. It has a mistake, which the tutorial finds. */
#include "plate.h"

#include <stdio.h>

static double heat[CELLS], scratch[CELLS], heaters[CELLS];

int main(void)
{
#pragma omp target enter data map(to : heat, heaters) map(alloc : scratch)
    for (int round = 1; round <= ROUNDS; round++) {
        heaters[CENTRE] = round; /* turn the heater up */
        advance(heat, scratch, heaters);
#pragma omp target update from(heat)
        printf("round %d: %.3f degrees\n", round, heat[CENTRE]);
    }
#pragma omp target exit data map(release : heat, heaters, scratch)
    return 0;
}
