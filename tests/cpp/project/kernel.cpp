#include "kernel.hpp"

#include <devmem/cpp/mapped.hpp>

void increment(devmem::array<int> &values, std::size_t count)
{
    const auto on_device = values.read_write(devmem::default_device(), 0, count);
    int *data = on_device.data();
#pragma omp target is_device_ptr(data)
    for (std::size_t i = 0; i < count; i++) {
        data[i]++;
    }
}

void lose_a_mapping()
{
    int values[] = {1};
    const devmem::mapped guard(values, DEVMEM_TOFROM);
    devmem::check(devmem_unmap(values, sizeof values, guard.device(), DEVMEM_DELETE));
}
