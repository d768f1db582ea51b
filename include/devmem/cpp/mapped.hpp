/**
 * @file devmem/cpp/mapped.hpp
 * Maps the program's own memory for the lifetime of an object.
 */
#ifndef DEVMEM_CPP_MAPPED_HPP
#define DEVMEM_CPP_MAPPED_HPP

#include <devmem/cpp/devices.hpp>
#include <devmem/cpp/elements.hpp>
#include <devmem/map.h>

#include <algorithm>
#include <cstdint>
#include <exception>

namespace devmem
{

/**
 * An object that keeps a range mapped, as a `target data` region does. Its constructor maps the
 * range, and its destructor unmaps it. Like devmem_map(), it uses the same reference counts as the
 * program's directives, so only the first map uploads and only the last unmap downloads. Kernels
 * use the range's host pointer.
 *
 * The elements must not be moved or freed while they are mapped. If the object is destroyed because
 * an exception is leaving its scope, nothing is downloaded.
 */
class mapped
{
  public:
    /** Creates an empty object, which maps nothing. */
    mapped() noexcept = default;

    /**
     * Maps a range. The direction is DEVMEM_TO, DEVMEM_FROM, DEVMEM_TOFROM or DEVMEM_ALLOC, as in a
     * `map` clause. Any other direction fails with DEVMEM_ERR_DIRECTION, and so does one that would
     * download into const elements.
     */
    template <class Range>
    [[nodiscard]] mapped(Range &&range, devmem_direction direction, int device = default_device())
    {
        detail::require_lasting<Range>();
        map(detail::elements_of(range), direction, device);
    }

    /** Maps `count` elements at a pointer, with the same directions as for a range. */
    template <class T>
    [[nodiscard]] mapped(T *data, std::size_t count, devmem_direction direction,
                         int device = default_device())
    {
        map(detail::elements<T>{data, count}, direction, device);
    }

    /** Takes over the mapping of `other`. */
    mapped(mapped &&other) noexcept
        : state_(std::exchange(other.state_, state())), handle_(other.handle_.exchange(nullptr)),
          exceptions_(std::min(other.exceptions_, std::uncaught_exceptions()))
    {
    }

    /** Ends this object's mapping as the destructor would, and takes over that of `other`. */
    mapped &operator=(mapped &&other) noexcept
    {
        if (this != &other) {
            end_without_throwing();
            state_ = std::exchange(other.state_, state());
            handle_ = other.handle_.exchange(nullptr);
        }
        return *this;
    }

    /** Unmaps the range. To get an exception if the download fails, call unmap() first. */
    ~mapped()
    {
        end_without_throwing();
    }

    /** Copies all the elements DEVMEM_TO or DEVMEM_FROM the device, as `target update` does. */
    void sync(devmem_direction direction) const
    {
        sync(direction, 0, size());
    }

    /** Copies `count` elements from `first` on to or from the device. */
    void sync(devmem_direction direction, std::size_t first, std::size_t count) const
    {
        check_sync("mapped::sync", direction, first, count);
        check(devmem_sync(state_.data + first * state_.element_size, count * state_.element_size,
                          state_.device, direction));
    }

    /** Unmaps the range now. The object is then empty, even if this throws. */
    void unmap()
    {
        check(end(state_.downloads));
    }

    /** Unmaps the range now, like unmap(), but downloads nothing. */
    void discard()
    {
        check(end(false));
    }

    /** Returns the number of elements that are mapped. */
    [[nodiscard]] std::size_t size() const noexcept
    {
        return state_.count;
    }

    /** Returns whether no elements are mapped. */
    [[nodiscard]] bool empty() const noexcept
    {
        return state_.count == 0;
    }

    /** Returns the device that the elements are mapped on. */
    [[nodiscard]] int device() const noexcept
    {
        return state_.device;
    }

    /**
     * Returns a buffer handle for the mapped elements, or null if the object is empty. The handle
     * comes from devmem_buffer_borrow(), and is valid until this object unmaps the range.
     */
    [[nodiscard]] devmem_buffer *handle() const
    {
        devmem_buffer *present = handle_.load();
        if (present || empty()) {
            return present;
        }
        devmem_buffer *made = nullptr;
        check(devmem_buffer_borrow(state_.data, state_.count, state_.element_size, state_.device, 0,
                                   &made));
        if (handle_.compare_exchange_strong(present, made)) {
            return made;
        }
        /* Another thread has made one meanwhile. */
        check(devmem_buffer_destroy(made));
        return present;
    }

  private:
    friend class queue;

    struct state {
        char *data;
        std::size_t count, element_size;
        int device;
        bool is_const, downloads;
    };

    template <class T> void map(detail::elements<T> range, devmem_direction direction, int device)
    {
        detail::require_element<T>();
        const bool uploads = direction == DEVMEM_TO || direction == DEVMEM_TOFROM;
        const bool downloads = direction == DEVMEM_FROM || direction == DEVMEM_TOFROM;
        if (!uploads && !downloads && direction != DEVMEM_ALLOC) {
            detail::fail(DEVMEM_ERR_DIRECTION, "devmem::mapped: the direction must be DEVMEM_TO, "
                                               "DEVMEM_FROM, DEVMEM_TOFROM or DEVMEM_ALLOC");
        }
        if (downloads && std::is_const_v<T>) {
            refuse_download("mapped");
        }
        if (range.count > PTRDIFF_MAX / sizeof(T)) {
            detail::fail(DEVMEM_ERR_ARGUMENT,
                         "devmem::mapped: %zu elements of %zu bytes are more than memory can hold; "
                         "was a number negative?",
                         range.count, sizeof(T));
        }
        char *data = const_cast<char *>(reinterpret_cast<const volatile char *>(range.data));
        const std::size_t bytes = range.count * sizeof(T);
        check(devmem_map(data, bytes, device, uploads ? DEVMEM_TO : DEVMEM_ALLOC));
        state_ = {data, range.count, sizeof(T), device, std::is_const_v<T>, downloads};
    }

    [[noreturn]] static void refuse_download(const char *call)
    {
        detail::fail(DEVMEM_ERR_DIRECTION,
                     "devmem::%s: the elements are const, so nothing can be downloaded into them",
                     call);
    }

    void check_sync(const char *call, devmem_direction direction, std::size_t first,
                    std::size_t count) const
    {
        /* A sync that did nothing here would leave the caller with stale elements. */
        if (state_.element_size == 0) {
            detail::fail(DEVMEM_ERR_NOT_MAPPED,
                         "devmem::%s: this object has no mapping; was it unmapped or moved from?",
                         call);
        }
        if (direction == DEVMEM_FROM && state_.is_const) {
            refuse_download(call);
        }
        detail::check_range(call, first, count, state_.count);
    }

    static devmem_status drop_reference(const state &ended, bool downloads) noexcept
    {
        const std::size_t bytes = ended.count * ended.element_size;
        const devmem_status status =
            devmem_unmap(ended.data, bytes, ended.device, downloads ? DEVMEM_FROM : DEVMEM_RELEASE);
        /*
         * An unmap that fails before it begins, as it does after failed queued work, keeps the
         * reference. Whatever took this memory next would then seem to be mapped already.
         */
        if ((status == DEVMEM_ERR_DEVICE || status == DEVMEM_ERR_HOST_MEMORY) &&
            devmem_is_present(ended.data, ended.device)) {
            const devmem_status again =
                devmem_unmap(ended.data, bytes, ended.device, DEVMEM_RELEASE);
            return again == DEVMEM_OK ? status : again;
        }
        return status;
    }

    devmem_status end(bool downloads) noexcept
    {
        const state ended = std::exchange(state_, state());
        /* This goes first, since it waits for the handle's queued work and reports its failure. */
        const devmem_status status = ended.count > 0 ? drop_reference(ended, downloads) : DEVMEM_OK;
        if (handle_.load()) {
            detail::report(devmem_buffer_destroy(handle_.exchange(nullptr)));
        }
        return status;
    }

    void end_without_throwing() noexcept
    {
        const bool downloads = state_.downloads && std::uncaught_exceptions() <= exceptions_;
        const devmem_status status = end(downloads);
        /* During exit and after a fork the device is gone, which matters only to a download. */
        if (downloads || (status != DEVMEM_ERR_EXITING && status != DEVMEM_ERR_FORKED)) {
            detail::report(status);
        }
    }

    state state_{};
    mutable std::atomic<devmem_buffer *> handle_{nullptr};
    /* The exceptions that were in flight when its scope began. */
    int exceptions_ = std::uncaught_exceptions();
};

} // namespace devmem

#endif
