/**
 * @file devmem.hpp
 * devmem for C++17 and later: scoped mappings, typed arrays, queues and allocators.
 *
 * It is all in headers, on the C API, whose contracts hold here too. These rules hold for every
 * class in it:
 *
 * - **Counts** and positions are in elements. A range is `(first, count)`.
 * - **Failures** throw devmem::error. A destructor or a move assignment never throws: it gives its
 *   failure to the handler of devmem::set_destructor_handler().
 * - **Objects** that own something can be moved and cannot be copied. One that has been moved from
 *   is empty.
 * - **Threads** may share an object, as long as none of them assigns, resizes or ends it meanwhile.
 * - **`handle()`** lends an object's C handle, for the calls that have no C++ form.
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
