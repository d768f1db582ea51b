/* The values that each byte of a lane may have. */
#include "contention.h"
#include "random.h"

#include <stdio.h>

enum {
    VALUES = 32
};

static cell cell_of(unsigned char byte)
{
    return byte >= 1 && byte <= VALUES ? (cell)1 << (byte - 1) : 0;
}

unsigned char initial_byte(unsigned seed, size_t index)
{
    return (unsigned char)(1 + (((uint32_t)index + seed) * UINT32_C(0x9E3779B1) >> 27));
}

void draw_bytes(unsigned char *bytes, size_t size)
{
    const unsigned seed = random_next(&me->random);
    for (size_t index = 0; index < size; index++) {
        bytes[index] = initial_byte(seed, index);
    }
}

void set_cells(cell *cells, const unsigned char *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        cells[index] = cell_of(bytes[index]);
    }
}

void match_cells(cell *cells, const unsigned char *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        if (!(cells[index] & cell_of(bytes[index]))) {
            char text[128];
            snprintf(text, sizeof text, "byte %zu of %zu is %d, and its cell is %#x", index, size,
                     bytes[index], (unsigned)cells[index]);
            mismatch(text, __FILE__, __LINE__);
        }
        cells[index] = cell_of(bytes[index]);
    }
}

void write_cells(cell *cells, const cell *source, size_t size, bool is_certain)
{
    cell written[LANE_MAX];
    memcpy(written, source, size * sizeof *written);
    for (size_t index = 0; index < size; index++) {
        cells[index] = written[index] | (is_certain ? 0 : cells[index]);
    }
}
