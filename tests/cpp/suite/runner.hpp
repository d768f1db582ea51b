/* Runs every case, or the one that is named, on devices with memory of their own. */
#include "suite.hpp"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>

namespace
{

struct failure {
    const char *file;
    int line;
    char text[512];
};

struct skipped {
    const char *need;
};

const test_case *first_case;
devmem_pool_stats at_start;
devmem_status destructor_failure;

void note_destructor_failure(devmem_status status, const char *message)
{
    std::printf("  a destructor reported: %s\n", message);
    destructor_failure = status;
}

bool is_module(const char *name)
{
    const char *module = devmem_device_module(0);
    return name && module && std::strcmp(module, name) == 0;
}

bool passes(const test_case &test)
{
    try {
        at_start = devmem::pool_stats(0);
        test.run();
        EXPECT(take_destructor_failure() == DEVMEM_OK);
        EXPECT(devmem::pool_stats(0).in_use == at_start.in_use);
        EXPECT(devmem::pool_stats(0).mappings == at_start.mappings);
        std::printf("passed %s\n", test.name);
        return true;
    } catch (const skipped &skip) {
        std::printf("skipped %s: it needs %s\n", test.name, skip.need);
        return true;
    } catch (const failure &failed) {
        std::printf("FAILED %s: %s:%d: %s\n", test.name, failed.file, failed.line, failed.text);
    } catch (const std::exception &thrown) {
        std::printf("FAILED %s: it threw: %s\n", test.name, thrown.what());
    }
    return false;
}

} // namespace

test_case::test_case(const char *case_name, void (*function)()) noexcept
    : name(case_name), run(function), next(std::exchange(first_case, this))
{
}

void expect(bool holds, const char *text, const char *file, int line)
{
    if (!holds) {
        failure failed{file, line, ""};
        std::snprintf(failed.text, sizeof failed.text, "%s", text);
        throw failure(failed);
    }
}

void need(bool is_met, const char *what)
{
    if (!is_met) {
        throw skipped{what};
    }
}

devmem_status take_destructor_failure()
{
    return std::exchange(destructor_failure, DEVMEM_OK);
}

std::size_t uploaded()
{
    return devmem::pool_stats(0).bytes_to_device - at_start.bytes_to_device;
}

std::size_t downloaded()
{
    return devmem::pool_stats(0).bytes_from_device - at_start.bytes_from_device;
}

void add_at(double *address, std::size_t count, double amount, int device)
{
#pragma omp target is_device_ptr(address) device(device)
    for (std::size_t i = 0; i < count; i++) {
        address[i] += amount;
    }
}

void add_mapped(double *data, std::size_t count, double amount, int device)
{
#pragma omp target device(device)
    for (std::size_t i = 0; i < count; i++) {
        data[i] += amount;
    }
}

void *standin_function(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *function = driver && is_module("NVIDIA_GPU") ? dlsym(driver, name) : nullptr;
    need(function, "the stand-in driver");
    return function;
}

int main(int argc, char **argv)
{
    const char *expected = std::getenv("DEVMEM_TEST_MODULE");
    if (expected && std::strcmp(expected, "GPU") == 0) {
        if (!is_module("NVIDIA_GPU") && !is_module("AMD_GPU")) {
            std::puts("skipped: device 0 is not a GPU");
            return 77;
        }
    } else if (!is_module(expected) || !devmem_device_has_own_memory(0)) {
        std::puts("device 0 must have its own memory, and DEVMEM_TEST_MODULE must name its module");
        return 1;
    }
    devmem::set_destructor_handler(note_destructor_failure);
    int runs = 0, failures = 0;
    for (const test_case *test = first_case; test; test = test->next) {
        if (argc < 2 || std::strcmp(argv[1], test->name) == 0) {
            runs++;
            failures += !passes(*test);
        }
    }
    std::printf("C++%ld: %d of %d cases failed\n", __cplusplus / 100 % 100, failures, runs);
    return failures > 0 || runs == 0;
}
