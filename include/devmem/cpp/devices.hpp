/**
 * @file devmem/cpp/devices.hpp
 * Names the host and the default device, and returns device properties and statistics.
 */
#ifndef DEVMEM_CPP_DEVICES_HPP
#define DEVMEM_CPP_DEVICES_HPP

#include <devmem/copy.h>
#include <devmem/cpp/error.hpp>
#include <devmem/pool.h>

namespace devmem
{

namespace detail
{

/*
 * The reference is weak so that a file needs neither <omp.h> nor -fopenmp. libdevmem loads the
 * OpenMP runtime in any case.
 */
[[gnu::weakref("omp_get_default_device")]] static int openmp_default_device() noexcept;

} // namespace detail

/** The place that stands for the host. Every other place is a device number. */
inline constexpr int host = DEVMEM_PLACE_HOST;

/** Returns OpenMP's default device, on which a kernel with no `device` clause runs. */
[[nodiscard]] inline int default_device() noexcept
{
    return detail::openmp_default_device ? detail::openmp_default_device() : 0;
}

/** Returns the properties of a device; see devmem_device_get_properties(). */
[[nodiscard]] inline devmem_device_properties device_properties(int device = default_device())
{
    devmem_device_properties properties{};
    properties.struct_size = sizeof properties;
    check(devmem_device_get_properties(device, &properties));
    return properties;
}

/** Returns the counters and settings of a device's pool; see devmem_pool_get_stats(). */
[[nodiscard]] inline devmem_pool_stats pool_stats(int device = default_device())
{
    devmem_pool_stats stats{};
    stats.struct_size = sizeof stats;
    check(devmem_pool_get_stats(device, &stats));
    return stats;
}

/** Returns the counters and the limit of pinned host memory; see devmem_pinned_get_stats(). */
[[nodiscard]] inline devmem_pinned_stats pinned_stats()
{
    devmem_pinned_stats stats{};
    stats.struct_size = sizeof stats;
    check(devmem_pinned_get_stats(&stats));
    return stats;
}

} // namespace devmem

#endif
