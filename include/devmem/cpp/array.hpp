/**
 * @file devmem/cpp/array.hpp
 * Tracked arrays, whose elements go where they are used.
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
 * A tracked buffer of `T`; see devmem/access.h. Its elements are reached only through views, so no
 * use of them can be missed. Taking a view fetches what is stale at its place, and is
 * DEVMEM_ERR_BUSY if it overlaps an open view and either of them writes.
 */
template <class T> class array
{
    static_assert(alignof(T) <= detail::host_alignment,
                  "devmem: an array's host memory is aligned to 64 bytes, and this element needs "
                  "more; map a std::vector of it instead");

  public:
    /** `T`. */
    using value_type = T;
    /** The type of counts and positions. */
    using size_type = std::size_t;

    /** No elements. */
    array() noexcept = default;

    /** `count` elements of `T()`, on the host. */
    explicit array(std::size_t count, options how = options::none)
        : storage_(storage::create(host, count, flags(how)))
    {
        if (!(flags(how) & DEVMEM_UNINITIALIZED)) {
            storage_.construct_from(host, 0);
        }
    }

    /** `count` copies of a value. */
    array(std::size_t count, const T &value, options how = options::none)
        : storage_(storage::create(host, count, flags(how | options::uninitialized)))
    {
        fill(host, value);
    }

    /** A copy of a range of `T`. */
    template <class Range, detail::if_range<Range, array> = 0>
    explicit array(const Range &range, options how = options::none)
        : storage_(
              storage::create_from(host, detail::typed_elements_of<const T>(range), flags(how)))
    {
    }

    /** These elements. */
    array(std::initializer_list<T> values, options how = options::none)
        : storage_(
              storage::create_from(host, detail::typed_elements_of<const T>(values), flags(how)))
    {
    }

    /** A view for reading all the elements at a place. */
    view<const T> read(int place) const
    {
        return read(place, 0, size());
    }

    /** The same for some of them. No others are fetched. */
    view<const T> read(int place, std::size_t first, std::size_t count) const
    {
        return open<const T>("array::read", place, DEVMEM_READ, first, count);
    }

    /** A view for overwriting. Nothing is fetched, so **every** element of it must be written. */
    view<T> write(int place)
    {
        return write(place, 0, size());
    }

    /** The same for some of the elements. The others keep their values. */
    view<T> write(int place, std::size_t first, std::size_t count)
    {
        return open<T>("array::write", place, DEVMEM_WRITE, first, count);
    }

    /** A view for reading and changing all the elements at a place. */
    view<T> read_write(int place)
    {
        return read_write(place, 0, size());
    }

    /** The same for some of them. */
    view<T> read_write(int place, std::size_t first, std::size_t count)
    {
        return open<T>("array::read_write", place, DEVMEM_READ_WRITE, first, count);
    }

    /** Sets every element at a place, with no kernel. It counts as a write there. */
    void fill(int place, const T &value)
    {
        fill(place, value, 0, size());
    }

    /** The same for some of them. */
    void fill(int place, const T &value, std::size_t first, std::size_t count)
    {
        storage_.fill(place, value, first, count);
    }

    /**
     * Keeps the first elements, and makes any new ones `T()`. The array leaves every device. It is
     * DEVMEM_ERR_BUSY while a view is open.
     */
    void resize(std::size_t count)
    {
        const std::size_t before = size();
        storage_.resize(host, count, DEVMEM_TRACKED);
        storage_.construct_from(host, before);
    }

    /** An independent array with the same elements, on the host. */
    [[nodiscard]] array clone(options how = options::none) const
    {
        return array(read(host), how);
    }

    /** Takes the array off a device now, and brings back what only that device holds. */
    void evict(int device) const
    {
        if (handle()) {
            check(devmem_evict(handle(), device));
        }
    }

    /** Names the array in errors, logs and traces. The text is copied. */
    void set_name(const char *name)
    {
        if (!handle()) {
            storage_ = storage::create(host, 0, DEVMEM_TRACKED);
        }
        check(devmem_buffer_set_name(handle(), name));
    }

    /** Its name, or "". */
    [[nodiscard]] const char *name() const noexcept
    {
        return storage_.name();
    }

    /** The number of elements. */
    [[nodiscard]] std::size_t size() const noexcept
    {
        return storage_.size();
    }

    /** Whether it has no elements. */
    [[nodiscard]] bool empty() const noexcept
    {
        return size() == 0;
    }

    /** Its buffer, which may be null if it is empty. Do not resize or destroy that. */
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

/** An array that is made from a range has that range's element type. */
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

/** Asks access_all() for what array::read() gives. */
template <class T> [[nodiscard]] detail::request<const T> for_read(const array<T> &target)
{
    return detail::request_for<const T>(target, DEVMEM_READ, 0, target.size());
}

/** The same for some of the elements. */
template <class T>
[[nodiscard]] detail::request<const T> for_read(const array<T> &target, std::size_t first,
                                                std::size_t count)
{
    return detail::request_for<const T>(target, DEVMEM_READ, first, count);
}

/** Asks access_all() for what array::write() gives. */
template <class T> [[nodiscard]] detail::request<T> for_write(array<T> &target)
{
    return detail::request_for<T>(target, DEVMEM_WRITE, 0, target.size());
}

/** The same for some of the elements. */
template <class T>
[[nodiscard]] detail::request<T> for_write(array<T> &target, std::size_t first, std::size_t count)
{
    return detail::request_for<T>(target, DEVMEM_WRITE, first, count);
}

/** Asks access_all() for what array::read_write() gives. */
template <class T> [[nodiscard]] detail::request<T> for_read_write(array<T> &target)
{
    return detail::request_for<T>(target, DEVMEM_READ_WRITE, 0, target.size());
}

/** The same for some of the elements. */
template <class T>
[[nodiscard]] detail::request<T> for_read_write(array<T> &target, std::size_t first,
                                                std::size_t count)
{
    return detail::request_for<T>(target, DEVMEM_READ_WRITE, first, count);
}

/**
 * Takes all of a kernel's views at a place, or none, as devmem_access_begin_all() does. On a device
 * that is nearly full this can succeed where taking them one by one would not.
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
