/**
 * @file devmem/cpp/queue.hpp
 * Provides queues and events, for copies that overlap kernels. The rules at the top of
 * devmem/queue.h hold here too.
 */
#ifndef DEVMEM_CPP_QUEUE_HPP
#define DEVMEM_CPP_QUEUE_HPP

#include <devmem/cpp/array.hpp>
#include <devmem/cpp/device_array.hpp>
#include <devmem/cpp/mapped.hpp>
#include <devmem/queue.h>

#include <chrono>

namespace devmem
{

namespace detail
{

/* A time that has already run out polls, as in the standard library's waits. */
inline double seconds_of(std::chrono::duration<double> limit) noexcept
{
    return limit.count() < 0 ? 0 : limit.count();
}

inline bool has_finished(devmem_status status)
{
    if (status != DEVMEM_ERR_PENDING) {
        check(status);
    }
    return status == DEVMEM_OK;
}

/* Host bytes as the C calls name them. `wrapper` owns the buffer if it was made for the purpose. */
struct host_bytes {
    devmem_buffer *buffer;
    std::size_t offset;
    owned_buffer wrapper;
};

/* The pinned or managed buffer that holds all of the bytes, if there is one. */
inline host_bytes find_allocation(const void *data, std::size_t bytes)
{
    host_bytes found{};
    check(devmem_buffer_find(data, host, &found.buffer, &found.offset));
    if (found.buffer && devmem_buffer_is_tracked(found.buffer)) {
        fail(DEVMEM_ERR_UNSUPPORTED,
             "devmem::queue: the range is a tracked array's, whose view could end before the copy; "
             "use prefetch, or a copy that is not queued");
    }
    if (found.buffer &&
        (devmem_buffer_is_pinned(found.buffer) || devmem_buffer_is_managed(found.buffer)) &&
        bytes <= devmem_buffer_size(found.buffer) - found.offset) {
        return found;
    }
    return {};
}

template <class T> host_bytes find_or_wrap(T *data, std::size_t count)
{
    host_bytes found = find_allocation(data, count * sizeof(T));
    if (!found.buffer) {
        if constexpr (std::is_const_v<T>) {
            check(devmem_buffer_wrap_const(data, count, sizeof(T), 0, &found.buffer));
        } else {
            check(devmem_buffer_wrap(data, count, sizeof(T), 0, &found.buffer));
        }
        found.wrapper.reset(found.buffer);
        /* With no release callback, destroying the wrapper would wait for the copy. */
        const devmem_release_fn do_nothing = [](void *, void *) {};
        check(devmem_buffer_set_release(found.buffer, do_nothing, nullptr));
    }
    return found;
}

} // namespace detail

/**
 * A marker for a point in a queue's work. It may outlive the queue. An empty event is
 * always done.
 */
class event
{
  public:
    /** Creates an empty event. */
    event() noexcept = default;

    /** Waits for the work before the event. If that work failed, every call throws its failure. */
    void wait() const
    {
        if (event_) {
            check(devmem_event_wait(handle()));
        }
    }

    /** Waits like wait(), but returns false if the time limit runs out first. */
    [[nodiscard]] bool wait_for(std::chrono::duration<double> limit) const
    {
        return !event_ ||
               detail::has_finished(devmem_event_wait_for(handle(), detail::seconds_of(limit)));
    }

    /** Returns whether the work before the event has finished, successfully or not. */
    [[nodiscard]] bool is_done() const noexcept
    {
        return !event_ || devmem_event_is_done(handle());
    }

    /** Returns the C handle, or null if the event is empty. */
    [[nodiscard]] devmem_event *handle() const noexcept
    {
        return event_.get();
    }

  private:
    friend class queue;

    detail::owned<devmem_event, devmem_event_destroy> event_;
};

/**
 * An ordered list of copies for one device, which run in the background. **Kernels and host code do
 * not wait for the queue.** So wait for pending work before they use elements that it writes, or
 * change elements that it reads.
 *
 * You may destroy an array or a devmem::mapped while work on it is pending, but a host range must
 * stay alive until its work has finished. The queue's destructor waits for all the work. Submitting
 * work to a queue that has been moved from fails with DEVMEM_ERR_HANDLE.
 */
class queue
{
  public:
    /** Creates a queue for the default device. */
    queue() : queue(default_device())
    {
    }

    /** Creates a queue for the given device. */
    explicit queue(int device) : device_(device)
    {
        devmem_queue *made = nullptr;
        check(devmem_queue_create(device, &made));
        queue_.reset(made);
    }

    /** Queues the upload of a range; see device_array::upload(). Pinned memory is fastest. */
    template <class T, class Range>
    void upload(device_array<T> &destination, Range &&source, std::size_t first = 0)
    {
        detail::require_lasting<Range>();
        const auto from = detail::typed_elements_of<const T>(source);
        upload(destination, from.data, from.count, first);
    }

    /** Queues the upload of `count` elements at a pointer. */
    template <class T>
    void upload(device_array<T> &destination, const T *source, std::size_t count, std::size_t first)
    {
        detail::check_range("queue::upload", first, count, destination.size());
        if (count > 0) {
            const detail::host_bytes from = detail::find_or_wrap(source, count);
            check(devmem_queue_copy(handle(), destination.handle(), destination.device(),
                                    first * sizeof(T), from.buffer, host, from.offset,
                                    count * sizeof(T)));
        }
    }

    /** Queues a download into a range; see device_array::download(). Pinned memory is fastest. */
    template <class Range, class T>
    void download(Range &&destination, const device_array<T> &source, std::size_t first = 0)
    {
        detail::require_lasting<Range>();
        const auto to = detail::typed_elements_of<T>(destination);
        download(to.data, source, to.count, first);
    }

    /** Queues the download of `count` elements to a pointer. */
    template <class T>
    void download(T *destination, const device_array<T> &source, std::size_t count,
                  std::size_t first)
    {
        detail::check_range("queue::download", first, count, source.size());
        if (count > 0) {
            const detail::host_bytes to = detail::find_or_wrap(destination, count);
            check(devmem_queue_copy(handle(), to.buffer, host, to.offset, source.handle(),
                                    source.device(), first * sizeof(T), count * sizeof(T)));
        }
    }

    /** Queues a copy of elements between device arrays; see devmem::copy(). */
    template <class T>
    void copy(device_array<T> &destination, std::size_t destination_first,
              const device_array<T> &source, std::size_t source_first, std::size_t count)
    {
        detail::check_range("queue::copy's destination", destination_first, count,
                            destination.size());
        detail::check_range("queue::copy's source", source_first, count, source.size());
        if (count > 0) {
            check(devmem_queue_copy(handle(), destination.handle(), destination.device(),
                                    destination_first * sizeof(T), source.handle(), source.device(),
                                    source_first * sizeof(T), count * sizeof(T)));
        }
    }

    /** Queues a copy of one whole device array to another. */
    template <class T> void copy(device_array<T> &destination, const device_array<T> &source)
    {
        detail::check_same_size("queue::copy", destination.size(), source.size());
        copy(destination, 0, source, 0, source.size());
    }

    /** Queues a mapped::sync() of a mapping that is on the queue's device. */
    void sync(const mapped &mapping, devmem_direction direction)
    {
        sync(mapping, direction, 0, mapping.size());
    }

    /** Queues a mapped::sync() of `count` elements from `first` on. */
    void sync(const mapped &mapping, devmem_direction direction, std::size_t first,
              std::size_t count)
    {
        mapping.check_sync("queue::sync", direction, first, count);
        const std::size_t element_size = mapping.state_.element_size;
        if (count > 0) {
            check(devmem_queue_update_range(handle(), mapping.handle(), direction,
                                            first * element_size, count * element_size));
        }
    }

    /**
     * Queues the fetch of an array's elements that are stale at a place. Taking the array's next
     * view waits for the fetch.
     */
    template <class T> void prefetch(const array<T> &target, int place)
    {
        prefetch(target, place, 0, target.size());
    }

    /** Queues the fetch of the stale elements among the `count` from `first` on. */
    template <class T>
    void prefetch(const array<T> &target, int place, std::size_t first, std::size_t count)
    {
        detail::check_range("queue::prefetch", first, count, target.size());
        if (count > 0) {
            check(devmem_queue_prefetch(handle(), target.handle(), place, first * sizeof(T),
                                        count * sizeof(T)));
        }
    }

    /**
     * Queues the move of a managed range's pages to a place. A range that is not in managed memory
     * fails with DEVMEM_ERR_UNSUPPORTED.
     */
    template <class Range> void prefetch(const Range &range, int place)
    {
        const auto found = detail::elements_of(range);
        const std::size_t bytes = found.count * sizeof *found.data;
        if (bytes == 0) {
            return;
        }
        const detail::host_bytes pages = detail::find_allocation(found.data, bytes);
        if (!pages.buffer) {
            detail::fail(DEVMEM_ERR_UNSUPPORTED, "devmem::queue::prefetch: the range is not in "
                                                 "managed memory; use a devmem::managed_allocator");
        }
        check(devmem_queue_prefetch(handle(), pages.buffer, place, pages.offset, bytes));
    }

    /**
     * Arranges for `function(status)` to be called when the work submitted so far has finished, as
     * devmem_queue_call() does. The function is moved or copied. If it throws, the process
     * terminates, as it does for a `std::thread`.
     */
    template <class Function> void call(Function function)
    {
        static_assert(std::is_invocable_v<Function &, devmem_status>,
                      "devmem: a queue's callback takes the devmem_status of the work before it");
        auto kept = std::make_unique<Function>(std::move(function));
        check(devmem_queue_call(handle(), run<Function>, kept.get()));
        /* The queue owns it now, and may have destroyed it already. */
        static_cast<void>(kept.release()); // NOLINT(bugprone-unused-return-value)
    }

    /** Returns an event that completes when the work submitted so far has finished. */
    [[nodiscard]] event record()
    {
        devmem_event *made = nullptr;
        check(devmem_queue_record(handle(), &made));
        event recorded;
        recorded.event_.reset(made);
        return recorded;
    }

    /** Makes the queue's later work wait until the event completes. The caller does not wait. */
    void wait_event(const event &earlier)
    {
        if (earlier.handle()) {
            check(devmem_queue_wait_event(handle(), earlier.handle()));
        }
    }

    /**
     * Waits for the work submitted so far, and throws the first failure of that work that no wait
     * has yet reported.
     */
    void wait()
    {
        check(devmem_queue_wait(handle()));
    }

    /** Waits like wait(), but returns false if the time limit runs out first. */
    [[nodiscard]] bool wait_for(std::chrono::duration<double> limit)
    {
        return detail::has_finished(devmem_queue_wait_for(handle(), detail::seconds_of(limit)));
    }

    /** Returns whether the work submitted so far has finished, successfully or not. */
    [[nodiscard]] bool is_done() const noexcept
    {
        return !queue_ || devmem_queue_is_done(handle());
    }

    /** Returns the queue's device. */
    [[nodiscard]] int device() const noexcept
    {
        return device_;
    }

    /**
     * Returns the C handle, for calls such as devmem_queue_fulfill() and
     * devmem_queue_cuda_stream().
     */
    [[nodiscard]] devmem_queue *handle() const noexcept
    {
        return queue_.get();
    }

  private:
    // NOLINTNEXTLINE(bugprone-exception-escape): an exception must not unwind through the library.
    template <class Function> static void run(void *context, devmem_status status) noexcept
    {
        const std::unique_ptr<Function> function(static_cast<Function *>(context));
        if constexpr (std::is_invocable_v<Function &, devmem_status>) {
            (*function)(status);
        }
    }

    detail::owned<devmem_queue, devmem_queue_destroy> queue_;
    int device_;
};

} // namespace devmem

#endif
