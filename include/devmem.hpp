/**
 * @file devmem.hpp
 * Provides devmem for C++17 and later: scoped mappings, typed arrays, queues and allocators.
 *
 * This layer is header-only. It is built on the C API, whose contracts hold here too. These rules
 * hold for every class:
 *
 * - **Counts** and positions are in elements. A range of elements is `(first, count)`.
 * - **Failures** throw devmem::error. A destructor or a move assignment never throws. It passes its
 *   failure to the handler that devmem::set_destructor_handler() sets.
 * - **Objects** that own something can be moved, but cannot be copied. An object that has been
 *   moved from is empty.
 * - **Threads** may share an object, as long as none of them assigns to it, resizes it, unmaps it,
 *   resets it or destroys it in the meantime.
 * - **`handle()`** returns an object's C handle, for the functions that have no C++ form. The
 *   object still owns the handle.
 */
#ifndef DEVMEM_HPP
#define DEVMEM_HPP

#if !defined(__cplusplus) || __cplusplus < 201703L
#error "<devmem.hpp> needs C++17 or later; compile with -std=c++17, or use <devmem.h>"
#else

#include <devmem/cpp/allocators.hpp>
#include <devmem/cpp/array.hpp>
#include <devmem/cpp/device_array.hpp>
#include <devmem/cpp/devices.hpp>
#include <devmem/cpp/elements.hpp>
#include <devmem/cpp/error.hpp>
#include <devmem/cpp/mapped.hpp>
#include <devmem/cpp/queue.hpp>
#include <devmem/cpp/storage.hpp>
#include <devmem/cpp/view.hpp>

#endif
#endif
