#include "places.h"

#include <omp.h>

size_t list_sites(struct site sites[5])
{
    size_t count = 0;
    sites[count++] = (struct site){HOST, false};
    for (int device = 0; device < 2 && device < devmem_device_count(); device++) {
        sites[count++] = (struct site){device, false};
        sites[count++] = (struct site){device, true};
    }
    return count;
}

devmem_buffer *buffer_at(struct site site, size_t size, unsigned seed)
{
    devmem_buffer *buffer = patterned_buffer(size, seed);
    if (site.device_only) {
        devmem_buffer *host = buffer;
        assert_ok(
            devmem_buffer_create_from(site.place, devmem_buffer_data(host), size, 1, 0, &buffer));
        assert_ok(devmem_buffer_destroy(host));
    } else if (site.place != HOST) {
        assert_ok(devmem_enter(buffer, site.place, DEVMEM_TO));
        if (has_own_memory()) {
            fill_pattern(devmem_buffer_data(buffer), size, seed + 100);
        }
    }
    return buffer;
}

const unsigned char *contents_at(devmem_buffer *buffer, int place)
{
    static unsigned char *copy;
    const size_t size = devmem_buffer_size(buffer);
    free(copy);
    copy = malloc(size + 1);
    require(copy);
    int own_place = HOST;
    void *address = NULL;
    assert_ok(devmem_buffer_place(buffer, &own_place));
    assert_ok(devmem_buffer_address(buffer, own_place, &address));
    if (size > 0) {
        const int host = omp_get_initial_device();
        address = place == own_place ? address : runtime_address(address, place);
        require(omp_target_memcpy(copy, address, size, 0, 0, host,
                                  place == HOST ? host : runtime_number(place)) == 0);
    }
    return copy;
}
