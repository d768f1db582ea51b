/**
 * @file devmem/cpp/allocators.hpp
 * Standard allocators and `std::pmr` resources for pinned and managed memory.
 *
 * They serve any type, with any alignment. A lack of memory is a devmem::bad_alloc, as containers
 * expect, and any other failure is a devmem::error. Each allocation is one buffer, so put a
 * `std::pmr` pool in front of them for many small objects.
 */
#ifndef DEVMEM_CPP_ALLOCATORS_HPP
#define DEVMEM_CPP_ALLOCATORS_HPP

#include <devmem/cpp/devices.hpp>
#include <devmem/cpp/elements.hpp>

#include <cstdint>
#include <memory_resource>
#include <new>
#include <vector>

namespace devmem
{

/** A `std::bad_alloc` that says which memory ran out, and by how much. */
class DEVMEM_API bad_alloc : public std::bad_alloc
{
  public:
    /** The message is copied, and cut if it is long. This allocates nothing. */
    bad_alloc(devmem_status status, const char *message) noexcept : status_(status)
    {
        std::snprintf(message_, sizeof message_, "%s", message);
    }

    /** The library's message. */
    [[nodiscard]] const char *what() const noexcept override
    {
        return message_;
    }

    /** DEVMEM_ERR_HOST_MEMORY or DEVMEM_ERR_DEVICE_MEMORY. */
    [[nodiscard]] devmem_status status() const noexcept
    {
        return status_;
    }

  private:
    devmem_status status_;
    char message_[512];
};

namespace detail
{

/*
 * An allocation's buffer is found again by the address of one spare byte after its elements. Their
 * own address could lead to a smaller buffer that the program has wrapped round them. A header in
 * front of them could not be read during exit, when managed memory is gone.
 */
inline void *allocate(int place, unsigned flags, std::size_t count, std::size_t element_size,
                      std::size_t alignment)
{
    const std::size_t padding = alignment > host_alignment ? alignment - host_alignment : 0;
    if (padding >= PTRDIFF_MAX || count > (PTRDIFF_MAX - 1 - padding) / element_size) {
        throw std::bad_array_new_length();
    }
    devmem_buffer *buffer = nullptr;
    const devmem_status status = devmem_buffer_create_on(place, count * element_size + padding + 1,
                                                         1, flags | DEVMEM_UNINITIALIZED, &buffer);
    if (status == DEVMEM_ERR_HOST_MEMORY || status == DEVMEM_ERR_DEVICE_MEMORY) {
        throw bad_alloc(status, devmem_last_error());
    }
    check(status);
    char *start = static_cast<char *>(devmem_buffer_data(buffer));
    return start + (-reinterpret_cast<std::uintptr_t>(start) & (alignment - 1));
}

inline void deallocate(void *data, std::size_t bytes) noexcept
{
    if (!data) {
        return;
    }
    devmem_buffer *buffer = nullptr;
    devmem_status status =
        devmem_buffer_find(static_cast<char *>(data) + bytes, host, &buffer, nullptr);
    if (status == DEVMEM_OK) {
        status = buffer ? devmem_buffer_destroy(buffer)
                        : devmem_set_error(DEVMEM_ERR_ARGUMENT,
                                           "deallocate: devmem has no allocation of this address "
                                           "and size; was it freed already?");
    }
    report(status);
}

} // namespace detail

/** Allocates page-locked host memory, or ordinary memory where DEVMEM_PINNED would. */
template <class T> class pinned_allocator
{
  public:
    /** `T`. */
    using value_type = T;

    /** It has no state. */
    pinned_allocator() noexcept = default;

    /** The same allocator for another type. */
    template <class U> pinned_allocator(const pinned_allocator<U> &) noexcept
    {
    }

    /** Room for `count` elements, aligned for `T` and to 64 bytes at least. */
    [[nodiscard]] T *allocate(std::size_t count) const
    {
        return static_cast<T *>(
            detail::allocate(host, DEVMEM_PINNED, count, sizeof(T), alignof(T)));
    }

    /** Frees what allocate() gave for the same count. */
    void deallocate(T *data, std::size_t count) const noexcept
    {
        detail::deallocate(data, count * sizeof(T));
    }

    /** Always true. */
    template <class U> bool operator==(const pinned_allocator<U> &) const noexcept
    {
        return true;
    }

    /** Always false. */
    template <class U> bool operator!=(const pinned_allocator<U> &) const noexcept
    {
        return false;
    }
};

/**
 * Allocates unified memory, whose one address works on the host and in a device's kernels; see
 * DEVMEM_MANAGED. Kernels take it in `is_device_ptr`.
 */
template <class T> class managed_allocator
{
  public:
    /** `T`. */
    using value_type = T;
    /** A container that is moved from hands over its device with its elements. */
    using propagate_on_container_move_assignment = std::true_type;
    /** So does one that is swapped. */
    using propagate_on_container_swap = std::true_type;

    /** For the device that is the default now. */
    managed_allocator() noexcept = default;

    /** For that device. */
    explicit managed_allocator(int device) noexcept : device_(device)
    {
    }

    /** The same allocator for another type. */
    template <class U>
    managed_allocator(const managed_allocator<U> &other) noexcept : device_(other.device())
    {
    }

    /** Room for `count` elements, aligned for `T` and to 64 bytes at least. */
    [[nodiscard]] T *allocate(std::size_t count) const
    {
        return static_cast<T *>(
            detail::allocate(device_, DEVMEM_MANAGED, count, sizeof(T), alignof(T)));
    }

    /** Frees what allocate() gave for the same count. */
    void deallocate(T *data, std::size_t count) const noexcept
    {
        detail::deallocate(data, count * sizeof(T));
    }

    /** The device that shares the memory. */
    [[nodiscard]] int device() const noexcept
    {
        return device_;
    }

    /** Whether both are for one device. */
    template <class U> bool operator==(const managed_allocator<U> &other) const noexcept
    {
        return device_ == other.device();
    }

    /** Whether they are for different devices. */
    template <class U> bool operator!=(const managed_allocator<U> &other) const noexcept
    {
        return device_ != other.device();
    }

  private:
    int device_ = default_device();
};

/** A `std::vector` in pinned memory. */
template <class T> using pinned_vector = std::vector<T, pinned_allocator<T>>;

/** A `std::vector` in managed memory. */
template <class T> using managed_vector = std::vector<T, managed_allocator<T>>;

/** The memory of pinned_allocator, for `std::pmr`. A resource is equal only to itself. */
class pinned_resource : public std::pmr::memory_resource
{
  private:
    void *do_allocate(std::size_t bytes, std::size_t alignment) override
    {
        return detail::allocate(host, DEVMEM_PINNED, bytes, 1, alignment);
    }

    void do_deallocate(void *data, std::size_t bytes, std::size_t) override
    {
        detail::deallocate(data, bytes);
    }

    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override
    {
        return this == &other;
    }
};

/** The memory of managed_allocator, for `std::pmr`. A resource is equal only to itself. */
class managed_resource : public std::pmr::memory_resource
{
  public:
    /** For the device that is the default now. */
    managed_resource() noexcept = default;

    /** For that device. */
    explicit managed_resource(int device) noexcept : device_(device)
    {
    }

    /** The device that shares the memory. */
    [[nodiscard]] int device() const noexcept
    {
        return device_;
    }

  private:
    void *do_allocate(std::size_t bytes, std::size_t alignment) override
    {
        return detail::allocate(device_, DEVMEM_MANAGED, bytes, 1, alignment);
    }

    void do_deallocate(void *data, std::size_t bytes, std::size_t) override
    {
        detail::deallocate(data, bytes);
    }

    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override
    {
        return this == &other;
    }

    int device_ = default_device();
};

} // namespace devmem

#endif
