/* Keep a grid on the device and move single rows of it: the first goes up as input, and the last
 * comes back as output. Offsets and sizes are in bytes. */
#include <devmem.h>
#include <devmem/pool.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEVICE = 0,
    ROWS = 100,
    COLUMNS = 1000,
    STEPS = 3
};

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Writes the sum of each column into its last row. */
static void sum_columns_on_device(int (*grid)[COLUMNS])
{
#pragma omp target teams distribute parallel for simd device(DEVICE)
    for (int column = 0; column < COLUMNS; column++) {
        int sum = 0;
        for (int row = 0; row < ROWS - 1; row++) {
            sum += grid[row][column];
        }
        grid[ROWS - 1][column] = sum;
    }
}

int main(void)
{
    static int grid[ROWS][COLUMNS];
    const size_t row_bytes = sizeof grid[0];
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            grid[row][column] = 1;
        }
    }

    /* Memory that the program already has is wrapped, not copied. */
    devmem_buffer *buffer = NULL;
    check(devmem_buffer_wrap(grid, ROWS, row_bytes, 0, &buffer));
    check(devmem_enter(buffer, DEVICE, DEVMEM_TO));

    int wrong = 0;
    for (int step = 0; step < STEPS; step++) {
        for (int column = 0; column < COLUMNS; column++) {
            grid[0][column] = step * column;
        }
        check(devmem_update_range(buffer, DEVICE, DEVMEM_TO, 0, row_bytes));
        sum_columns_on_device(grid);
        check(devmem_update_range(buffer, DEVICE, DEVMEM_FROM, (ROWS - 1) * row_bytes, row_bytes));

        for (int column = 0; column < COLUMNS; column++) {
            wrong += grid[ROWS - 1][column] != step * column + ROWS - 2;
        }
    }
    check(devmem_exit(buffer, DEVICE, DEVMEM_RELEASE));
    check(devmem_buffer_destroy(buffer));

    devmem_pool_stats stats = {.struct_size = sizeof stats};
    check(devmem_pool_get_stats(DEVICE, &stats));
    printf("%d of %d sums are right on %s\n", STEPS * COLUMNS - wrong, STEPS * COLUMNS,
           devmem_device_name(DEVICE));
    printf("The grid has %zu bytes; %" PRIu64 " went to the device and %" PRIu64 " came back\n",
           sizeof grid, stats.bytes_to_device, stats.bytes_from_device);
    return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
