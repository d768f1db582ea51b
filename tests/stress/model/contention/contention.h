/*
 * A model of devmem under contention. Threads share buffers, queues and events, and destroy them
 * under each other, on devices that hold only a few of the buffers. Meanwhile release callbacks
 * call devmem, the process forks, threads are cancelled and the library's requests fail.
 *
 * The model in the folder above draws bad arguments too, but must allow an error wherever another
 * thread could have caused one. This one makes only valid calls, and knows what may refuse each:
 *
 * - Each worker has a lane, which is its own part of every shared buffer. So it knows those bytes
 *   exactly, and no access conflicts with another.
 * - A handle may be refused only if it has been taken out of its slot.
 * - Memory that cannot be evicted is counted, as holds, so DEVICE_MEMORY can be told from a false
 *   one.
 *
 * A run is a series of rounds, each with fresh objects and its own rules.
 */
#ifndef CONTENTION_H
#define CONTENTION_H

#include "places.h"

#include <devmem/access.h>
#include <devmem/queue.h>

#include <stdatomic.h>

enum {
    WORKERS = 8,
    BUFFER_SLOTS = 24,
    LANE_MAX = 4096,
    BUFFER_MAX = WORKERS * LANE_MAX
};

/* ---- main.c: the rounds ---- */

enum room {
    EXACT,           /* The limit is two of the largest buffers, and nothing is ever held. */
    EXACT_WITH_HOLD, /* There is one hold at a time, and it may be in other calls' way. */
    AMPLE,           /* Two buffers fit beside two holds, wherever those lie. */
    ROOMS
};

extern struct round {
    size_t number;
    enum room room;
    bool has_faults;
    size_t limit;
} this_round;

extern int device_count;
extern bool own_memory;

/* What a run must have met, or it has proved less than it claims. */
enum milestone {
    BUFFER_DESTROYED_IN_USE,
    SLICE_DESTROYED_IN_USE,
    QUEUE_DESTROYED_IN_USE,
    EVENT_DESTROYED_IN_USE,
    CALLBACK_IN_A_CALL,
    CALLBACK_AFTER_QUEUED_WORK,
    FORK,
    CANCELLATION,
    INJECTED_FAILURE,
    MILESTONES
};

void reach(enum milestone milestone);

struct operation {
    void (*run)(void);
    unsigned weight;
};

/* Runs one of a list, which ends with an empty entry. */
void run_one_of(const struct operation *list);

/* ---- calls.c: making calls, and judging their statuses ---- */

enum {
    STORY_LINES = 16
};

/* A worker, a running callback, or the main thread. */
struct actor {
    atomic_bool is_taken;
    bool is_cancellable;
    const char *role;
    uint64_t random;
    _Atomic(const char *) call; /* The one that it is in, or NULL. */
    atomic_size_t calls;
    size_t holds_ended; /* The count when its latest call began. */
    struct {
        const char *call;
        devmem_status status;
    } story[STORY_LINES];
};

extern _Thread_local struct actor *me;

struct actor *take_actor(const char *role, uint64_t seed);
void return_actor(struct actor *actor);
size_t count_calls(void);
void describe_calls(void);

size_t below(size_t bound);
bool one_in(size_t chances);
int any_device(void);
int any_place(void);

/* A worker can be cancelled only inside CALL and between its steps. */
void begin_call(const char *text);
devmem_status end_call(devmem_status status);
#define CALL(call) (begin_call(#call), end_call(call))

#define IS(name) (1U << DEVMEM_ERR_##name)
/* The call allocates or copies, so an injected fault may fail it. */
#define FALLIBLE (1U << 30)
/* It may also have to map a buffer, so a hold may be in its way. */
#define MAPS (1U << 31 | FALLIBLE)

/* Tells whether the latest call succeeded. It may have failed only in the ways that are given. */
bool judge(devmem_status status, unsigned failures);
#define MUST(call) judge(CALL(call), 0)

_Noreturn void mismatch(const char *what, const char *file, int line);
#define expect(condition) ((condition) ? (void)0 : mismatch(#condition, __FILE__, __LINE__))

/* ---- holds.c: memory that cannot be evicted ---- */

/* Asks to hold one or two blocks on a device. It fails if the round has no room for them now. */
bool begin_hold(unsigned blocks);
void end_hold(unsigned blocks);
size_t count_ended_holds(void);
bool hold_overlapped_call(void);

/* ---- cells.c: what bytes may be ---- */

/* A byte is from 1 to 32, which no fresh memory holds. A cell has a bit for each that it may be. */
typedef uint32_t cell;

void draw_bytes(unsigned char *bytes, size_t size);
unsigned char initial_byte(unsigned seed, size_t index);
void set_cells(cell *cells, const unsigned char *bytes, size_t size);

/* Checks bytes that have been read. From then on the cells must read the same, at every place. */
void match_cells(cell *cells, const unsigned char *bytes, size_t size);

/* Notes a write of `source`, which may overlap. One that is not certain leaves old or new bytes. */
void write_cells(cell *cells, const cell *source, size_t size, bool is_certain);

/* ---- buffers.c: the shared buffers, and each worker's lanes ---- */

/* A buffer, or a slice of all of it. It never changes, and lasts for the round. */
struct view {
    devmem_buffer *handle;
    const struct view *original; /* The buffer's first view. */
    struct view *next;
    size_t lane_size;
    unsigned seed;
    bool is_tracked;
};

struct lane {
    const struct view *view;
    devmem_buffer *slice; /* If there is one, it is the worker's own, and covers just the lane. */
    cell cells[LANE_MAX];
};

struct worker {
    size_t index;
    struct actor *actor;
    devmem_queue *queue; /* Its own. */
    struct lane lanes[BUFFER_SLOTS];
};

extern _Thread_local struct worker *worker;

/* A range in one of the worker's lanes, and a place for it. */
struct range {
    size_t slot;
    const struct view *view;
    devmem_buffer *handle;
    bool is_own_slice;
    int place;
    size_t offset, bytes;
    cell *cells;
};

struct range draw_range(void);
struct range draw_tracked_range(void);

/* Draws two ranges of one length. If they are in one slot, they are in one buffer. */
void draw_pair(struct range *to, struct range *from);

/* Gives IS(HANDLE) if the handle has left its slot by now, and otherwise 0. */
unsigned if_replaced(const struct range *range);

void create_buffers(void);
void replace_buffer(void);
void replace_with_slice(void);
void make_or_drop_own_slice(void);
void check_and_leave_lanes(void);
void destroy_buffers(void);
devmem_buffer *any_shared_buffer(void);

/* ---- copies.c: operations that hold no memory ---- */

void read_range(void);
void write_range(void);
void fill_range(void);
void copy_range(void);
void copy_rectangle(void);
void queue_copy(void);
void prefetch_range(void);
void evict_buffer(void);
void trim_pool(void);

/* ---- accesses.c and manual.c: operations that do ---- */

void access_range(void);
void access_two_ranges(void);
void pass_through_device_buffer(void);
void pass_through_mapping(void);

/* ---- queues.c: the shared queues and events ---- */

struct queue_choice {
    size_t slot;
    devmem_queue *handle;
};

struct queue_choice draw_queue(void);
unsigned if_queue_replaced(struct queue_choice queue);

void create_queues(void);
void replace_queue(void);
void replace_event(void);
void wait_for_queue(void);
void wait_for_event(void);
void make_queue_wait(void);
void destroy_queues(void);

/* ---- callbacks.c: buffers whose callbacks call devmem ---- */

/* Wraps or imports a copy of the bytes. It gives NULL if an injected fault stops that. */
devmem_buffer *wrap_with_callback(const unsigned char *bytes, size_t size, unsigned flags);

void prepare_callbacks(void);
void wait_for_callbacks(void);

/* ---- forks.c ---- */

extern bool is_forked_child;
void fork_and_check_child(void);

/* ---- faults.c ---- */

void install_faults(void);
void start_faults(uint64_t seed);
void inject_driver_fault(void);
void stop_faults(void);

#endif
