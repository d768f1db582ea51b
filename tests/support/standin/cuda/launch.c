/*
 * Kernels. Each is work on a stream, and runs as its host version on a new thread. To libgomp that
 * is a new initial thread, which shares no team and no setting with the one that launched it. *
 */
#include "handles.h"
#include "host.h"
#include "identity.h"
#include "module.h"

#include <string.h>

enum {
    REGISTERS_PER_THREAD = 64
};

/* What libgomp passes to an OpenMP kernel. An OpenACC kernel gets only the first. */
struct parameters {
    CUdeviceptr arguments;
    CUdeviceptr stacks;
    size_t bytes_per_stack;
};

struct launch {
    const struct function *function;
    struct parameters parameters;
    unsigned teams, threads;
};

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    ENTER();
    TRY(module_check_function(function));
    REQUIRE(value != NULL);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) {
        *value = MAX_THREADS_PER_BLOCK;
    } else if (attribute == CU_FUNC_ATTRIBUTE_NUM_REGS) {
        *value = REGISTERS_PER_THREAD;
    } else {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

/* Registers are what limits a multiprocessor here. */
CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction function,
                                          size_t (*shared_bytes_of)(int), size_t shared_bytes,
                                          int block_limit)
{
    ENTER_CONTEXT(context);
    (void)shared_bytes_of, (void)shared_bytes;
    TRY(module_check_function(function));
    REQUIRE(grid != NULL && block != NULL && block_limit >= 0);
    bool limited = block_limit > 0 && block_limit < MAX_THREADS_PER_BLOCK;
    *block = limited ? block_limit : MAX_THREADS_PER_BLOCK;
    *grid = REGISTERS / REGISTERS_PER_THREAD / *block * context->gpu->multiprocessors;
    return CUDA_SUCCESS;
}

static bool can_reach(const struct gpu *gpu, CUdeviceptr address, size_t bytes)
{
    const struct allocation *allocation = allocations_find(address, bytes);
    const struct host_range *range = host_find(address, 1);
    return address == 0 || (allocation != NULL && allocation->context->gpu == gpu) ||
           (range != NULL && host_contains(range, address, bytes));
}

static void *run_host_version(void *argument)
{
    const struct launch *launch = argument;
    identity_become_kernel(launch->function->module->context->gpu->ordinal, launch->threads);
    launch->function->run((void *)launch->parameters.arguments);
    return NULL;
}

static void run_kernel(void *argument)
{
    const struct launch *launch = argument;
    const struct parameters *parameters = &launch->parameters;
    const struct module *module = launch->function->module;
    size_t stack_bytes = parameters->bytes_per_stack * launch->teams * launch->threads;
    if (!can_reach(module->context->gpu, parameters->arguments, 1) ||
        !can_reach(module->context->gpu, parameters->stacks, stack_bytes)) {
        calls_report("a kernel's arguments or stacks are not in its GPU's memory when it runs");
        calls_lasting_error = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    if (calls_lasting_error == CUDA_SUCCESS && launch->function->run != NULL) {
        variables_show_device_values(module->variables);
        driver_run_on_new_thread(run_host_version, argument, true);
        variables_restore_host_values(module->variables);
    }
}

static CUresult read_parameters(void **pointers, void **extra, struct parameters *parameters)
{
    if (pointers != NULL) {
        memcpy(&parameters->arguments, pointers[0], sizeof parameters->arguments);
        return CUDA_SUCCESS;
    }
    const void *buffer = NULL;
    const size_t *bytes = NULL;
    for (; extra != NULL && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            buffer = extra[1];
        } else {
            REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
            bytes = extra[1];
        }
    }
    REQUIRE(buffer != NULL && bytes != NULL && *bytes == sizeof *parameters);
    memcpy(parameters, buffer, sizeof *parameters);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream name, void **pointers, void **extra)
{
    ENTER_CONTEXT(context);
    driver_live.device_waits_at_launch = driver_live.device_waits;
    struct stream *stream = NULL;
    TRY(module_check_function(function));
    TRY(handles_find_stream(name, &stream));
    if (function->module->context != context || stream->context != context) {
        return calls_refuse(CUDA_ERROR_INVALID_HANDLE,
                            "the kernel or stream is of another context");
    }
    uint64_t block = (uint64_t)block_x * block_y * block_z;
    REQUIRE(grid_x > 0 && grid_y > 0 && grid_z > 0 && block > 0 && block <= MAX_THREADS_PER_BLOCK);
    REQUIRE(shared_bytes <= MAX_SHARED_BYTES && (pointers == NULL || extra == NULL));

    struct launch launch = {.function = function, .teams = grid_x, .threads = block_y};
    if (function->run != NULL) {
        TRY(read_parameters(pointers, extra, &launch.parameters));
    }
    void *kept = memcpy(driver_allocate(sizeof launch), &launch, sizeof launch);
    work_submit(stream, (struct work){.kind = WORK_CALL, .call = run_kernel, .argument = kept});
    return CUDA_SUCCESS;
}
