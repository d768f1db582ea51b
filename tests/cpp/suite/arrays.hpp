/* devmem::array, its views, and devmem::device_array. */
#include "suite.hpp"

#include <complex>

using devmem::host;

static doubles contents(const devmem::array<double> &x)
{
    const auto all = x.read(host);
    return {all.begin(), all.end()};
}

static doubles contents(const devmem::device_array<double> &x)
{
    doubles all(x.size());
    x.download(all);
    return all;
}

static_assert(std::is_nothrow_move_constructible_v<devmem::array<double>> &&
              std::is_nothrow_move_assignable_v<devmem::device_array<double>> &&
              !std::is_copy_constructible_v<devmem::array<double>> &&
              !std::is_copy_constructible_v<devmem::device_array<double>> &&
              !std::is_copy_constructible_v<devmem::view<double>> &&
              !std::is_copy_constructible_v<devmem::mapped>);

CASE(views_move_only_stale_elements)
{
    devmem::array<double> x(100);
    for (int round = 0; round < 3; round++) {
        const auto on_device = x.read_write(0);
        add_at(on_device.data(), on_device.size(), 1);
    }
    EXPECT(uploaded() == 800 && downloaded() == 0);
    EXPECT(x.read(host, 10, 2)[1] == 3 && downloaded() == 16);
    x.write(host, 50, 1)[0] = 7;
    add_at(x.read_write(0, 49, 2).data(), 2, 1);
    EXPECT(uploaded() == 808 && downloaded() == 16);
    EXPECT(contents(x)[50] == 8 && contents(x)[49] == 4 && contents(x)[48] == 3);
    EXPECT(downloaded() == 800);
}

CASE(a_write_fetches_nothing)
{
    devmem::array<double> x(2);
    {
        const auto on_device = x.write(0);
        double *data = on_device.data();
#pragma omp target device(0) is_device_ptr(data)
        data[0] = data[1] = 5;
    }
    EXPECT(uploaded() == 0 && contents(x) == doubles{5, 5});
}

CASE(arrays_start_as_vectors_do)
{
    EXPECT(contents(devmem::array<double>(2)) == doubles{0, 0});
    EXPECT(contents(devmem::array<double>(2, 7)) == doubles{7, 7});
    EXPECT(contents(devmem::array<double>{2, 7}) == doubles{2, 7});
    EXPECT(contents(devmem::array(doubles{1, 2})) == doubles{1, 2});
    EXPECT(contents(devmem::array(2, 7.0)) == doubles{7, 7});
    EXPECT(devmem::array<particle>(3).read(host)[2].cell == -1);
    EXPECT(devmem::array<std::complex<double>>(2, {1, 2}).read(host)[1].imag() == 2);
    EXPECT(devmem::array<std::pair<char, int>>(2, {'a', 4}).read(host)[1].second == 4);

    const devmem::array<double> pinned(4, devmem::options::pinned | devmem::options::uninitialized);
    EXPECT(devmem_buffer_is_pinned(pinned.handle()) == !!devmem::device_properties().has_fast_path);
}

CASE(a_resize_a_clone_and_an_eviction_keep_the_devices_results)
{
    devmem::array<double> x{1, 2};
    add_at(x.read_write(0).data(), 2, 10);
    const devmem::array<double> before = x.clone();
    add_at(x.read_write(0).data(), 2, 10);
    x.resize(3);
    EXPECT(contents(x) == doubles{21, 22, 0} && contents(before) == doubles{11, 12});
    x.fill(0, 4, 1, 2);
    x.evict(0);
    EXPECT(!devmem_is_mapped(x.handle(), 0) && contents(x) == doubles{21, 4, 4});

    devmem::array<particle> particles(1, {2, 2});
    particles.resize(2);
    EXPECT(particles.read(host)[0].cell == 2 && particles.read(host)[1].cell == -1);
}

CASE(mistakes_with_views_throw)
{
    devmem::array<double> x(4);
    x.set_name("pressure");
    EXPECT_ERROR(RANGE, "array::read: 2 elements from element 3", x.read(0, 3, 2));
    EXPECT_ERROR(RANGE, "inside its 4", x.write(0, 0, SIZE_MAX / 8 + 2));
    EXPECT_ERROR(RANGE, "inside its 4", x.read(host).at(4));
    EXPECT_ERROR(NO_DEVICE, "99", x.read(99));
    EXPECT_ERROR(ARGUMENT, "overflow", devmem::array<double>(SIZE_MAX));

    auto on_device = x.read_write(0);
    EXPECT_ERROR(UNSUPPORTED, "view on device 0", on_device.begin());
    EXPECT_ERROR(UNSUPPORTED, "view on device 0", devmem::array<double>(on_device));
    EXPECT_ERROR(BUSY, "pressure", x.read(host));
    EXPECT_ERROR(BUSY, "pressure", x.resize(8));
    on_device.reset();
    EXPECT(x.read(host).size() == 4 && std::strcmp(x.name(), "pressure") == 0);
}

CASE(empty_and_moved_from_arrays_work)
{
    devmem::array<double> x{1, 2}, none(0);
    const devmem::array<double> moved = std::move(x);
    // NOLINTNEXTLINE(bugprone-use-after-move)
    for (devmem::array<double> *empty : {&x, &none}) {
        EXPECT(empty->empty() && empty->read_write(0).empty() && contents(empty->clone()).empty());
        empty->fill(0, 1);
        empty->evict(0);
        empty->set_name("empty");
        empty->resize(1);
        add_at(empty->read_write(0).data(), 1, 5);
        EXPECT(contents(*empty) == doubles{5});
    }
    EXPECT(contents(moved) == doubles{1, 2});
}

CASE(a_view_moves_and_outlives_its_array)
{
    devmem::view<const double> kept;
    {
        const devmem::array<double> x{1, 2};
        auto first = x.read(host);
        kept = std::move(first);
        // NOLINTNEXTLINE(bugprone-use-after-move)
        EXPECT(first.empty() && !first.data());
    }
    EXPECT(kept.at(1) == 2 && kept.place() == host);
}

CASE(unwinding_ends_a_view_and_downloads_nothing)
{
    devmem::array<double> x{1};
    try {
        const auto on_device = x.read_write(0);
        add_at(on_device.data(), 1, 10);
        throw std::bad_alloc();
    } catch (const std::bad_alloc &) {
        EXPECT(downloaded() == 0 && x.read_write(host)[0] == 11);
    }
}

CASE(views_are_taken_together_or_not_at_all)
{
    devmem::array<double> x{1, 2}, y{3, 4}, none;
    {
        const auto [a, nothing, b] = devmem::access_all(
            0, devmem::for_read(x), devmem::for_write(none), devmem::for_read_write(y, 1, 1));
        EXPECT(a.size() == 2 && nothing.empty() && b.size() == 1 && uploaded() == 24);
        add_at(b.data(), 1, 10);
    }
    EXPECT_ERROR(BUSY, "request 2",
                 devmem::access_all(host, devmem::for_write(y), devmem::for_read(x, 0, 1),
                                    devmem::for_write(x, 0, 2)));
    EXPECT(contents(y) == doubles{3, 14} && x.read_write(host)[0] == 1);
}

CASE(arrays_that_do_not_fit_together_take_turns)
{
    const std::size_t count = 1 << 17, limit = devmem::pool_stats(0).limit;
    devmem::check(devmem_pool_trim(0, 0));
    devmem::check(devmem_pool_set_limit(0, count * sizeof(double) * 3 / 2));
    devmem::array<double> x(count), y(count);
    for (devmem::array<double> *each : {&x, &y, &x}) {
        add_at(each->read_write(0).data(), count, 1);
    }
    EXPECT_ERROR(DEVICE_MEMORY, "limit", devmem::device_array<double>(2 * count));
    devmem::check(devmem_pool_set_limit(0, limit));
    EXPECT(downloaded() >= 2 * count * sizeof(double));
    EXPECT(x.read(host)[count - 1] == 2 && y.read(host)[count - 1] == 1);
}

CASE(a_device_array_is_copied_only_on_request)
{
    devmem::device_array x(doubles{1, 2, 3, 4});
    add_at(x.data(), 4, 10);
    x.upload(doubles{5}, 1);
    x.fill(6, 3, 1);
    double part[2];
    x.download(part, 1);
    EXPECT(part[0] == 5 && part[1] == 13 && downloaded() == 16);

    const devmem::device_array<double> before = x.clone(devmem_device_count() - 1);
    devmem::copy(x, 1, x, 0, 3);
    x.resize(5);
    add_at(x.data(), 5, 1);
    EXPECT(contents(x) == doubles{12, 12, 6, 14, 1});
    x.resize(4);
    devmem::copy(x, before);
    devmem::array<double> tracked(4);
    x.download(tracked.write(host));
    EXPECT(contents(tracked) == doubles{11, 5, 13, 6});
}

CASE(a_device_array_starts_as_a_vector_does)
{
    EXPECT(contents(devmem::device_array<double>(2)) == doubles{0, 0});
    EXPECT(contents(devmem::device_array<double>{2, 1}) == doubles{2, 1});
    static_assert(!std::is_constructible_v<devmem::device_array<double>, int, double>);
    devmem::device_array<particle> particles(1);
    particles.resize(2);
    particle both[2] = {{0, 0}, {0, 0}};
    particles.download(both);
    EXPECT(both[0].cell == -1 && both[1].mass == 1);
}

CASE(mistakes_with_device_arrays_throw)
{
    devmem::device_array<double> x(2), longer(3, devmem::options::uninitialized);
    doubles three(3);
    EXPECT_ERROR(RANGE, "upload: 3 elements", x.upload(three));
    EXPECT_ERROR(RANGE, "download: 3 elements from element 1", longer.download(three, 1));
    EXPECT_ERROR(RANGE, "has 3 elements and the source has 2", devmem::copy(longer, x));
    EXPECT_ERROR(RANGE, "source", devmem::copy(longer, 0, x, 0, 3));
    EXPECT_ERROR(ARGUMENT, "no device", devmem::device_array<double>(1, host));
    EXPECT_ERROR(ARGUMENT, "pinned", devmem::device_array<double>(1, devmem::options::pinned));

    longer = std::move(x);
    // NOLINTNEXTLINE(bugprone-use-after-move)
    EXPECT(x.empty() && !x.data() && x.clone().empty() && longer.size() == 2);
    x.set_name("again");
    x.resize(1);
    EXPECT(contents(x) == doubles{0} && std::strcmp(x.name(), "again") == 0);
}
