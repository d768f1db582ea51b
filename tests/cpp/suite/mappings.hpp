/* devmem::mapped, and the failures of destructors. */
#include "suite.hpp"

#include <array>
#include <complex>
#include <omp.h>
#include <unistd.h>

CASE(each_direction_copies_what_a_map_clause_does)
{
    doubles to{1, 2}, both{1, 2}, from{1, 2}, scratch{1, 2};
    {
        const devmem::mapped a(to, DEVMEM_TO), b(both, DEVMEM_TOFROM), c(from, DEVMEM_FROM),
            d(scratch, DEVMEM_ALLOC);
        EXPECT(uploaded() == 32 && devmem_is_present(scratch.data(), 0));
        add_mapped(to.data(), 2, 10);
        add_mapped(both.data(), 2, 10);
        from = {5, 6};
        c.sync(DEVMEM_TO);
        from = {0, 0};
        EXPECT(both[0] == 1);
    }
    EXPECT(to[1] == 2 && both[1] == 12 && from[1] == 6 && scratch[1] == 2 && downloaded() == 32);
    EXPECT(!devmem_is_present(to.data(), 0) && !devmem_is_present(scratch.data(), 0));
}

CASE(any_contiguous_range_maps)
{
    std::array<double, 2> fixed{1, 2};
    double plain[2] = {1, 2}, grid[2][3] = {{0, 0, 0}, {0, 0, 7}}, pointed[3] = {1, 2, 3};
    {
        const devmem::mapped a(fixed, DEVMEM_TOFROM), b(plain, DEVMEM_TOFROM),
            c(grid, DEVMEM_TOFROM), d(pointed + 1, 1, DEVMEM_TOFROM);
        EXPECT(c.size() == 2 && uploaded() == 11 * sizeof(double));
        add_mapped(fixed.data(), 2, 10);
        add_mapped(plain, 2, 10);
        add_mapped(grid[1], 3, 10);
        add_mapped(pointed + 1, 1, 10);
    }
    EXPECT(fixed[1] == 12 && plain[1] == 12 && grid[1][2] == 17 && pointed[1] == 12);

    const devmem::mapped text(std::string_view("abc"), DEVMEM_TO);
    EXPECT(text.size() == 3);
#ifdef __cpp_lib_span
    {
        const devmem::mapped part(std::span<double>(pointed + 2, 1), DEVMEM_TOFROM);
        add_mapped(pointed + 2, 1, 10);
    }
    EXPECT(pointed[2] == 13);
#endif
}

CASE(complex_numbers_and_pairs_map)
{
    std::complex<double> numbers[1] = {{1, 2}};
    std::pair<double, double> pairs[1] = {{3, 4}};
    {
        const devmem::mapped a(numbers, DEVMEM_TOFROM), b(pairs, DEVMEM_TOFROM);
        add_mapped(reinterpret_cast<double *>(numbers), 2, 10);
        add_mapped(&pairs[0].second, 1, 10);
    }
    EXPECT(numbers[0].imag() == 12 && pairs[0].first == 3 && pairs[0].second == 14);
}

CASE(const_elements_only_go_up)
{
    const doubles values{1, 2};
    EXPECT_ERROR(DIRECTION, "const", devmem::mapped(values, DEVMEM_TOFROM));
    EXPECT_ERROR(DIRECTION, "const", devmem::mapped(values, DEVMEM_FROM));
    EXPECT(!devmem_is_present(values.data(), 0));
    const devmem::mapped guard(values, DEVMEM_TO);
    EXPECT_ERROR(DIRECTION, "const", guard.sync(DEVMEM_FROM));
    EXPECT(uploaded() == 16 && downloaded() == 0);
}

CASE(an_empty_range_maps_nothing)
{
    doubles none;
    const devmem::mapped guard(none, DEVMEM_TOFROM);
    guard.sync(DEVMEM_FROM);
    EXPECT(guard.empty() && !guard.handle() && uploaded() == 0);
}

CASE(bad_mappings_throw)
{
    doubles values(4);
    EXPECT_ERROR(DIRECTION, "must be", devmem::mapped(values, DEVMEM_DELETE));
    EXPECT_ERROR(NO_DEVICE, "99", devmem::mapped(values, DEVMEM_TO, 99));
    /* This many doubles would wrap round to 8 bytes. */
    EXPECT_ERROR(ARGUMENT, "negative", devmem::mapped(values.data(), SIZE_MAX / 8 + 2, DEVMEM_TO));
    const devmem::mapped half(values.data(), 2, DEVMEM_TO);
    EXPECT_ERROR(OVERLAP, "devmem_map", devmem::mapped(values, DEVMEM_TO));
    EXPECT_ERROR(RANGE, "2 elements from element 1 are not inside its 2",
                 half.sync(DEVMEM_TO, 1, 2));
    EXPECT_ERROR(RANGE, "inside", half.sync(DEVMEM_TO, 1, SIZE_MAX));
    EXPECT(devmem_last_status() == DEVMEM_ERR_RANGE);
}

CASE(a_sync_counts_in_elements)
{
    doubles values{1, 2, 3};
    const devmem::mapped guard(values, DEVMEM_TO);
    add_mapped(values.data(), 3, 10);
    guard.sync(DEVMEM_FROM, 1, 1);
    EXPECT(values == doubles{1, 12, 3});
}

CASE(mappings_share_their_counts_with_directives)
{
    doubles values{1};
    double *data = values.data();
#pragma omp target data map(tofrom : data [0:1]) device(0)
    {
        {
            const devmem::mapped inner(values, DEVMEM_TOFROM);
            add_mapped(data, 1, 10);
        }
        EXPECT(values[0] == 1);
    }
    EXPECT(values[0] == 11);
}

namespace
{

/* Its destructor maps, changes and unmaps an element. */
struct adds_at_its_end {
    double *value;
    // NOLINTNEXTLINE(bugprone-exception-escape): that would fail the test, as it should.
    ~adds_at_its_end()
    {
        const devmem::mapped guard(value, 1, DEVMEM_TOFROM);
        add_mapped(value, 1, 10);
    }
};

} // namespace

CASE(unwinding_downloads_only_what_it_does_not_cut_short)
{
    double abandoned[] = {1}, completed[] = {1};
    try {
        const adds_at_its_end cleanup{completed};
        const devmem::mapped guard(abandoned, DEVMEM_TOFROM);
        add_mapped(abandoned, 1, 10);
        throw std::bad_alloc();
    } catch (const std::bad_alloc &) {
        EXPECT(abandoned[0] == 1 && !devmem_is_present(abandoned, 0));
        EXPECT(completed[0] == 11 && downloaded() == 8);
    }
}

CASE(a_mapping_that_moves_during_unwinding_downloads_nothing)
{
    struct moves_at_its_end {
        devmem::mapped guard;
        ~moves_at_its_end()
        {
            const devmem::mapped last(std::move(guard));
        }
    };
    double abandoned[] = {1};
    try {
        const moves_at_its_end holder{devmem::mapped(abandoned, DEVMEM_TOFROM)};
        add_mapped(abandoned, 1, 10);
        throw std::bad_alloc();
    } catch (const std::bad_alloc &) {
        EXPECT(abandoned[0] == 1 && !devmem_is_present(abandoned, 0));
    }
}

CASE(a_mapping_moves_and_ends_once)
{
    double first[] = {1}, second[] = {1}, third[] = {1};
    devmem::mapped a(first, DEVMEM_TOFROM), b(std::move(a));
    add_mapped(first, 1, 10);
    // NOLINTNEXTLINE(bugprone-use-after-move)
    EXPECT(a.empty() && b.size() == 1);
    EXPECT_ERROR(NOT_MAPPED, "moved from", a.sync(DEVMEM_FROM));
    a.unmap();
    devmem::mapped &same = b;
    b = std::move(same);
    EXPECT(first[0] == 1);

    b = devmem::mapped(second, DEVMEM_TOFROM);
    EXPECT(first[0] == 11);
    add_mapped(second, 1, 10);
    b.unmap();
    EXPECT(second[0] == 11 && b.empty());

    b = devmem::mapped(third, DEVMEM_TOFROM);
    add_mapped(third, 1, 10);
    b.discard();
    EXPECT(third[0] == 1 && !devmem_is_present(third, 0));
}

CASE(the_default_device_is_openmps)
{
    need(devmem_device_count() > 1, "two devices");
    double values[] = {1};
    omp_set_default_device(1);
    const devmem::mapped guard(values, DEVMEM_TO);
    const devmem::device_array<double> on_device(1);
    omp_set_default_device(0);
    EXPECT(guard.device() == 1 && on_device.device() == 1);
    EXPECT(devmem_is_present(values, 1) && !devmem_is_present(values, 0));
}

/* Gives a guard whose mapping has been ended behind its back. */
static devmem::mapped doomed(double *value)
{
    devmem::mapped guard(value, 1, DEVMEM_TOFROM);
    devmem::check(devmem_unmap(value, sizeof *value, 0, DEVMEM_DELETE));
    return guard;
}

CASE(a_failed_unmap_is_thrown_or_reported)
{
    double value = 1;
    EXPECT_ERROR(NOT_MAPPED, "devmem_unmap", doomed(&value).unmap());
    EXPECT(take_destructor_failure() == DEVMEM_OK);
    doomed(&value);
    EXPECT(take_destructor_failure() == DEVMEM_ERR_NOT_MAPPED);
}

CASE(with_no_handler_a_destructor_prints_its_failure)
{
    int ends[2];
    EXPECT(pipe(ends) == 0);
    const int standard_error = dup(STDERR_FILENO);
    const devmem::destructor_handler handler = devmem::set_destructor_handler(nullptr);
    dup2(ends[1], STDERR_FILENO);
    double value = 1;
    doomed(&value);
    dup2(standard_error, STDERR_FILENO);
    devmem::set_destructor_handler(handler);
    close(standard_error);
    close(ends[1]);
    char text[512] = "";
    EXPECT(read(ends[0], text, sizeof text - 1) > 0);
    close(ends[0]);
    EXPECT(std::strstr(text, "devmem: error: in a destructor: devmem_unmap"));
}
