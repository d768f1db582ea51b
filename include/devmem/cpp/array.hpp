/**
 * @file devmem/cpp/array.hpp
 * Provides tracked arrays, whose elements devmem copies to wherever they are used.
 */
#ifndef DEVMEM_CPP_ARRAY_HPP
#define DEVMEM_CPP_ARRAY_HPP

#include <devmem/cpp/storage.hpp>
#include <devmem/cpp/view.hpp>

#include <initializer_list>
#include <tuple>

namespace devmem
{

/**
 * An array of `T` in a tracked buffer; see devmem/access.h. You can reach its elements only through
 * a devmem::view, so devmem knows of every use. Taking a view fetches the elements that are stale
 * at the view's place. That fails with DEVMEM_ERR_BUSY if the view overlaps an open view and either
 * of the two writes.
 */
template <class T> class array
{
    static_assert(alignof(T) <= detail::host_alignment,
                  "devmem: an array's host memory is aligned to 64 bytes, and this element needs "
                  "more; map a std::vector of it instead");

  public:
    /** The element type. */
    using value_type = T;
    /** The type of counts and positions. */
    using size_type = std::size_t;

    /** Creates an empty array. */
    array() noexcept = default;

    /** Creates an array of `count` elements equal to `T()`, on the host. */
    explicit array(std::size_t count, options how = options::none)
        : storage_(storage::create(host, count, flags(how)))
    {
        if (!(flags(how) & DEVMEM_UNINITIALIZED)) {
            storage_.construct_from(host, 0);
        }
    }

    /** Creates an array of `count` copies of a value. */
    array(std::size_t count, const T &value, options how = options::none)
        : storage_(storage::create(host, count, flags(how | options::uninitialized)))
    {
        fill(host, value);
    }

    /** Creates an array that holds a copy of a range of `T`. */
    template <class Range, detail::if_range<Range, array> = 0>
    explicit array(const Range &range, options how = options::none)
        : storage_(
              storage::create_from(host, detail::typed_elements_of<const T>(range), flags(how)))
    {
    }

    /** Creates an array that holds the listed elements. */
    array(std::initializer_list<T> values, options how = options::none)
        : storage_(
              storage::create_from(host, detail::typed_elements_of<const T>(values), flags(how)))
    {
    }

    /** Returns a view for reading all the elements at a place. */
    view<const T> read(int place) const
    {
        return read(place, 0, size());
    }

    /** Returns a view for reading `count` elements from `first` on. No others are fetched. */
    view<const T> read(int place, std::size_t first, std::size_t count) const
    {
        return open<const T>("array::read", place, DEVMEM_READ, first, count);
    }

    /**
     * Returns a view for overwriting all the elements at a place. Nothing is fetched, so you must
     * write **every** element of the view.
     */
    view<T> write(int place)
    {
        return write(place, 0, size());
    }

    /**
     * Returns a view for overwriting `count` elements from `first` on, all of which you must write.
     * The other elements keep their values.
     */
    view<T> write(int place, std::size_t first, std::size_t count)
    {
        return open<T>("array::write", place, DEVMEM_WRITE, first, count);
    }

    /** Returns a view for reading and changing all the elements at a place. */
    view<T> read_write(int place)
    {
        return read_write(place, 0, size());
    }

    /** Returns a view for reading and changing `count` elements from `first` on. */
    view<T> read_write(int place, std::size_t first, std::size_t count)
    {
        return open<T>("array::read_write", place, DEVMEM_READ_WRITE, first, count);
    }

    /** Sets every element to `value` at a place, with no kernel. It counts as a write there. */
    void fill(int place, const T &value)
    {
        fill(place, value, 0, size());
    }

    /** Sets `count` elements from `first` on to `value` at a place. */
    void fill(int place, const T &value, std::size_t first, std::size_t count)
    {
        storage_.fill(place, value, first, count);
    }

    /**
     * Changes the number of elements. Those that remain keep their values, and new ones equal
     * `T()`. The array is evicted from every device. The call fails with DEVMEM_ERR_BUSY while a
     * view is open.
     */
    void resize(std::size_t count)
    {
        const std::size_t before = size();
        storage_.resize(host, count, DEVMEM_TRACKED);
        storage_.construct_from(host, before);
    }

    /** Returns an independent array with the same elements, on the host. */
    [[nodiscard]] array clone(options how = options::none) const
    {
        return array(read(host), how);
    }

    /** Evicts the array from a device now, copying back elements that are current only there. */
    void evict(int device) const
    {
        if (handle()) {
            check(devmem_evict(handle(), device));
        }
    }

    /** Sets the name by which errors, logs and traces refer to the array. The text is copied. */
    void set_name(const char *name)
    {
        if (!handle()) {
            storage_ = storage::create(host, 0, DEVMEM_TRACKED);
        }
        check(devmem_buffer_set_name(handle(), name));
    }

    /** Returns the array's name, or "" if it has none. */
    [[nodiscard]] const char *name() const noexcept
    {
        return storage_.name();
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

    static constexpr unsigned flags(options how) noexcept
    {
        return static_cast<unsigned>(how) | DEVMEM_TRACKED;
    }

    template <class Element>
    view<Element> open(const char *call, int place, devmem_access_mode mode, std::size_t first,
                       std::size_t count) const
    {
        detail::check_range(call, first, count, size());
        devmem_access *access = nullptr;
        if (handle()) {
            check(devmem_access_begin(handle(), place, mode, first * sizeof(T), count * sizeof(T),
                                      &access));
        }
        return detail::view_maker::make<Element>(access, count, place);
    }

    storage storage_;
};

/** Deduces the element type of an array that is created from a range. */
template <class Range, class... Options>
array(const Range &, Options...) -> array<std::remove_cv_t<detail::element_of<const Range>>>;

namespace detail
{

/* One argument of access_all(). `T` is the element type of the view that it asks for. */
template <class T> struct request {
    devmem_buffer *buffer;
    devmem_access_mode mode;
    std::size_t first, count;
};

template <class Element, class T>
request<Element> request_for(const array<T> &target, devmem_access_mode mode, std::size_t first,
                             std::size_t count)
{
    check_range("access_all", first, count, target.size());
    return {target.handle(), mode, first, count};
}

} // namespace detail

/** Asks access_all() for a view that reads the whole array, as array::read() would return. */
template <class T> [[nodiscard]] detail::request<const T> for_read(const array<T> &target)
{
    return detail::request_for<const T>(target, DEVMEM_READ, 0, target.size());
}

/** Asks access_all() for a view that reads `count` elements from `first` on. */
template <class T>
[[nodiscard]] detail::request<const T> for_read(const array<T> &target, std::size_t first,
                                                std::size_t count)
{
    return detail::request_for<const T>(target, DEVMEM_READ, first, count);
}

/** Asks access_all() for a view that overwrites the whole array, as array::write() would return. */
template <class T> [[nodiscard]] detail::request<T> for_write(array<T> &target)
{
    return detail::request_for<T>(target, DEVMEM_WRITE, 0, target.size());
}

/** Asks access_all() for a view that overwrites `count` elements from `first` on. */
template <class T>
[[nodiscard]] detail::request<T> for_write(array<T> &target, std::size_t first, std::size_t count)
{
    return detail::request_for<T>(target, DEVMEM_WRITE, first, count);
}

/** Asks access_all() for a view that reads and changes the whole array; see array::read_write(). */
template <class T> [[nodiscard]] detail::request<T> for_read_write(array<T> &target)
{
    return detail::request_for<T>(target, DEVMEM_READ_WRITE, 0, target.size());
}

/** Asks access_all() for a view that reads and changes `count` elements from `first` on. */
template <class T>
[[nodiscard]] detail::request<T> for_read_write(array<T> &target, std::size_t first,
                                                std::size_t count)
{
    return detail::request_for<T>(target, DEVMEM_READ_WRITE, first, count);
}

/**
 * Returns all the views that a kernel needs at a place, as devmem_access_begin_all() does for
 * accesses. If one view cannot be taken, none is. On a device that is nearly full, this can succeed
 * where taking the views one by one would fail.
 *
 * @code
 * auto [from, to] = devmem::access_all(0, devmem::for_read(x), devmem::for_write(y));
 * @endcode
 */
template <class... T>
[[nodiscard]] std::tuple<view<T>...> access_all(int place, detail::request<T>... wanted)
{
    static_assert(sizeof...(T) > 0, "devmem: access_all needs at least one array");
    /* An array with no buffer needs no access, so the next request takes its place. */
    devmem_access_request requests[sizeof...(T)];
    std::size_t count = 0;
    ((requests[count] = {wanted.buffer, place, wanted.mode, wanted.first * sizeof(T),
                         wanted.count * sizeof(T)},
      count += wanted.buffer ? 1 : 0),
     ...);
    devmem_access *accesses[sizeof...(T)];
    check(devmem_access_begin_all(requests, count, accesses));
    /* The braces make the compiler evaluate these from left to right. */
    std::size_t next = 0;
    const auto take = [&](const devmem_buffer *buffer) {
        return buffer ? accesses[next++] : nullptr;
    };
    return {detail::view_maker::make<T>(take(wanted.buffer), wanted.count, place)...};
}

} // namespace devmem

#endif
