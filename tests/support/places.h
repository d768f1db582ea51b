/* For tests that run at every kind of place. They see a buffer's bytes through the runtime. */
#ifndef TESTS_PLACES_H
#define TESTS_PLACES_H

#include "fixture.h"

#include <devmem/copy.h>

#define HOST DEVMEM_PLACE_HOST

struct site {
    int place;
    bool device_only;
};

/* The host, and a mapping and a device-only buffer on each of up to two devices. */
size_t list_sites(struct site sites[5]);

/* A buffer that has the pattern at the site. A mapped one's host bytes then have another. */
devmem_buffer *buffer_at(struct site site, size_t size, unsigned seed);

/* All of a buffer's bytes at a place. The next call frees them. */
const unsigned char *contents_at(devmem_buffer *buffer, int place);

#endif
