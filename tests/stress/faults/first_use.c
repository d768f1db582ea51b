/* What happens once in a process: detection, pools, settings, the log and a trace. */
#include "scenarios.h"

#include <devmem/module.h>
#include <devmem/trace.h>

#include <stdio.h>
#include <unistd.h>

/* A fault during detection must not leave a wrong idea of the device behind. */
static void require_true_description(void)
{
    devmem_device_properties first = {.struct_size = sizeof first};
    devmem_device_properties second = first;
    const char *name = getenv("DEVMEM_TEST_NAME");
    devmem_pool_stats pools[DEVICES] = {{.struct_size = sizeof *pools},
                                        {.struct_size = sizeof *pools}};
    child_require(!devmem_device_get_properties(0, &first) && !devmem_pool_get_stats(0, pools));
    child_require(!devmem_device_get_properties(1, &second) &&
                  !devmem_pool_get_stats(1, pools + 1));
    child_require(name && strcmp(first.name, name) == 0);
    child_require(first.has_own_memory && first.compute_major == second.compute_major);
    child_require(first.has_managed_memory == (first.has_fast_path || !is_on_cuda()));
    child_require(strlen(first.pci_id) == strlen(second.pci_id));
    child_require(pools[0].headroom == pools[1].headroom);
}

void first_enter(void)
{
    devmem_buffer *buffer = NULL;
    MAKE(buffer, devmem_buffer_create(SIZE, 1, 0, &buffer));
    fill_pattern(devmem_buffer_data(buffer), SIZE, 1);
    TRY(devmem_enter(buffer, 0, DEVMEM_TO));
    require_true_description();
    watch(&buffer);
    scribble(buffer, HOST, 2);
    WRITE(buffer, HOST, devmem_exit(buffer, 0, DEVMEM_FROM));
    child_require(*(unsigned char *)devmem_buffer_data(buffer) == pattern_at(1, 0));
    DESTROY(buffer);
}

void first_pinned_buffer(void)
{
    devmem_buffer *buffer = NULL;
    make_patterned(&buffer, SIZE, DEVMEM_PINNED, 1);
    require_true_description();
    DESTROY(buffer);
}

void first_queries(void)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    void *context = NULL;
    ASK(devmem_device_count() == DEVICES);
    ATTEMPT(NULL, HOST, devmem_device_get_properties(0, &properties))
    {
        child_require(properties.name[0] == '\0');
    }
    ASK(devmem_device_module(0));
    ASK(devmem_device_name(0));
    ASK(devmem_device_has_own_memory(0));
    EXPECT(is_on_cuda() ? DEVMEM_OK : DEVMEM_ERR_UNSUPPORTED,
           devmem_device_cuda_context(0, &context));
    require_true_description();
    TRY(devmem_device_bind(0, "generic"));
    TRY(devmem_device_bind(0, getenv("DEVMEM_TEST_MODULE")));
}

static devmem_status recognise_nothing(devmem_module_device *device, void *probe)
{
    (void)device, (void)probe;
    return DEVMEM_ERR_UNSUPPORTED;
}

void settings(void)
{
    size_t bytes = 0;
    const devmem_module module = {
        .struct_size = sizeof module, .name = "OUTSIDE", .recognise = recognise_nothing};
    TRY(devmem_module_register(&module));
    EXPECT(DEVMEM_ERR_ARGUMENT, devmem_parse_size("many", &bytes));
    TRY(devmem_parse_size("256M", &bytes));
    EXPECT(DEVMEM_ERR_PEER, devmem_set_error(DEVMEM_ERR_PEER, "a library's own words"));
    DO(devmem_clear_error());
    ASK(devmem_last_status() == DEVMEM_OK && !*devmem_last_error());
    ASK(*devmem_version() && *devmem_status_name(DEVMEM_OK));
    TRY(devmem_fast_path_set_enabled(true));
    TRY(devmem_plugin_set_enabled(!getenv("DEVMEM_PLUGIN")));
    TRY(devmem_emulate_set_memory(bytes));
    TRY(devmem_emulate_set_poison(true));
    TRY(devmem_emulate_set_check(false));
    TRY(devmem_emulate_set_link(0, 0));
    EXPECT(is_on_cuda() ? DEVMEM_ERR_ARGUMENT : DEVMEM_OK,
           devmem_emulate(is_on_cuda() ? 0 : DEVICES));

    devmem_pool_stats pool = {.struct_size = sizeof pool};
    devmem_pinned_stats pinned = {.struct_size = sizeof pinned};
    child_require(devmem_device_module(0));
    TRY(devmem_pool_set_limit(0, 64 * MIB));
    TRY(devmem_pool_set_idle_limit(0, MIB));
    TRY(devmem_pool_set_headroom(0, 2 * MIB));
    TRY(devmem_pool_set_enabled(0, true));
    TRY(devmem_pool_available(0, &bytes));
    TRY(devmem_pool_get_stats(0, &pool));
    child_require(bytes == 64 * MIB && pool.idle_limit == MIB && pool.headroom == 2 * MIB);
    TRY(devmem_pinned_set_limit(4 * MIB));
    TRY(devmem_pinned_get_stats(&pinned));
    child_require(pinned.limit == 4 * MIB);
}

static void count_line(devmem_log_level level, const char *message, void *lines)
{
    child_require(level > DEVMEM_LOG_OFF && *message);
    ++*(atomic_uint *)lines;
}

void log_and_trace(void)
{
    static atomic_uint lines;
    FILE *file = tmpfile();
    child_require(file);
    char text[8 * KIB];
    snprintf(text, sizeof text, "/proc/self/fd/%d", fileno(file));
    TRY(devmem_log_set_level(DEVMEM_LOG_DEBUG));
    DO(devmem_log_set_callback(count_line, &lines));
    TRY(devmem_trace_start(text));

    devmem_buffer *buffer = NULL;
    devmem_queue *queue = NULL;
    make_patterned(&buffer, SIZE, 0, 1);
    TRY(devmem_buffer_set_name(buffer, "traced"));
    TRY(devmem_enter(buffer, 0, DEVMEM_TO));
    DO(devmem_log_set_thread_callback(count_line, &lines));
    EXPECT(DEVMEM_ERR_ALREADY_MAPPED, devmem_enter(buffer, 0, DEVMEM_TO));
    MAKE(queue, devmem_queue_create(0, &queue));
    scribble(buffer, 0, 2);
    WRITE(buffer, HOST, then_wait(queue, devmem_queue_update(queue, buffer, DEVMEM_FROM)));
    TRY(devmem_queue_destroy(queue));
    DESTROY(buffer);
    TRY(devmem_pool_trim(0, 0));
    ASK(devmem_trace_is_active());
    DO(devmem_trace_stop());
    devmem_log_set_level(DEVMEM_LOG_WARNING);

    const ssize_t length = pread(fileno(file), text, sizeof text - 1, 0);
    child_require(length > 0);
    text[length] = '\0';
    child_require(strstr(text, "traced"));
    fclose(file);
}
