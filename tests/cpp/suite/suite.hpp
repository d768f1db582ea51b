/*
 * What the C++ cases share. They do not use cmocka, whose failures jump past destructors, and so
 * they also build from an installed copy with one command.
 */
#ifndef TESTS_CPP_SUITE_HPP
#define TESTS_CPP_SUITE_HPP

#include <devmem.hpp>

#include <cstring>
#include <vector>

struct test_case {
    test_case(const char *case_name, void (*function)()) noexcept;
    const char *name;
    void (*run)();
    const test_case *next;
};

/* Defines a case. It fails if it leaves memory in use, or if a destructor fails unexpectedly. */
#define CASE(name)                                                                                 \
    static void name();                                                                            \
    static const test_case name##_case(#name, name);                                               \
    static void name()

/* It throws, and so ends the case, unless the condition holds. */
void expect(bool holds, const char *text, const char *file, int line);

#define EXPECT(...) expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

/* The statement throws a devmem::error with DEVMEM_ERR_<name>, whose message holds `part`. */
#define EXPECT_ERROR(name, part, ...)                                                              \
    try {                                                                                          \
        static_cast<void>(__VA_ARGS__);                                                            \
        expect(false, #__VA_ARGS__ " throws", __FILE__, __LINE__);                                 \
    } catch (const devmem::error &thrown) {                                                        \
        expect(thrown.status() == DEVMEM_ERR_##name && std::strstr(thrown.what(), part),           \
               thrown.what(), __FILE__, __LINE__);                                                 \
    }

/* Ends the case as skipped unless the device has what it needs. */
void need(bool is_met, const char *what);

/* The failure that a destructor has reported since the last call, or DEVMEM_OK. */
devmem_status take_destructor_failure();

/* The bytes that have gone to and from device 0 since the case began. */
std::size_t uploaded();
std::size_t downloaded();

/* A kernel that adds to elements at a device's address. */
void add_at(double *address, std::size_t count, double amount, int device = 0);

/* A kernel that adds to mapped elements, by their host address. */
void add_mapped(double *data, std::size_t count, double amount, int device = 0);

void *standin_function(const char *name);

/* A function of standin_cuda.h. The case is skipped on any device but the stand-in's. */
template <class Function> Function *standin(const char *name)
{
    return reinterpret_cast<Function *>(standin_function(name));
}

using doubles = std::vector<double>;

/* Its default value is not zero bytes. */
struct particle {
    float mass = 1;
    int cell = -1;
};

#endif
