/**
 * @file devmem/cpp/view.hpp
 * Provides views, each of which keeps an access to a tracked array open for its lifetime.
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
 * An open access to some elements of a devmem::array, at one place. `T` is const if the view only
 * reads. Until the view is destroyed or reset, the elements are current at that place and stay
 * there. Destroying the view copies nothing. The view keeps the elements alive even if the array is
 * destroyed first.
 */
template <class T> class [[nodiscard]] view
{
  public:
    /** The element type, which is const if the view only reads. */
    using element_type = T;
    /** The element type without const. */
    using value_type = std::remove_const_t<T>;
    /** The type of counts and positions. */
    using size_type = std::size_t;
    /** The iterator type, which is a plain pointer. */
    using iterator = T *;

    /** Creates an empty view. */
    view() noexcept = default;

    /** Takes over the access of `other`. */
    view(view &&other) noexcept
        : access_(std::move(other.access_)), data_(std::exchange(other.data_, nullptr)),
          size_(std::exchange(other.size_, 0)), place_(std::exchange(other.place_, host))
    {
    }

    /** Ends this view's access, and takes over that of `other`. */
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

    /**
     * Returns the address of the first element at the view's place. A kernel takes a device address
     * in `is_device_ptr`.
     */
    [[nodiscard]] T *data() const noexcept DEVMEM_LIFETIME_BOUND_
    {
        return data_;
    }

    /** Returns the number of elements. */
    [[nodiscard]] std::size_t size() const noexcept
    {
        return size_;
    }

    /** Returns whether the view has no elements. */
    [[nodiscard]] bool empty() const noexcept
    {
        return size_ == 0;
    }

    /** Returns the view's place, which is devmem::host or a device. */
    [[nodiscard]] int place() const noexcept
    {
        return place_;
    }

    /**
     * Returns an element of a view on the host. The index counts from the view's first element.
     * Neither the index nor the place is checked.
     */
    T &operator[](std::size_t index) const noexcept DEVMEM_LIFETIME_BOUND_
    {
        return data_[index];
    }

    /**
     * Returns an element of a view on the host, with checks. It fails as begin() does for a view on
     * a device, and with DEVMEM_ERR_RANGE if the index is outside the view.
     */
    T &at(std::size_t index) const DEVMEM_LIFETIME_BOUND_
    {
        detail::check_range("view::at", index, 1, size_);
        return begin()[index];
    }

    /**
     * Returns an iterator to the first element, for host code. For a view on a device it fails with
     * DEVMEM_ERR_UNSUPPORTED, rather than let the host crash on a device address.
     */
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

    /** Returns an iterator past the last element. It fails as begin() does. */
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
