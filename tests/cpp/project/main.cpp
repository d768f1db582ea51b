#include "kernel.hpp"

#include <cstdio>

int main()
try {
    devmem::set_destructor_handler([](devmem_status status, const char *) {
        std::printf("and the handler heard %s\n", devmem_status_name(status));
    });
    devmem::array<int> values{1};
    increment(values, 1);
    std::printf("device %d gave %d,\n", devmem::default_device(), values.read(devmem::host)[0]);
    lose_a_mapping();
    increment(values, 2);
    return 1;
} catch (const devmem::error &thrown) {
    std::printf("and the program caught %s\n", devmem_status_name(thrown.status()));
}
