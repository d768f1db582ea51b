#include "state.h"

#include <omp.h>
#include <stdio.h>
#include <unistd.h>

/* Scenarios use a tracked buffer in whole sixteenths. */
enum {
    PIECES = 16
};

static devmem_buffer **watched[WATCHED_MAX];
static size_t watched_count;

void watch(devmem_buffer **variable)
{
    child_require(watched_count < WATCHED_MAX);
    watched[watched_count++] = variable;
}

static int number_of(int place)
{
    return place == HOST ? omp_get_initial_device() : place;
}

bool load(void *copy, const void *address, int place, size_t bytes)
{
    return !omp_target_memcpy(copy, address, bytes, 0, 0, number_of(HOST), number_of(place));
}

bool store(void *address, int place, const void *contents, size_t bytes)
{
    return !omp_target_memcpy(address, contents, bytes, 0, 0, number_of(place), number_of(HOST));
}

struct window {
    unsigned char *address; /* NULL if the buffer is not there */
    size_t offset, bytes;
};

static struct window window_at(const devmem_buffer *buffer, int place)
{
    struct window window = {.bytes = devmem_buffer_size(buffer)};
    void *address = NULL;
    int home = HOST;
    child_require(!devmem_buffer_place(buffer, &home));
    if (place == home) {
        child_require(!devmem_buffer_address(buffer, place, &address));
    } else if (place != HOST && devmem_is_mapped(buffer, place)) {
        child_require(!devmem_mapped_range(buffer, place, &window.offset, &window.bytes));
        child_require(!devmem_device_pointer(buffer, place, window.offset, &address));
    }
    /* The runtime must agree. */
    if (home == HOST && place != HOST && window.bytes > 0) {
        const char *last = (char *)devmem_buffer_data(buffer) + window.offset + window.bytes - 1;
        child_require(!omp_target_is_present(last, place) == !address);
    }
    window.address = address;
    return window;
}

void scribble_at(void *address, int place, size_t bytes, unsigned seed)
{
    unsigned char *contents = malloc(bytes);
    child_require(address && contents);
    fill_pattern(contents, bytes, seed);
    child_require(store(address, place, contents, bytes));
    free(contents);
}

void scribble(devmem_buffer *buffer, int place, unsigned seed)
{
    const struct window window = window_at(buffer, place);
    scribble_at(window.address, place, window.bytes, seed);
}

static uint64_t mix(uint64_t digest, uint64_t value)
{
    digest = (digest ^ value) * UINT64_C(0x9E3779B97F4A7C15);
    return (digest ^ digest >> 29) + 1;
}

static uint64_t digest_of(const void *address, int place, size_t bytes)
{
    const size_t count = bytes / sizeof(uint64_t) + 1;
    uint64_t *words = calloc(count, sizeof *words);
    child_require(words && load(words, address, place, bytes));
    uint64_t digest = 0;
    for (size_t index = 0; index < count; index++) {
        digest = mix(digest, words[index]);
    }
    free(words);
    return digest;
}

static int place_at(size_t index)
{
    return index == 0 ? HOST : (int)index - 1;
}

/* Each piece must be current somewhere. Copies that disagree give a digest of their own. */
static uint64_t digest_tracked(const devmem_buffer *buffer)
{
    const size_t piece = devmem_buffer_size(buffer) / PIECES;
    uint64_t digest = 0;
    for (size_t offset = 0; offset < PIECES * piece; offset += piece) {
        uint64_t current = 0;
        for (size_t index = 0; index <= DEVICES; index++) {
            const int place = place_at(index);
            size_t stale = 0;
            child_require(!devmem_stale_bytes(buffer, place, offset, piece, &stale));
            if (stale == 0) {
                const unsigned char *address = window_at(buffer, place).address;
                child_require(address);
                const uint64_t here = digest_of(address + offset, place, piece);
                current = current && current != here ? mix(current, here) : here;
            }
        }
        child_require(current);
        digest = mix(digest, current);
    }
    return digest;
}

struct state state_now(void)
{
    struct state state = {0};
    for (size_t slot = 0; slot < watched_count; slot++) {
        const devmem_buffer *buffer = *watched[slot];
        if (buffer && devmem_buffer_is_tracked(buffer)) {
            state.contents[slot][0] = digest_tracked(buffer);
            continue;
        }
        for (size_t index = 0; buffer && index <= DEVICES; index++) {
            const struct window window = window_at(buffer, place_at(index));
            if (window.address) {
                state.windows[slot] =
                    mix(mix(mix(state.windows[slot], index), window.offset), window.bytes);
                state.contents[slot][index] =
                    digest_of(window.address, place_at(index), window.bytes);
            }
        }
    }
    return state;
}

void state_require(const struct state *expected, const struct state *actual,
                   struct destination except, const char *when)
{
    for (size_t slot = 0; slot < watched_count; slot++) {
        if (expected->windows[slot] != actual->windows[slot]) {
            fprintf(stderr, "%s, watched buffer %zu has the wrong mappings\n", when, slot);
            _exit(EXIT_FAILURE);
        }
        for (size_t index = 0; index <= DEVICES; index++) {
            const bool is_excepted =
                except.buffer && except.buffer == *watched[slot] &&
                (except.place == EVERY_PLACE || except.place == place_at(index) ||
                 devmem_buffer_is_tracked(except.buffer));
            if (!is_excepted && expected->contents[slot][index] != actual->contents[slot][index]) {
                fprintf(stderr, "%s, watched buffer %zu has the wrong bytes at place %d\n", when,
                        slot, place_at(index));
                _exit(EXIT_FAILURE);
            }
        }
    }
}
