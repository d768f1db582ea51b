/**
 * @file devmem/cpp/allocators.hpp
 * Provides standard allocators and `std::pmr` resources for pinned and managed memory.
 *
 * They work for any type, with any alignment. When memory runs out they throw devmem::bad_alloc, as
 * containers expect, and on any other failure they throw devmem::error. Each allocation creates one
 * devmem buffer, so for many small objects put a `std::pmr` pool in front of them.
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
    /** Creates the exception without allocating. The message is copied, and truncated if long. */
    bad_alloc(devmem_status status, const char *message) noexcept : status_(status)
    {
        std::snprintf(message_, sizeof message_, "%s", message);
    }

    /** Returns the library's error message. */
    [[nodiscard]] const char *what() const noexcept override
    {
        return message_;
    }

    /** Returns DEVMEM_ERR_HOST_MEMORY or DEVMEM_ERR_DEVICE_MEMORY. */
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
 * Each allocation has one spare byte after its elements, and deallocate() finds the buffer by that
 * byte's address. Looking up the elements' own address could find a smaller buffer that the program
 * has wrapped round them. Storing the handle in a header before the elements would not work either,
 * because managed memory can no longer be read during exit.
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

/**
 * An allocator of pinned (page-locked) host memory. If the memory cannot be pinned, it allocates
 * ordinary memory, as DEVMEM_PINNED does.
 */
template <class T> class pinned_allocator
{
  public:
    /** The element type. */
    using value_type = T;

    /** Creates the allocator, which has no state. */
    pinned_allocator() noexcept = default;

    /** Converts from the allocator for another element type. */
    template <class U> pinned_allocator(const pinned_allocator<U> &) noexcept
    {
    }

    /** Allocates room for `count` elements, aligned for `T` and to at least 64 bytes. */
    [[nodiscard]] T *allocate(std::size_t count) const
    {
        return static_cast<T *>(
            detail::allocate(host, DEVMEM_PINNED, count, sizeof(T), alignof(T)));
    }

    /** Frees memory that allocate() returned for the same `count`. */
    void deallocate(T *data, std::size_t count) const noexcept
    {
        detail::deallocate(data, count * sizeof(T));
    }

    /** Returns true, because all pinned allocators are equal. */
    template <class U> bool operator==(const pinned_allocator<U> &) const noexcept
    {
        return true;
    }

    /** Returns false, because all pinned allocators are equal. */
    template <class U> bool operator!=(const pinned_allocator<U> &) const noexcept
    {
        return false;
    }
};

/**
 * An allocator of managed (unified) memory, whose one address works both on the host and in a
 * device's kernels; see DEVMEM_MANAGED. Kernels take the address in `is_device_ptr`.
 */
template <class T> class managed_allocator
{
  public:
    /** The element type. */
    using value_type = T;
    /** Move-assigning a container moves its allocator, and so its device, with its elements. */
    using propagate_on_container_move_assignment = std::true_type;
    /** Swapping two containers swaps their allocators, and so their devices, too. */
    using propagate_on_container_swap = std::true_type;

    /** Creates an allocator for the device that is the default at this moment. */
    managed_allocator() noexcept = default;

    /** Creates an allocator for the given device. */
    explicit managed_allocator(int device) noexcept : device_(device)
    {
    }

    /** Converts from the allocator for another element type, and keeps its device. */
    template <class U>
    managed_allocator(const managed_allocator<U> &other) noexcept : device_(other.device())
    {
    }

    /** Allocates room for `count` elements, aligned for `T` and to at least 64 bytes. */
    [[nodiscard]] T *allocate(std::size_t count) const
    {
        return static_cast<T *>(
            detail::allocate(device_, DEVMEM_MANAGED, count, sizeof(T), alignof(T)));
    }

    /** Frees memory that allocate() returned for the same `count`. */
    void deallocate(T *data, std::size_t count) const noexcept
    {
        detail::deallocate(data, count * sizeof(T));
    }

    /** Returns the device that shares the memory with the host. */
    [[nodiscard]] int device() const noexcept
    {
        return device_;
    }

    /** Returns whether both allocators are for the same device. */
    template <class U> bool operator==(const managed_allocator<U> &other) const noexcept
    {
        return device_ == other.device();
    }

    /** Returns whether the allocators are for different devices. */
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

/** A `std::pmr` resource that allocates as pinned_allocator does. It equals only itself. */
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

/** A `std::pmr` resource that allocates as managed_allocator does. It equals only itself. */
class managed_resource : public std::pmr::memory_resource
{
  public:
    /** Creates a resource for the device that is the default at this moment. */
    managed_resource() noexcept = default;

    /** Creates a resource for the given device. */
    explicit managed_resource(int device) noexcept : device_(device)
    {
    }

    /** Returns the device that shares the memory with the host. */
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
