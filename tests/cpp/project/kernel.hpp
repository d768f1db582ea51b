#ifndef KERNEL_HPP
#define KERNEL_HPP

#include <devmem/cpp/array.hpp>

/* Adds 1 to the first elements, on the default device. */
[[gnu::visibility("default")]] void increment(devmem::array<int> &values, std::size_t count);

/* Has a destructor fail inside the library. */
[[gnu::visibility("default")]] void lose_a_mapping();

#endif
