/* Step 2 of docs/tutorial.md: devmem maps two of the arrays, and a directive still maps the third.
 */
#include "plate.h"

#include <devmem/map.h>
#include <stdio.h>
#include <stdlib.h>

static double heat[CELLS], scratch[CELLS], heaters[CELLS];

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "plate: %s\n", devmem_last_error());
        exit(1);
    }
}

int main(void)
{
#pragma omp target enter data map(alloc : scratch)
    check(devmem_map(heat, sizeof heat, 0, DEVMEM_TO));
    check(devmem_map(heaters, sizeof heaters, 0, DEVMEM_TO));
    for (int round = 1; round <= ROUNDS; round++) {
        heaters[CENTRE] = round;
        check(devmem_sync(&heaters[CENTRE], sizeof(double), 0, DEVMEM_TO));
        advance(heat, scratch, heaters);
#pragma omp target update from(heat)
        printf("round %d: %.3f degrees\n", round, heat[CENTRE]);
    }
    check(devmem_unmap(heat, sizeof heat, 0, DEVMEM_RELEASE));
    check(devmem_unmap(heaters, sizeof heaters, 0, DEVMEM_RELEASE));
#pragma omp target exit data map(release : scratch)
    return 0;
}
