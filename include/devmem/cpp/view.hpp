/**
 * @file devmem/cpp/view.hpp
 * Scoped accesses to a tracked array.
 */
#ifndef DEVMEM_CPP_VIEW_HPP
#define DEVMEM_CPP_VIEW_HPP

#include <devmem/access.h>
#include <devmem/cpp/devices.hpp>
#include <devmem/cpp/elements.hpp>

/* With this, Clang warns of a pointer that outlives the view that it came from. */
#if __has_cpp_attribute(clang::lifetimebound)
#define DEVMEM_LIFETIME_BOUND_ [[clang::lifetimebound]]
#else
#define DEVMEM_LIFETIME_BOUND_
#endif

namespace devmem
{

namespace detail
{
struct view_maker;
} // namespace detail

/**
 * An open access to some elements of a devmem::array, at one place. `T` is const for a read. The
 * elements are current there, and stay there, until the view ends. Ending it moves nothing. It
 * keeps them alive even if the array ends first.
 */
template <class T> class [[nodiscard]] view
{
  public:
    /** `T`. */
    using element_type = T;
    /** `T` without const. */
    using value_type = std::remove_const_t<T>;
    /** The type of counts and positions. */
    using size_type = std::size_t;
    /** A pointer. */
    using iterator = T *;

    /** A view of nothing. */
    view() noexcept = default;

    /** Takes over the other's access. */
    view(view &&other) noexcept
        : access_(std::move(other.access_)), data_(std::exchange(other.data_, nullptr)),
          size_(std::exchange(other.size_, 0)), place_(std::exchange(other.place_, host))
    {
    }

    /** Ends this access, and takes over the other's. */
    view &operator=(view &&other) noexcept
    {
        access_ = std::move(other.access_);
        data_ = std::exchange(other.data_, nullptr);
        size_ = std::exchange(other.size_, 0);
        place_ = std::exchange(other.place_, host);
        return *this;
    }

    /** Ends the access now, and leaves the view empty. */
    void reset() noexcept
    {
        *this = view();
    }

    /** The first element's address at the view's place. On a device it is for `is_device_ptr`. */
    [[nodiscard]] T *data() const noexcept DEVMEM_LIFETIME_BOUND_
    {
        return data_;
    }

    /** The number of elements. */
    [[nodiscard]] std::size_t size() const noexcept
    {
        return size_;
    }

    /** Whether it has no elements. */
    [[nodiscard]] bool empty() const noexcept
    {
        return size_ == 0;
    }

    /** devmem::host, or a device. */
    [[nodiscard]] int place() const noexcept
    {
        return place_;
    }

    /** An element of a view on the host, counted from the view's first. Nothing is checked. */
    T &operator[](std::size_t index) const noexcept DEVMEM_LIFETIME_BOUND_
    {
        return data_[index];
    }

    /** The same, checked: it fails like begin(), and with DEVMEM_ERR_RANGE. */
    T &at(std::size_t index) const DEVMEM_LIFETIME_BOUND_
    {
        detail::check_range("view::at", index, 1, size_);
        return begin()[index];
    }

    /** For host code. On a device's view it is DEVMEM_ERR_UNSUPPORTED, and not a crash. */
    [[nodiscard]] T *begin() const DEVMEM_LIFETIME_BOUND_
    {
        if (place_ != host) {
            detail::fail(DEVMEM_ERR_UNSUPPORTED,
                         "devmem::view: host code cannot use a view on device %d; take one at "
                         "devmem::host, or give data() to a kernel",
                         place_);
        }
        return data_;
    }

    /** Like begin(). */
    [[nodiscard]] T *end() const DEVMEM_LIFETIME_BOUND_
    {
        return begin() + size_;
    }

  private:
    friend struct detail::view_maker;

    view(devmem_access *access, std::size_t size, int place) noexcept
        : access_(access),
          data_(access ? static_cast<T *>(devmem_access_address(access)) : nullptr), size_(size),
          place_(place)
    {
    }

    detail::owned<devmem_access, devmem_access_end> access_;
    T *data_ = nullptr;
    std::size_t size_ = 0;
    int place_ = host;
};

namespace detail
{

struct view_maker {
    template <class T>
    static view<T> make(devmem_access *access, std::size_t size, int place) noexcept
    {
        return view<T>(access, size, place);
    }
};

} // namespace detail
} // namespace devmem

#undef DEVMEM_LIFETIME_BOUND_

#endif
