/* devmem::queue and devmem::event. */
#include "suite.hpp"

CASE(queued_copies_run_in_order)
{
    const doubles source{1, 2, 3};
    devmem::pinned_vector<double> result(3);
    double last = 0;
    devmem::queue first, second(0);
    devmem::device_array<double> x(4), y(4);
    first.upload(x, source, 1);
    first.copy(y, x);
    first.copy(y, 1, x, 3, 1);
    second.wait_event(first.record());
    second.download(result, y, 1);
    second.download(&last, y, 1, 3);
    /* The work keeps what it needs of these. */
    x = {};
    y = {};
    second.wait();
    first.wait();
    EXPECT(result[0] == 3 && result[1] == 2 && result[2] == 3 && last == 3);
}

CASE(a_queue_syncs_a_mapping_whose_end_waits_for_that)
{
    doubles values{1, 2, 3};
    devmem::queue queue;
    {
        const devmem::mapped guard(values, DEVMEM_TO);
        add_mapped(values.data(), 3, 10);
        queue.sync(guard, DEVMEM_FROM, 1, 2);
        EXPECT_ERROR(RANGE, "queue::sync", queue.sync(guard, DEVMEM_FROM, 2, 2));
    }
    EXPECT(values == doubles{1, 12, 13});
    const devmem::mapped read_only(std::as_const(values), DEVMEM_TO);
    EXPECT_ERROR(DIRECTION, "const", queue.sync(read_only, DEVMEM_FROM));
}

CASE(a_prefetch_leaves_nothing_for_the_view_to_fetch)
{
    const devmem::array<double> x(100);
    devmem::queue queue;
    queue.prefetch(x, 0, 0, 10);
    queue.wait();
    EXPECT(uploaded() == 80);
    queue.prefetch(x, 0);
    queue.wait();
    EXPECT(uploaded() == 800 && x.read(0).size() == 100 && uploaded() == 800);
    EXPECT_ERROR(UNSUPPORTED, "managed", queue.prefetch(doubles(1), 0));
}

CASE(a_callback_runs_once_and_is_destroyed)
{
    const auto calls = std::make_shared<int>(0);
    devmem::queue queue;
    queue.call([calls, amount = std::make_unique<int>(1)](devmem_status status) {
        *calls += status == DEVMEM_OK ? *amount : 100;
    });
    const devmem::queue moved = std::move(queue);
    // NOLINTNEXTLINE(bugprone-use-after-move)
    EXPECT_ERROR(HANDLE, "queue", queue.call([calls](devmem_status) { ++*calls; }));
    devmem::check(devmem_queue_wait(moved.handle()));
    EXPECT(*calls == 1 && calls.use_count() == 1);
}

CASE(an_empty_event_is_done)
{
    const devmem::event none;
    devmem::queue queue;
    queue.wait_event(none);
    none.wait();
    EXPECT(none.is_done() && none.wait_for(std::chrono::seconds(0)));
    EXPECT(queue.wait_for(std::chrono::hours::max()));
}

CASE(submitting_does_not_wait_and_pinned_vectors_are_not_staged)
{
    const auto hold = standin<void(bool)>("standin_cuda_hold");
    const auto calls = standin<std::uint64_t(const char *)>("standin_cuda_calls");
    const devmem::pinned_vector<double> pinned(1000, 1);
    doubles pageable(1000);
    devmem::device_array<double> x(1000);
    devmem::queue queue;
    const std::uint64_t before = calls("cuMemcpyHtoDAsync_v2");
    const std::size_t pinned_before = devmem::pinned_stats().in_use;
    hold(true);
    queue.upload(x, pinned);
    const bool went_straight = calls("cuMemcpyHtoDAsync_v2") == before + 1 &&
                               devmem::pinned_stats().in_use == pinned_before;
    queue.download(pageable, x);
    const devmem::event done = queue.record();
    const bool finished = queue.is_done() || done.is_done() ||
                          queue.wait_for(std::chrono::milliseconds(1)) ||
                          done.wait_for(std::chrono::seconds(-1));
    hold(false);
    done.wait();
    EXPECT(went_straight && !finished && pageable[999] == 1);
}

CASE(a_late_failure_reaches_a_wait_or_the_handler)
{
    const auto fail = standin<void(const char *, int, int, int)>("standin_cuda_fail");
    const int unknown_error = 999;
    const devmem::pinned_vector<double> source(1000);
    devmem::device_array<double> x(1000);
    {
        devmem::queue queue;
        fail("cuMemcpyHtoDAsync_v2", 0, 1, unknown_error);
        queue.upload(x, source);
        const devmem::event done = queue.record();
        EXPECT_ERROR(DEVICE, "error 999", done.wait());
        EXPECT_ERROR(DEVICE, "error 999", queue.wait());
        fail("cuMemcpyHtoDAsync_v2", 0, 1, unknown_error);
        queue.upload(x, source);
    }
    EXPECT(take_destructor_failure() == DEVMEM_ERR_DEVICE);
}

CASE(a_mapping_ends_even_if_its_queued_work_has_failed)
{
    const auto fail = standin<void(const char *, int, int, int)>("standin_cuda_fail");
    const int unknown_error = 999;
    devmem::pinned_vector<double> values(1000);
    devmem::queue queue;
    {
        const devmem::mapped guard(values, DEVMEM_TO);
        fail("cuMemcpyDtoHAsync_v2", 0, 1, unknown_error);
        queue.sync(guard, DEVMEM_FROM);
    }
    EXPECT(take_destructor_failure() == DEVMEM_ERR_DEVICE);
    EXPECT(!devmem_is_present(values.data(), 0));
    EXPECT_ERROR(DEVICE, "queued work failed", queue.wait());

    /* Only the guard's own reference goes. */
    const devmem::mapped outer(values, DEVMEM_TO);
    devmem::mapped inner(values, DEVMEM_TOFROM);
    fail("cuMemcpyDtoHAsync_v2", 0, 1, unknown_error);
    queue.sync(inner, DEVMEM_FROM);
    EXPECT_ERROR(DEVICE, "error 999", inner.unmap());
    EXPECT_ERROR(DEVICE, "error 999", queue.wait());
    EXPECT(devmem_is_present(values.data(), 0));
}

CASE(a_queue_refuses_a_view_of_a_tracked_array)
{
    devmem::array<double> tracked(8);
    const devmem::device_array<double> source(8);
    devmem::queue queue;
    auto view = tracked.write(devmem::host);
    EXPECT_ERROR(UNSUPPORTED, "tracked", queue.download(view, source));
}
