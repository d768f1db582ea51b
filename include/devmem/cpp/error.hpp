/**
 * @file devmem/cpp/error.hpp
 * Defines the exception that devmem throws, and the handler for failures in destructors.
 */
#ifndef DEVMEM_CPP_ERROR_HPP
#define DEVMEM_CPP_ERROR_HPP

#include <devmem.h>

#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <stdexcept>

/** devmem's C++ layer. Its rules are at the top of devmem.hpp. */
namespace devmem
{

/** The exception for a failed call. Its `what()` names the call, the numbers and the remedy. */
class DEVMEM_API error : public std::runtime_error
{
  public:
    /** Creates the exception, with a copy of the message. */
    error(devmem_status status, const char *message) : std::runtime_error(message), status_(status)
    {
    }

    /** Returns the kind of failure, such as DEVMEM_ERR_DEVICE_MEMORY. */
    [[nodiscard]] devmem_status status() const noexcept
    {
        return status_;
    }

  private:
    devmem_status status_;
};

/**
 * A callback that receives a failure that could not be thrown. It must not throw. `message` is
 * valid until the callback returns.
 */
using destructor_handler = void (*)(devmem_status status, const char *message);

namespace detail
{

/* It is visible so that a program and its shared libraries have one handler between them. */
DEVMEM_API inline std::atomic<destructor_handler> current_handler{nullptr};

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_last_error(devmem_status status)
{
    throw error(status, devmem_last_error());
}

/* Throws a failure that this layer has found. It becomes the last error, as the library's do. */
// NOLINTNEXTLINE(cert-dcl50-cpp): the compiler checks the format, which it cannot for a template.
[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] inline void fail(devmem_status status,
                                                                    const char *format, ...)
{
    char message[256];
    std::va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    throw_last_error(devmem_set_error(status, message));
}

[[gnu::cold, gnu::noinline]] inline void report_last_error(devmem_status status) noexcept
{
    /* The handler may make a call that fails, which would overwrite the last error. */
    char message[1024];
    std::snprintf(message, sizeof message, "%s", devmem_last_error());
    if (const destructor_handler handler = current_handler.load()) {
        handler(status, message);
    } else {
        std::fprintf(stderr, "devmem: error: in a destructor: %s\n", message);
    }
}

/* This takes the place of check() where nothing may be thrown. */
inline void report(devmem_status status) noexcept
{
    if (status != DEVMEM_OK) {
        report_last_error(status);
    }
}

template <class Handle, devmem_status (*End)(Handle *)> struct ender {
    void operator()(Handle *handle) const noexcept
    {
        report(End(handle));
    }
};

/* A C handle, and the call that ends it. */
template <class Handle, devmem_status (*End)(Handle *)>
using owned = std::unique_ptr<Handle, ender<Handle, End>>;

using owned_buffer = owned<devmem_buffer, devmem_buffer_destroy>;

} // namespace detail

/** Throws devmem::error if a C call has failed, as in `devmem::check(devmem_pool_trim(0, 0))`. */
inline void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        detail::throw_last_error(status);
    }
}

/**
 * Sets the function that is called when a destructor or a move assignment fails, and returns the
 * previous one. The handler applies to every thread. With the default, `nullptr`, the message is
 * printed on standard error.
 */
inline destructor_handler set_destructor_handler(destructor_handler handler) noexcept
{
    return detail::current_handler.exchange(handler);
}

} // namespace devmem

#endif
