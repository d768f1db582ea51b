/**
 * @file devmem/cpp/device_array.hpp
 * Provides arrays that exist only on a device.
 */
#ifndef DEVMEM_CPP_DEVICE_ARRAY_HPP
#define DEVMEM_CPP_DEVICE_ARRAY_HPP

#include <devmem/cpp/devices.hpp>
#include <devmem/cpp/storage.hpp>

#include <initializer_list>

namespace devmem
{

/**
 * An array of `T` in a device-only buffer, allocated from the device's pool. It uses no host memory
 * and is never evicted. Kernels take data() in `is_device_ptr`.
 */
template <class T> class device_array
{
  public:
    /** The element type. */
    using value_type = T;
    /** The type of counts and positions. */
    using size_type = std::size_t;

    /** Creates an empty array, on the default device. */
    device_array() noexcept = default;

    /**
     * Creates an array of `count` elements equal to `T()`. Passing options::pinned fails with
     * DEVMEM_ERR_ARGUMENT.
     */
    explicit device_array(std::size_t count, options how, int device = default_device())
        : device_array(storage::create(checked(device), count, static_cast<unsigned>(how)), device)
    {
        if (how != options::uninitialized) {
            storage_.construct_from(device, 0);
        }
    }

    /**
     * Creates an array of `count` elements equal to `T()`, with no options. The second argument is
     * a device, not a value for the elements. To set their value, use fill().
     */
    explicit device_array(std::size_t count, int device = default_device())
        : device_array(count, options::none, device)
    {
    }

    /** Creates an array that holds a copy of a range of `T`. */
    template <class Range, detail::if_range<Range, device_array> = 0>
    explicit device_array(const Range &range, int device = default_device())
        : device_array(
              storage::create_from(checked(device), detail::typed_elements_of<const T>(range), 0),
              device)
    {
    }

    /** Creates an array that holds the listed elements. */
    device_array(std::initializer_list<T> values, int device = default_device())
        : device_array(
              storage::create_from(checked(device), detail::typed_elements_of<const T>(values), 0),
              device)
    {
    }

    /**
     * Deleted, so that a floating-point value is not mistaken for a device number. Create the
     * array, and then call fill().
     */
    template <class Value, std::enable_if_t<std::is_floating_point_v<Value>, int> = 0>
    device_array(std::size_t count, Value use_fill_instead) = delete;

    /** Copies all of a range of `T` into the array, starting at the array's element `first`. */
    template <class Range> void upload(const Range &source, std::size_t first = 0)
    {
        const auto from = detail::typed_elements_of<const T>(source);
        upload(from.data, from.count, first);
    }

    /** Copies `count` elements from `source` into the array, starting at its element `first`. */
    void upload(const T *source, std::size_t count, std::size_t first)
    {
        detail::check_range("device_array::upload", first, count, size());
        if (count > 0) {
            check(devmem_write(handle(), device_, first * sizeof(T), count * sizeof(T), source));
        }
    }

    /** Fills all of a range of `T` from the array, starting at the array's element `first`. */
    template <class Range> void download(Range &&destination, std::size_t first = 0) const
    {
        detail::require_lasting<std::conditional_t<detail::is_view<Range>, Range &, Range>>();
        const auto to = detail::typed_elements_of<T>(destination);
        download(to.data, to.count, first);
    }

    /** Copies `count` elements of the array, starting at its element `first`, to `destination`. */
    void download(T *destination, std::size_t count, std::size_t first) const
    {
        detail::check_range("device_array::download", first, count, size());
        if (count > 0) {
            check(
                devmem_read(handle(), device_, first * sizeof(T), count * sizeof(T), destination));
        }
    }

    /** Sets every element to `value`, with no kernel. */
    void fill(const T &value)
    {
        fill(value, 0, size());
    }

    /** Sets `count` elements from `first` on to `value`. */
    void fill(const T &value, std::size_t first, std::size_t count)
    {
        storage_.fill(device_, value, first, count);
    }

    /**
     * Changes the number of elements. Those that remain keep their values, and new ones equal
     * `T()`. The address that data() returns changes.
     */
    void resize(std::size_t count)
    {
        const std::size_t before = size();
        storage_.resize(device_, count, 0);
        find_address();
        storage_.construct_from(device_, before);
    }

    /** Returns an independent array with the same elements, on the same device. */
    [[nodiscard]] device_array clone() const
    {
        return clone(device_);
    }

    /** Returns an independent array with the same elements, on the given device. */
    [[nodiscard]] device_array clone(int device) const
    {
        return device_array(storage_.clone(checked(device), device_, 0), device);
    }

    /** Sets the name by which errors, logs and traces refer to the array. The text is copied. */
    void set_name(const char *name)
    {
        if (!handle()) {
            *this = device_array(storage::create(device_, 0, 0), device_);
        }
        check(devmem_buffer_set_name(handle(), name));
    }

    /** Returns the array's name, or "" if it has none. */
    [[nodiscard]] const char *name() const noexcept
    {
        return storage_.name();
    }

    /** Returns the device address of the first element, or null if the array is empty. */
    [[nodiscard]] T *data() noexcept
    {
        return empty() ? nullptr : data_;
    }

    /** Returns the first element's device address for reading, or null if the array is empty. */
    [[nodiscard]] const T *data() const noexcept
    {
        return empty() ? nullptr : data_;
    }

    /** Returns the number of elements. */
    [[nodiscard]] std::size_t size() const noexcept
    {
        return storage_.size();
    }

    /** Returns whether the array has no elements. */
    [[nodiscard]] bool empty() const noexcept
    {
        return size() == 0;
    }

    /** Returns the device that the array is on. */
    [[nodiscard]] int device() const noexcept
    {
        return device_;
    }

    /**
     * Returns the array's buffer, which may be null if the array is empty. Do not resize or destroy
     * the buffer.
     */
    [[nodiscard]] devmem_buffer *handle() const noexcept
    {
        return storage_.handle();
    }

  private:
    using storage = detail::storage<T>;

    device_array(storage made, int device) : storage_(std::move(made)), device_(device)
    {
        find_address();
    }

    static int checked(int device)
    {
        if (device == host) {
            detail::fail(DEVMEM_ERR_ARGUMENT, "devmem::device_array: the host is no device; use a "
                                              "devmem::array or a std::vector there");
        }
        return device;
    }

    void find_address()
    {
        void *address = nullptr;
        if (!empty()) {
            check(devmem_buffer_address(handle(), device_, &address));
        }
        data_ = static_cast<T *>(address);
    }

    storage storage_;
    T *data_ = nullptr;
    int device_ = default_device();
};

/** Deduces the element type of an array that is created from a range. */
template <class Range, class... Device>
device_array(const Range &, Device...)
    -> device_array<std::remove_cv_t<detail::element_of<const Range>>>;

namespace detail
{

inline void check_same_size(const char *call, std::size_t destination, std::size_t source)
{
    if (destination != source) {
        fail(DEVMEM_ERR_RANGE,
             "devmem::%s: the destination has %zu elements and the source has %zu; give a range",
             call, destination, source);
    }
}

} // namespace detail

/** Copies elements between arrays on any devices, or within one array as `memmove` would. */
template <class T>
void copy(device_array<T> &destination, std::size_t destination_first,
          const device_array<T> &source, std::size_t source_first, std::size_t count)
{
    detail::check_range("copy's destination", destination_first, count, destination.size());
    detail::check_range("copy's source", source_first, count, source.size());
    if (count > 0) {
        check(devmem_copy(destination.handle(), destination.device(), destination_first * sizeof(T),
                          source.handle(), source.device(), source_first * sizeof(T),
                          count * sizeof(T)));
    }
}

/** Copies one whole array to another. It fails with DEVMEM_ERR_RANGE if their sizes differ. */
template <class T> void copy(device_array<T> &destination, const device_array<T> &source)
{
    detail::check_same_size("copy", destination.size(), source.size());
    devmem::copy(destination, 0, source, 0, source.size());
}

} // namespace devmem

#endif
