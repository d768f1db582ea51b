/*
 * Modules from outside. Registration comes before a process's first device, so most run in
 * children. *
 */
#include "child.h"
#include "fixture.h"
#include "standin/standin_hsa.h"

#include <devmem/copy.h>
#include <devmem/module.h>
#include <devmem/queue.h>

#include <dlfcn.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    SIZE = 5000
};

/* ---- A module that serves one device, copies at once, and counts what it is asked ---- */

struct record {
    int id;
    bool corrupts, is_lost, fails_silently;
    int failures_to_recognise;
    atomic_int stream_copies, refusals, native_copies;
    uintptr_t pinned_start, pinned_end;
    unsigned cells[3];
};

static devmem_status recognise(devmem_module_device *device, void *probe)
{
    struct record *record = device->context;
    memset(device->name, 'x', sizeof device->name); /* with no end, and even if it declines */
    if (device->id != record->id || !probe) {
        return DEVMEM_ERR_UNSUPPORTED;
    }
    return record->failures_to_recognise-- > 0 ? devmem_set_error(DEVMEM_ERR_DEVICE, "it is asleep")
                                               : DEVMEM_OK;
}

static bool pin(const devmem_module_device *device, void *host, size_t bytes, bool read_only)
{
    (void)read_only;
    struct record *record = device->context;
    record->pinned_start = (uintptr_t)host;
    record->pinned_end = (uintptr_t)host + bytes;
    return true;
}

static void unpin(const devmem_module_device *device, void *host)
{
    (void)host;
    ((struct record *)device->context)->pinned_end = 0;
}

static devmem_status create(const devmem_module_device *device, void **out)
{
    *out = device->context;
    return DEVMEM_OK;
}

static void destroy(const devmem_module_device *device, void *object)
{
    (void)device, (void)object;
}

static devmem_status wait_for(const devmem_module_device *device, void *object)
{
    (void)device, (void)object;
    return DEVMEM_OK;
}

static devmem_status record_event(const devmem_module_device *device, void **event, void *stream,
                                  bool may_spin)
{
    (void)stream, (void)may_spin;
    return create(device, event);
}

static int number_of(const struct record *record, devmem_module_address address)
{
    child_require(!address.device || address.device->context == record);
    return address.device ? address.device->id : omp_get_initial_device();
}

static devmem_status stream_copy(const devmem_module_device *device, void *stream,
                                 devmem_module_address to, devmem_module_address from, size_t bytes)
{
    struct record *record = stream;
    const uintptr_t host = (uintptr_t)(to.device ? from.pointer : to.pointer);
    if (!(to.device && from.device) &&
        (host < record->pinned_start || host >= record->pinned_end)) {
        record->refusals++;
        return DEVMEM_ERR_UNSUPPORTED;
    }
    child_require(device->context == record);
    record->stream_copies++;
    child_require(!omp_target_memcpy(to.pointer, from.pointer, bytes - record->corrupts, 0, 0,
                                     number_of(record, to), number_of(record, from)));
    return record->fails_silently ? DEVMEM_ERR_DEVICE : DEVMEM_OK;
}

static devmem_status copy_between_devices(devmem_module_address to, devmem_module_address from,
                                          size_t bytes)
{
    ((struct record *)to.device->context)->native_copies++;
    return stream_copy(to.device, to.device->context, to, from, bytes);
}

static devmem_status check_health(const devmem_module_device *device)
{
    return ((struct record *)device->context)->is_lost
               ? devmem_set_error(DEVMEM_ERR_DEVICE, "it has melted")
               : DEVMEM_OK;
}

static devmem_module module_for(const char *name, struct record *record)
{
    return (devmem_module){
        .struct_size = sizeof(devmem_module),
        .name = name,
        .context = record,
        .recognise = recognise,
        .check_health = check_health,
        .pin = pin,
        .unpin = unpin,
        .stream_create = create,
        .stream_destroy = destroy,
        .stream_copy = stream_copy,
        .stream_wait = wait_for,
        .event_record = record_event,
        .event_wait = wait_for,
        .event_destroy = destroy,
        .copy_between_devices = copy_between_devices,
    };
}

static void add(const char *name, struct record *record)
{
    const devmem_module module = module_for(name, record);
    child_require(devmem_module_register(&module) == DEVMEM_OK);
}

static bool is_fast(int device)
{
    devmem_device_properties properties = {.struct_size = sizeof properties};
    child_require(devmem_device_get_properties(device, &properties) == DEVMEM_OK);
    return properties.has_fast_path;
}

static bool fails_with(devmem_status status, const char *text)
{
    return status == DEVMEM_ERR_DEVICE && strstr(devmem_last_error(), text);
}

static void need_emulator(void)
{
    if (!getenv("DEVMEM_EMULATE")) {
        skip();
    }
}

/* ---- Registration ---- */

#define assert_table_refused(change, status, text)                                                 \
    do {                                                                                           \
        devmem_module changed = module_for("MINE", &record);                                       \
        changed.change;                                                                            \
        assert_refused(devmem_module_register(&changed), status, text);                            \
    } while (0)

static void bad_tables_and_late_ones_are_refused(void **state)
{
    (void)state;
    static struct record record = {.id = -1};
    assert_refused(devmem_module_register(NULL), ARGUMENT, "`module` is NULL");
    assert_table_refused(struct_size = 0, ARGUMENT, "struct_size is 0");
    assert_table_refused(struct_size = SIZE_MAX / 2 + 1, ARGUMENT, "struct_size");
    assert_table_refused(struct_size = sizeof(devmem_module) - 1, ARGUMENT, "struct_size");
    assert_table_refused(name = NULL, ARGUMENT, "`module->name` is NULL");
    assert_table_refused(name = "", ARGUMENT, "letters, digits");
    assert_table_refused(name = "MY GPU", ARGUMENT, "letters, digits");
    assert_table_refused(name = "A2345678901234567890123456789012", ARGUMENT, "1 to 31");
    assert_table_refused(name = "amd_gpu", MODULE, "a module AMD_GPU already");
    assert_table_refused(flags = 6, ARGUMENT, "unknown flags 0x6");
    assert_table_refused(recognise = NULL, ARGUMENT, "needs `recognise`");
    assert_table_refused(unpin = NULL, ARGUMENT, "has `pin`, so it needs `unpin`");
    assert_table_refused(event_wait = NULL, ARGUMENT, "needs `event_wait`");
    assert_table_refused(stream_create = NULL, ARGUMENT, "needs `stream_create`");
    assert_table_refused(managed_free = destroy, ARGUMENT, "needs `managed_allocate`");

    /* Each of these functions needs another beside it. None is ever called. */
    static const size_t dependent[] = {
        offsetof(devmem_module, pin),
        offsetof(devmem_module, unpin),
        offsetof(devmem_module, managed_allocate),
        offsetof(devmem_module, managed_free),
        offsetof(devmem_module, stream_create),
        offsetof(devmem_module, stream_destroy),
        offsetof(devmem_module, stream_copy),
        offsetof(devmem_module, stream_wait),
        offsetof(devmem_module, event_record),
        offsetof(devmem_module, event_wait),
        offsetof(devmem_module, event_destroy),
        offsetof(devmem_module, copy_between_devices),
        offsetof(devmem_module, stream_prefetch),
        offsetof(devmem_module, runtime_wait),
        offsetof(devmem_module, runtime_is_idle),
        offsetof(devmem_module, stream_follow_runtime),
        offsetof(devmem_module, begin_calls),
        offsetof(devmem_module, end_calls),
    };
    for (size_t index = 0; index < COUNT_OF(dependent); index++) {
        const devmem_module whole = module_for("MINE", &record);
        devmem_module lone = {
            .struct_size = sizeof lone, .name = "LONE", .recognise = whole.recognise};
        memcpy((char *)&lone + dependent[index], &whole.recognise, sizeof whole.recognise);
        assert_refused(devmem_module_register(&lone), ARGUMENT, "so it needs");
    }

    struct {
        devmem_module known;
        size_t later;
    } longer = {module_for("LONGER", &record), 1};
    longer.known.struct_size = sizeof longer;
    assert_refused(devmem_module_register(&longer.known), UNSUPPORTED, "upgrade");
    longer.later = 0;
    assert_ok(devmem_module_register(&longer.known));
    assert_table_refused(name = "Longer", MODULE, "a module LONGER already");

    /* Counting the devices detects none. What lies beyond a table's size is not read. */
    assert_int_equal(devmem_device_count(), 2);
    char name[] = "SHORTER";
    devmem_module shorter = module_for(name, &record);
    shorter.struct_size = offsetof(devmem_module, run_directive);
    shorter.unpin = NULL;
    shorter.flags = DEVMEM_MODULE_OWN_KIND_ONLY;
    assert_ok(devmem_module_register(&shorter));
    name[0] = '?';

    assert_string_equal(devmem_device_module(1), getenv("DEVMEM_TEST_MODULE"));
    assert_null(strstr(devmem_device_name(1), "xxx"));
    assert_table_refused(flags = 0, BUSY, "device 1 has been detected");
    assert_refused(devmem_device_bind(1, "MINE"), MODULE, "they are LONGER, NVIDIA_GPU");
    assert_refused(devmem_device_bind(1, "shorter"), MODULE, "SHORTER serves only its own kind");
    assert_ok(devmem_device_bind(1, "longer"));
    assert_string_equal(devmem_device_module(1), "LONGER");
}

/* ---- Directives ---- */

static void note_directive(void *context, int device, devmem_module_action action,
                           devmem_direction direction, void *host, size_t bytes)
{
    char *start = host;
    (void)start, (void)device;
    child_require(bytes == SIZE);
    ((struct record *)context)->cells[action] |= 1U << direction;
    if (action == DEVMEM_MODULE_ENTER) {
#pragma omp target enter data map(alloc : start[:bytes]) device(device)
    }
    if (action == DEVMEM_MODULE_EXIT) {
#pragma omp target exit data map(release : start[:bytes]) device(device)
    }
}

static void run_the_matrix(void)
{
    static struct record record = {.id = -1};
    const devmem_module module = {.struct_size = sizeof module,
                                  .name = "MINE",
                                  .context = &record,
                                  .recognise = recognise,
                                  .run_directive = note_directive};
    const devmem_direction enters[] = {DEVMEM_TO, DEVMEM_TOFROM, DEVMEM_ALLOC, DEVMEM_ALLOC};
    const devmem_direction exits[] = {DEVMEM_FROM, DEVMEM_TOFROM, DEVMEM_RELEASE, DEVMEM_DELETE};
    devmem_buffer *buffer = NULL;
    child_require(!devmem_module_register(&module) && !devmem_device_bind(0, "mine"));
    child_require(!devmem_buffer_create(SIZE, 1, 0, &buffer));
    for (size_t index = 0; index < COUNT_OF(enters); index++) {
        child_require(!devmem_enter(buffer, 0, enters[index]));
        child_require(!devmem_update(buffer, 0, index % 2 ? DEVMEM_FROM : DEVMEM_TO));
        child_require(!devmem_exit(buffer, 0, exits[index]));
    }
    child_require(!devmem_buffer_destroy(buffer));
    fprintf(stderr, "%#x %#x %#x", record.cells[0], record.cells[1], record.cells[2]);
}

static void a_bound_module_runs_all_nine_directives(void **state)
{
    (void)state;
    need_emulator();
    assert_string_equal(run_child(run_the_matrix, "DEVMEM_POOL=off"), "0x1a 0x6 0x6c");
}

/* ---- Two modules in one process ---- */

static void copy_between_modules(void)
{
    static struct record records[] = {{.id = 0}, {.id = 1}};
    add("FIRST", &records[0]);
    add("SECOND", &records[1]);
    child_require(is_fast(0) && is_fast(1) && strlen(devmem_device_name(0)) == 127);
    child_require(strcmp(devmem_device_module(1), "SECOND") == 0);
    records[1].refusals = records[0].stream_copies = records[1].stream_copies = 0;

    const size_t size = SIZE;
    devmem_buffer *host = NULL;
    devmem_buffer *on[2];
    devmem_queue *queue = NULL;
    child_require(!devmem_buffer_create(2, size, DEVMEM_PINNED, &host));
    child_require(!devmem_buffer_create_on(0, 2, size, 0, &on[0]));
    child_require(!devmem_buffer_create_on(1, 2, size, 0, &on[1]));
    unsigned char *bytes = devmem_buffer_data(host);
    fill_pattern(bytes, size, 1);
    records[0].native_copies = records[1].native_copies = 0;

    /* The first module has pinned the bytes, so the second declines them. */
    child_require(!devmem_queue_create(1, &queue));
    child_require(!devmem_queue_copy(queue, on[1], 1, 0, host, DEVMEM_PLACE_HOST, 0, size));
    child_require(!devmem_queue_copy(queue, on[0], 0, 0, on[1], 1, 0, size));
    child_require(!devmem_queue_destroy(queue));
    child_require(records[1].refusals > 0);
    child_require(!devmem_copy(on[1], 1, size, on[0], 0, 0, size));
    child_require(records[0].native_copies + records[1].native_copies == 0);
    child_require(!devmem_copy(on[1], 1, 0, on[1], 1, size, size) && records[1].native_copies == 1);
    child_require(!devmem_read(on[1], 1, 0, size, bytes + size));
    child_require(memcmp(bytes, bytes + size, size) == 0);
    child_require(!devmem_buffer_destroy(host) && !devmem_buffer_destroy(on[0]) &&
                  !devmem_buffer_destroy(on[1]));
}

static void no_module_is_given_anothers_device_or_has_to_take_its_memory(void **state)
{
    (void)state;
    need_emulator();
    assert_string_equal(run_child(copy_between_modules, NULL), "");
}

/* ---- Failures ---- */

static void meet_failures(void)
{
    static struct record record = {.failures_to_recognise = 1};
    devmem_buffer *buffer = NULL;
    add("MINE", &record);
    child_require(fails_with(devmem_buffer_create_on(0, 2, SIZE, 0, &buffer),
                             "module MINE failed on device 0: it is asleep"));
    child_require(!devmem_buffer_create_on(0, 2, SIZE, 0, &buffer));

    record.fails_silently = true;
    devmem_clear_error();
    child_require(
        fails_with(devmem_copy(buffer, 0, 0, buffer, 0, SIZE, SIZE), "it gave no reason"));
    child_require(strncmp(devmem_last_error(), "devmem_copy: ", 13) == 0);

    record.is_lost = true;
    child_require(!devmem_buffer_destroy(buffer) && !devmem_pool_trim(0, 0));
    child_require(fails_with(devmem_buffer_create_on(0, 2, SIZE, 0, &buffer),
                             "it has melted. Device 0 is lost"));
    _Exit(EXIT_SUCCESS); /* nothing is freed on a lost device, which a leak checker would report */
}

static void a_modules_failures_name_the_call_and_the_module(void **state)
{
    (void)state;
    need_emulator();
    run_child(meet_failures, NULL);
}

/* The device must work all the same, with nothing pinned. */
static void require_portable_path(void)
{
    devmem_buffer *buffer = NULL;
    devmem_queue *queue = NULL;
    unsigned char bytes[SIZE];
    child_require(!is_fast(0) && devmem_last_status() == DEVMEM_OK);
    child_require(!devmem_buffer_create(SIZE, 1, DEVMEM_PINNED, &buffer));
    child_require(!devmem_buffer_is_pinned(buffer));
    fill_pattern(devmem_buffer_data(buffer), SIZE, 1);
    child_require(!devmem_queue_create(0, &queue) && !devmem_queue_enter(queue, buffer, DEVMEM_TO));
    child_require(!devmem_queue_destroy(queue) && !devmem_read(buffer, 0, 0, SIZE, bytes));
    child_require(memcmp(bytes, devmem_buffer_data(buffer), SIZE) == 0);
    child_require(!devmem_buffer_destroy(buffer));
}

static void fail_the_trial(void)
{
    static struct record record = {.corrupts = true};
    add("MINE", &record);
    require_portable_path();
    child_require(record.stream_copies == 2 && record.pinned_end == 0);
}

static void streams_that_fail_their_trial_are_not_used(void **state)
{
    (void)state;
    need_emulator();
    assert_contains(run_child(fail_the_trial, NULL), "a trial copy came back wrong");
}

static void fail_the_amd_trial(void)
{
    void *address = dlsym(dlopen("libhsa-runtime64.so.1", RTLD_LAZY), "standin_hsa_inject");
    void (*inject)(enum standin_hsa_fault, int, int) = NULL;
    const char *fault = getenv("FAULT");
    child_require(address && fault);
    memcpy(&inject, &address, sizeof address);
    inject((enum standin_hsa_fault)strtol(fault, NULL, 10), 0, 1);
    require_portable_path();
}

static void any_fault_in_amds_trial_leaves_the_portable_path(void **state)
{
    (void)state;
    if (!is_module("AMD_GPU")) {
        skip();
    }
    static const char *const reasons[STANDIN_HSA_FAULTS] = {
        [STANDIN_HSA_REFUSE_LOCK] = "could not be pinned",
        [STANDIN_HSA_REFUSE_SIGNAL] = "failed to create a signal",
        [STANDIN_HSA_REFUSE_COPY] = "out of resources",
        [STANDIN_HSA_FAIL_COPY] = "failed to copy 128 bytes to device 0",
        [STANDIN_HSA_CORRUPT_COPY] = "came back wrong",
    };
    for (int fault = 0; fault < STANDIN_HSA_FAULTS; fault++) {
        char setting[32];
        snprintf(setting, sizeof setting, "FAULT=%d", fault);
        const char *text = run_child(fail_the_amd_trial, setting);
        assert_contains(text, "warning: device 0 uses the portable path");
        assert_contains(text, reasons[fault]);
        assert_null(strstr(text, "stand-in HSA runtime:"));
    }
}

int main(int argc, char **argv)
{
    const struct child_role roles[] = {CHILD_ROLE(run_the_matrix), CHILD_ROLE(copy_between_modules),
                                       CHILD_ROLE(meet_failures), CHILD_ROLE(fail_the_trial),
                                       CHILD_ROLE(fail_the_amd_trial)};
    child_dispatch(argc, argv, roles, COUNT_OF(roles));
    const struct CMUnitTest modules[] = {
        cmocka_unit_test(bad_tables_and_late_ones_are_refused), /* first, before any device */
        cmocka_unit_test(a_bound_module_runs_all_nine_directives),
        cmocka_unit_test(no_module_is_given_anothers_device_or_has_to_take_its_memory),
        cmocka_unit_test(a_modules_failures_name_the_call_and_the_module),
        cmocka_unit_test(streams_that_fail_their_trial_are_not_used),
        cmocka_unit_test(any_fault_in_amds_trial_leaves_the_portable_path),
    };
    return cmocka_run_group_tests(modules, NULL, NULL) != 0;
}
