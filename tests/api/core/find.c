/* devmem_buffer_find among thousands of overlapping buffers, against a search of them all. */
#include "cases.h"
#include "objects.h"
#include "random.h"

#include <omp.h>

enum {
    BUFFERS = 3000,
    SPAN = 1 << 16,
    STEPS = 12000
};

static struct entry {
    devmem_buffer *buffer;
    size_t start, size;
} entries[BUFFERS];

static int place;
static unsigned char *base;
static uint64_t random_state;

enum layout {
    SCATTERED,
    SLIDING,
    NESTED,
    LAYOUTS
};

static void replace(size_t index, size_t layout)
{
    struct entry *entry = &entries[index];
    assert_ok(devmem_buffer_destroy(entry->buffer));
    if (layout == SCATTERED) {
        entry->size = random_size(&random_state, 0, 11) - 1;
        entry->start = random_below(&random_state, SPAN - entry->size);
    } else {
        entry->start = 8 * index;
        entry->size = layout == SLIDING ? SPAN / 2 : SPAN - 2 * entry->start;
    }
    unsigned char *address = base + entry->start;
    assert_ok(place == HOST ? devmem_buffer_wrap(address, entry->size, 1, 0, &entry->buffer)
                            : devmem_buffer_adopt(0, address, entry->size, 1, 0, &entry->buffer));
}

/* Of several that are equally small, any is right. */
static void check_find(size_t position)
{
    devmem_buffer *found = NULL;
    size_t offset = 0;
    assert_ok(devmem_buffer_find(base + position, place, &found, &offset));
    const struct entry *match = NULL;
    size_t smallest = SIZE_MAX;
    for (const struct entry *entry = entries; entry < entries + BUFFERS; entry++) {
        if (entry->buffer && position >= entry->start && position < entry->start + entry->size) {
            smallest = entry->size < smallest ? entry->size : smallest;
            match = entry->buffer == found ? entry : match;
        }
    }
    if (smallest == SIZE_MAX) {
        assert_null(found);
        return;
    }
    require(match);
    assert_int_equal(match->size, smallest);
    assert_int_equal(offset, position - match->start);
}

static void find_gives_the_smallest_buffer_that_holds_an_address(size_t variant)
{
    const size_t layout = choose(&variant, LAYOUTS);
    place = variant ? 0 : HOST;
    base = place == HOST ? malloc(SPAN) : omp_target_alloc(SPAN, 0);
    require(base);
    random_state = random_seed(1);
    for (size_t index = 0; index < BUFFERS; index += 2) { /* These precede the first search. */
        replace(index, layout);
    }
    for (size_t step = 0; step < STEPS; step++) {
        struct entry *entry = &entries[random_below(&random_state, BUFFERS)];
        if (step % 4 == 0) {
            assert_ok(devmem_buffer_destroy(entry->buffer));
            entry->buffer = NULL;
        } else {
            replace((size_t)(entry - entries), layout);
        }
        const size_t positions[] = {entry->start, entry->start + entry->size,
                                    entry->start + entry->size - 1,
                                    random_below(&random_state, SPAN)};
        check_find(positions[random_below(&random_state, COUNT_OF(positions))] % SPAN);
        restart_watchdog();
    }
}

const struct core_case find_cases[] = {
    CASE(find_gives_the_smallest_buffer_that_holds_an_address, (size_t)LAYOUTS * 2), {0}};
