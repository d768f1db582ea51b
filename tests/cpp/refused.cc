/*
 * Each line with a comment must fail to compile, with an error that has the comment's text and with
 * no other. refused.sh checks that. The file's suffix keeps clang-tidy from it.
 */
#include <devmem.hpp>

#include <array>
#include <string>

struct shape {
    virtual int area();
};
struct closed {
    ~closed();
};
struct counted {
    counted();
    counted(const counted &);
};
struct vouched {
    vouched();
    vouched(const vouched &);
};
template <> struct devmem::is_byte_copyable<vouched> : std::true_type {
};
struct alignas(128) wide {
};
struct alignas(512) huge {
};

/* clang-format off */
void mistakes(std::vector<std::string> &strings, shape *shapes, std::vector<bool> &bits,
              std::vector<huge> &blocks, std::vector<float> &floats, const std::vector<int> &fixed,
              devmem::array<int> &tracked, devmem::device_array<int> &on_device,
              devmem::queue &queue, std::vector<vouched> &allowed, std::vector<wide> &lines)
{
    devmem::mapped a(strings, DEVMEM_TO);                // cannot be copied as bytes
    devmem::mapped b(shapes, 1, DEVMEM_TO);              // cannot be copied as bytes
    devmem::array<closed> c;                             // cannot be copied as bytes
    devmem::device_array<counted> d;                     // cannot be copied as bytes
    devmem::array<const int> e;                          // cannot be const, volatile or a C array
    devmem::array<wide> f;                               // aligned to 64 bytes
    devmem::mapped g(blocks, DEVMEM_TO);                 // aligned to 256 bytes
    devmem::mapped h(bits, DEVMEM_TO);                   // not a contiguous range
    devmem::mapped i(tracked, DEVMEM_TO);                // not a contiguous range
    devmem::mapped j(on_device, DEVMEM_TO);              // not in host memory
    devmem::mapped k(std::vector<double>(1), DEVMEM_TO); // is a temporary
    queue.upload(on_device, std::array<int, 1>());       // is a temporary
    on_device.download(std::vector<int>(1));             // is a temporary
    on_device.upload(floats);                            // different element types
    on_device.download(fixed);                           // destination of a copy cannot be const
    queue.call([] {});                                   // takes the devmem_status

    devmem::mapped x(allowed, DEVMEM_TO), y(lines, DEVMEM_TO);
}
