/* The GPU plugin's allocations and copies, with no kernel. */
#include "memory_tests.h"

#include "standin/standin_hsa.h"

#include <dlfcn.h>
#include <stdio.h>

uint64_t driver_allocations(void)
{
    if (is_on_standin_cuda()) {
        return standin_driver()->calls("cuMemAlloc_v2");
    }
    void *symbol = dlsym(dlopen("libhsa-runtime64.so.1", RTLD_NOW), "standin_hsa_get_counters");
    __typeof__(&standin_hsa_get_counters) get_counters = NULL;
    memcpy(&get_counters, &symbol, sizeof symbol);
    struct standin_hsa_counters counters;
    get_counters(&counters);
    return counters.allocations;
}

int main(int argc, char **argv)
{
    const struct part parts[] = {pooling_part, errors_part, staging_part, contexts_part};
    struct child_role roles[64];
    struct CMUnitTest tests[64];
    size_t role_count = 0;
    size_t test_count = 0;
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        const struct part *part = &parts[index];
        child_require(role_count + part->role_count <= COUNT_OF(roles) &&
                      test_count + part->test_count <= COUNT_OF(tests));
        memcpy(roles + role_count, part->roles, part->role_count * sizeof *roles);
        memcpy(tests + test_count, part->tests, part->test_count * sizeof *tests);
        role_count += part->role_count;
        test_count += part->test_count;
    }
    child_dispatch(argc, argv, roles, role_count);
    fixture_start();
    return _cmocka_run_group_tests("plugin_memory", tests, test_count, NULL, NULL);
}
