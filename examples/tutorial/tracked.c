/* Step 3 of docs/tutorial.md: devmem owns the arrays, and decides every copy. */
#include "plate.h"

#include <devmem/access.h>
#include <stdio.h>
#include <stdlib.h>

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "plate: %s\n", devmem_last_error());
        exit(1);
    }
}

static devmem_buffer *new_array(const char *name)
{
    devmem_buffer *buffer = NULL;
    check(devmem_buffer_create(CELLS, sizeof(double), DEVMEM_TRACKED, &buffer));
    check(devmem_buffer_set_name(buffer, name));
    return buffer;
}

int main(void)
{
    devmem_buffer *heat = new_array("heat");
    devmem_buffer *scratch = new_array("scratch");
    devmem_buffer *heaters = new_array("heaters");
    const size_t all = CELLS * sizeof(double);
    const size_t centre = CENTRE * sizeof(double);

    for (int round = 1; round <= ROUNDS; round++) {
        double value = round;
        check(devmem_write(heaters, DEVMEM_PLACE_HOST, centre, sizeof value, &value));

        const devmem_access_request needs[] = {{heat, 0, DEVMEM_READ_WRITE, 0, all},
                                               {scratch, 0, DEVMEM_WRITE, 0, all},
                                               {heaters, 0, DEVMEM_READ, 0, all}};
        devmem_access *accesses[3];
        check(devmem_access_begin_all(needs, 3, accesses));
        advance(devmem_buffer_data(heat), devmem_buffer_data(scratch), devmem_buffer_data(heaters));
        check(devmem_access_end_all(accesses, 3));

        check(devmem_read(heat, DEVMEM_PLACE_HOST, centre, sizeof value, &value));
        printf("round %d: %.3f degrees\n", round, value);
    }
    devmem_buffer_destroy(heat);
    devmem_buffer_destroy(scratch);
    devmem_buffer_destroy(heaters);
    return 0;
}
