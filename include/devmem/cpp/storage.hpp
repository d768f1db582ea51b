/**
 * @file devmem/cpp/storage.hpp
 * Defines what devmem::array and devmem::device_array share: the options for creating one, and the
 * class that owns its buffer.
 */
#ifndef DEVMEM_CPP_STORAGE_HPP
#define DEVMEM_CPP_STORAGE_HPP

#include <devmem/copy.h>
#include <devmem/cpp/elements.hpp>

namespace devmem
{

/** The options for creating an array. Combine them with `|`. */
enum class options : unsigned {
    none = 0,                             /**< Elements start as `T()`, in ordinary memory. */
    uninitialized = DEVMEM_UNINITIALIZED, /**< Elements start with no value. */
    pinned = DEVMEM_PINNED                /**< The host's elements are page-locked if possible. */
};

/** Combines two sets of options. */
[[nodiscard]] constexpr options operator|(options left, options right) noexcept
{
    return static_cast<options>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}

namespace detail
{

/* A buffer of `T`. It has no handle while it is default-constructed or moved from. */
template <class T> class storage
{
    static_assert(require_element<T>());
    static_assert(!std::is_const_v<T> && !std::is_volatile_v<T> && !std::is_array_v<T>,
                  "devmem: an array's element type cannot be const, volatile or a C array; use a "
                  "const array, or elements of std::array");

  public:
    storage() noexcept = default;

    storage(storage &&other) noexcept
        : buffer_(std::move(other.buffer_)), size_(std::exchange(other.size_, 0))
    {
    }

    storage &operator=(storage &&other) noexcept
    {
        buffer_ = std::move(other.buffer_);
        size_ = std::exchange(other.size_, 0);
        return *this;
    }

    static storage create(int place, std::size_t count, unsigned flags)
    {
        devmem_buffer *made = nullptr;
        check(devmem_buffer_create_on(place, count, sizeof(T), flags, &made));
        return storage(made, count);
    }

    static storage create_from(int place, elements<const T> source, unsigned flags)
    {
        devmem_buffer *made = nullptr;
        check(devmem_buffer_create_from(place, source.data, source.count, sizeof(T),
                                        flags & ~DEVMEM_UNINITIALIZED, &made));
        return storage(made, source.count);
    }

    [[nodiscard]] storage clone(int place, int source_place, unsigned flags) const
    {
        devmem_buffer *made = nullptr;
        if (buffer_) {
            check(devmem_buffer_clone(place, handle(), source_place, flags, &made));
        }
        return storage(made, size_);
    }

    /* Turns the zero bytes that the library gives new elements into `T()`. */
    void construct_from(int place, std::size_t first)
    {
        if constexpr (!std::is_trivially_default_constructible_v<T> ||
                      std::is_member_object_pointer_v<T>) {
            if (first < size_) {
                fill(place, T(), first, size_ - first);
            }
        }
    }

    void fill(int place, const T &value, std::size_t first, std::size_t count)
    {
        check_range("fill", first, count, size_);
        if (buffer_) {
            check(devmem_fill(handle(), place, first * sizeof(T), count * sizeof(T),
                              std::addressof(value), sizeof(T)));
        }
    }

    /* The place and the flags are for a buffer that has yet to be made. New bytes are zero. */
    void resize(int place, std::size_t count, unsigned flags)
    {
        if (buffer_) {
            check(devmem_buffer_resize(handle(), count));
            size_ = count;
        } else {
            *this = create(place, count, flags);
        }
    }

    [[nodiscard]] const char *name() const noexcept
    {
        return buffer_ ? devmem_buffer_name(handle()) : "";
    }

    [[nodiscard]] devmem_buffer *handle() const noexcept
    {
        return buffer_.get();
    }

    [[nodiscard]] std::size_t size() const noexcept
    {
        return size_;
    }

  private:
    storage(devmem_buffer *buffer, std::size_t size) noexcept : buffer_(buffer), size_(size)
    {
    }

    owned_buffer buffer_;
    std::size_t size_ = 0;
};

/* This keeps a constructor for ranges from taking counts, or objects of its own class. */
template <class Range, class Self>
using if_range = std::enable_if_t<is_range<const Range> && !std::is_base_of_v<Self, Range>, int>;

} // namespace detail
} // namespace devmem

#endif
