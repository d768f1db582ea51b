/* The allocators and the memory resources. */
#include "suite.hpp"

#include <cstdio>
#include <cstdlib>

namespace
{

struct alignas(4096) page {
    char first;
};

devmem_buffer *buffer_at(const void *address)
{
    devmem_buffer *buffer = nullptr;
    devmem::check(devmem_buffer_find(address, devmem::host, &buffer, nullptr));
    return buffer;
}

bool is_aligned(const void *address, std::size_t alignment)
{
    return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

void need_managed_memory()
{
    need(devmem::device_properties(0).has_managed_memory, "managed memory");
}

/* These end after the devices have, and must do so with no failure. */
struct ended_during_exit {
    ended_during_exit() noexcept = default;
    ~ended_during_exit()
    {
        pinned = devmem::pinned_vector<double>();
        managed.reset();
        guard = {};
        tracked = {};
        if (take_destructor_failure() != DEVMEM_OK) {
            std::fflush(stdout);
            std::_Exit(1);
        }
    }
    double value = 0;
    devmem::pinned_vector<double> pinned;
    std::unique_ptr<devmem::managed_vector<double>> managed;
    devmem::mapped guard;
    devmem::array<double> tracked;
} lasting;

} // namespace

CASE(a_pinned_vector_is_pinned_as_it_grows_and_is_freed)
{
    const void *address = nullptr;
    {
        devmem::pinned_vector<double> values;
        for (int i = 0; i < 100; i++) {
            values.push_back(i);
        }
        address = values.data();
        EXPECT(devmem_buffer_is_pinned(buffer_at(address)) ==
               !!devmem::device_properties(0).has_fast_path);
        devmem::mapped guard(values, DEVMEM_TOFROM);
        add_mapped(values.data(), 100, 1);
        guard.unmap();
        EXPECT(values[99] == 100);
    }
    EXPECT(!buffer_at(address));
}

CASE(a_managed_vector_is_shared_with_kernels)
{
    need_managed_memory();
    devmem::managed_vector<double> values(100, 1);
    devmem::queue queue;
    queue.prefetch(values, 0);
    queue.wait();
    add_at(values.data(), 100, 1);
    EXPECT(values[99] == 2 && devmem_buffer_is_managed(buffer_at(values.data())));

    const devmem::managed_allocator<double> elsewhere(99);
    EXPECT(elsewhere != values.get_allocator() && elsewhere == devmem::managed_allocator<char>(99));
    EXPECT(devmem::managed_allocator<char>(elsewhere).device() == 99);
    EXPECT_ERROR(NO_DEVICE, "99", elsewhere.allocate(1));
}

CASE(allocations_have_any_alignment_and_any_size)
{
    devmem::pinned_resource pinned;
    devmem::managed_resource managed(0);
    const bool has_managed = devmem::device_properties(0).has_managed_memory;
    std::pmr::memory_resource *resources[] = {&pinned, &managed};
    for (int kind = 0; kind < 1 + has_managed; kind++) {
        for (std::size_t alignment = 1; alignment <= 1 << 21; alignment *= 8) {
            for (const std::size_t bytes : {0U, 1U, 4096U}) {
                char *data = static_cast<char *>(resources[kind]->allocate(bytes, alignment));
                EXPECT(is_aligned(data, alignment) && is_aligned(data, 64));
                EXPECT(buffer_at(data) && buffer_at(data) == buffer_at(data + bytes));
                EXPECT(devmem_buffer_is_managed(buffer_at(data)) == (kind == 1));
                resources[kind]->deallocate(data, bytes, alignment);
                EXPECT(!buffer_at(data));
            }
        }
    }
    EXPECT(pinned == pinned && pinned != managed);

    const devmem::pinned_allocator<page> allocator;
    page *pages = allocator.allocate(2);
    EXPECT(is_aligned(pages, 4096));
    allocator.deallocate(pages, 2);
}

CASE(a_shared_pointer_rebinds_the_allocator)
{
    const auto shared = std::allocate_shared<int>(devmem::pinned_allocator<char>(), 7);
    EXPECT(*shared == 7 && buffer_at(shared.get()));
}

CASE(a_lack_of_memory_is_a_bad_alloc)
{
    const devmem::pinned_allocator<double> allocator;
    try {
        allocator.deallocate(allocator.allocate(SIZE_MAX / 8 + 2), 1);
        expect(false, "the size overflows", __FILE__, __LINE__);
    } catch (const std::bad_array_new_length &) {
    }
    try {
        allocator.deallocate(allocator.allocate(SIZE_MAX / 64), SIZE_MAX / 64);
        expect(false, "no machine has that much", __FILE__, __LINE__);
    } catch (const std::bad_alloc &thrown) {
        EXPECT(dynamic_cast<const devmem::bad_alloc &>(thrown).status() == DEVMEM_ERR_HOST_MEMORY);
        EXPECT(std::strstr(thrown.what(), "devmem_buffer_create_on"));
    }
}

CASE(freeing_finds_its_own_buffer_and_reports_a_second_free)
{
    const devmem::pinned_allocator<double> allocator;
    double *data = allocator.allocate(8);
    devmem_buffer *wrapper = nullptr;
    devmem::check(devmem_buffer_wrap(data, 8, sizeof *data, 0, &wrapper));
    allocator.deallocate(data, 8);
    EXPECT(buffer_at(data) == wrapper && devmem_buffer_destroy(wrapper) == DEVMEM_OK);
    allocator.deallocate(data, 8);
    EXPECT(take_destructor_failure() == DEVMEM_ERR_ARGUMENT);
}

CASE(static_objects_end_cleanly_during_exit)
{
    need(devmem_device_count() > 1, "two devices");
    need_managed_memory();
    lasting.pinned.resize(10);
    lasting.managed =
        std::make_unique<devmem::managed_vector<double>>(10, devmem::managed_allocator<double>(1));
    lasting.guard = devmem::mapped(&lasting.value, 1, DEVMEM_TO, 1);
    lasting.tracked.resize(10);
    EXPECT(lasting.tracked.read(1).size() == 10);
}
