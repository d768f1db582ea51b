/* Wrapped and imported buffers, whose callbacks free the memory and then call devmem. */
#include "../../../api/dlpack/tensors.h"
#include "contention.h"
#include "random.h"

#include <omp.h>
#include <pthread.h>
#include <unistd.h>

enum {
    CONSTANT_SEED = 5,
    READ_BYTES = 64
};

/*
 * What a callback is given. It frees this, so a second call shows under a sanitizer or in counts.
 */
struct loan {
    DLManagedTensorVersioned tensor;
    int64_t size;
    uint64_t seed;
    unsigned char bytes[];
};

static atomic_long unfinished;

/* A callback has no lane, so it reads this tracked buffer, which nothing writes. */
static devmem_buffer *constant;
static unsigned char constant_bytes[BUFFER_MAX];

static void read_constant(void)
{
    unsigned char bytes[READ_BYTES];
    const size_t offset = below(BUFFER_MAX - READ_BYTES);
    if (judge(CALL(devmem_read(constant, any_place(), offset, READ_BYTES, bytes)), MAPS)) {
        expect(memcmp(bytes, constant_bytes + offset, READ_BYTES) == 0);
    }
}

static void prefetch_constant(void)
{
    const struct queue_choice queue = draw_queue();
    const devmem_status status =
        CALL(devmem_queue_prefetch(queue.handle, constant, any_place(), 0, BUFFER_MAX));
    judge(status, MAPS | if_queue_replaced(queue));
}

static void find_constant(void)
{
    devmem_buffer *found = NULL;
    if (judge(CALL(devmem_buffer_find(constant_bytes + 1, HOST, &found, NULL)), FALLIBLE)) {
        expect(found == constant);
    }
}

static const struct operation callback_operations[] = {
    {read_constant, 100},      {prefetch_constant, 50},
    {find_constant, 10},       {wait_for_queue, 150},
    {wait_for_event, 50},      {make_queue_wait, 20},
    {replace_event, 20},       {replace_queue, 20},
    {fork_and_check_child, 1}, {0}};

static void take_back(struct loan *loan)
{
    for (int device = 0; device < device_count && own_memory; device++) {
        expect(!omp_target_is_present(loan->bytes, device));
    }
    memset(loan->bytes, 0, (size_t)loan->size);
    free(loan);
}

static void release(void *data, void *context)
{
    if (is_forked_child) {
        return;
    }
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct loan *loan = context;
    struct actor *caller = me;
    me = take_actor(caller ? "a callback inside a call" : "a callback", loan->seed);
    reach(caller ? CALLBACK_IN_A_CALL : CALLBACK_AFTER_QUEUED_WORK);
    expect(data == loan->bytes && (!caller || caller->call));
    take_back(loan);
    for (size_t count = below(4); count > 0; count--) {
        run_one_of(callback_operations);
    }
    expect(unfinished > 0);
    return_actor(me);
    me = caller;
    unfinished--;
    pthread_setcancelstate(cancel_state, NULL);
}

static void delete_imported(DLManagedTensorVersioned *tensor)
{
    release(tensor->dl_tensor.data, tensor->manager_ctx);
}

devmem_buffer *wrap_with_callback(const unsigned char *bytes, size_t size, unsigned flags)
{
    struct loan *loan = malloc(sizeof *loan + size);
    expect(loan);
    loan->size = (int64_t)size;
    loan->seed = random_next(&me->random);
    loan->tensor = (DLManagedTensorVersioned){
        .version = {1, 0},
        .manager_ctx = loan,
        .deleter = delete_imported,
        .dl_tensor = {loan->bytes, {kDLCPU, 0}, 1, {kDLUInt, 8, 1}, &loan->size, NULL, 0}};
    memcpy(loan->bytes, bytes, size);
    devmem_buffer *buffer = NULL;
    if (one_in(3)) {
        judge(CALL(devmem_dlpack_import(&loan->tensor, flags, &buffer)), FALLIBLE);
    } else if (judge(CALL(devmem_buffer_wrap(loan->bytes, size, 1, flags, &buffer)), FALLIBLE) &&
               !judge(CALL(devmem_buffer_set_release(buffer, release, loan)), FALLIBLE)) {
        MUST(devmem_buffer_destroy(buffer));
        buffer = NULL;
    }
    if (buffer) {
        unfinished++;
    } else {
        free(loan);
    }
    return buffer; // NOLINT(clang-analyzer-unix.Malloc): the callback frees the loan
}

void prepare_callbacks(void)
{
    fill_pattern(constant_bytes, BUFFER_MAX, CONSTANT_SEED);
    MUST(devmem_buffer_wrap_const(constant_bytes, BUFFER_MAX, 1, DEVMEM_TRACKED, &constant));
}

/* It makes no call while it waits, as callbacks must run without one. */
void wait_for_callbacks(void)
{
    me->call = "a wait for the round's last callbacks";
    while (unfinished > 0) {
        usleep(100);
    }
    me->call = NULL;
    MUST(devmem_buffer_destroy(constant));
}
