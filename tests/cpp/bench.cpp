/* What the C++ layer adds to the C calls that it makes. */
#include <devmem.hpp>

#ifndef __clang__
#define _Noreturn [[noreturn]]
#endif
extern "C" {
#include "../bench/harness.h"
}

namespace
{

constexpr std::size_t count = 8;
devmem::array<double> x, y;
double plain[count];
/* Each address goes here, as it would go to a kernel. */
const void *volatile address;

void view(std::size_t repeats)
{
    while (repeats--) {
        address = x.read_write(0).data();
    }
}

void access_in_c(std::size_t repeats)
{
    devmem_buffer *buffer = x.handle();
    while (repeats--) {
        devmem_access *access = nullptr;
        MUST(devmem_access_begin(buffer, 0, DEVMEM_READ_WRITE, 0, sizeof plain, &access));
        address = devmem_access_address(access);
        MUST(devmem_access_end(access));
    }
}

void two_views(std::size_t repeats)
{
    while (repeats--) {
        const auto [from, to] = devmem::access_all(0, devmem::for_read(x), devmem::for_write(y));
        address = from.data();
        address = to.data();
    }
}

void two_accesses_in_c(std::size_t repeats)
{
    const devmem_access_request requests[] = {{x.handle(), 0, DEVMEM_READ, 0, sizeof plain},
                                              {y.handle(), 0, DEVMEM_WRITE, 0, sizeof plain}};
    while (repeats--) {
        devmem_access *accesses[2];
        MUST(devmem_access_begin_all(requests, 2, accesses));
        address = devmem_access_address(accesses[0]);
        address = devmem_access_address(accesses[1]);
        MUST(devmem_access_end_all(accesses, 2));
    }
}

void guard(std::size_t repeats)
{
    while (repeats--) {
        const devmem::mapped mapping(plain, DEVMEM_TOFROM, 0);
    }
}

void map_in_c(std::size_t repeats)
{
    while (repeats--) {
        MUST(devmem_map(plain, sizeof plain, 0, DEVMEM_TO));
        MUST(devmem_unmap(plain, sizeof plain, 0, DEVMEM_FROM));
    }
}

} // namespace

int main(int argc, char **argv)
try {
    bench_start("The C++ layer, beside the C calls", argc, argv);
    x.resize(count);
    y.resize(count);
    bench_compare("a view of current data", {view, access_in_c, nullptr, 10000, 201}, 1.1);
    bench_compare("two views together", {two_views, two_accesses_in_c, nullptr, 5000, 201}, 1.1);
    bench_compare("a scoped mapping of 64 bytes", {guard, map_in_c, nullptr, 1000, 201}, 0);
    return bench_finish();
} catch (const std::exception &thrown) {
    bench_fail(thrown.what());
}
