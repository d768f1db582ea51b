/*
 * A reference model of devmem, written from the contracts in the public headers.
 *
 * An operation draws its arguments, some of them bad. It lists the faults that the contract finds
 * in them, makes the call, and has the status judged. If the call succeeded, it does the same to
 * the model. Then every buffer that it drew is compared with the model, so a refused call must have
 * changed nothing.
 */
#ifndef MODEL_H
#define MODEL_H

#include "places.h"

#include <devmem/dlpack.h>
#include <devmem/queue.h>

#include <stdatomic.h>

enum {
    DEVICES = 2,
    VIEWS = 20,
    USES = 6,
    QUEUES = 3,
    EVENTS = 4,
    DRAWN = 8,
    BODIES = (VIEWS + USES) * (1 + DEVICES),
    OPERATIONS_MAX = 96,
    LARGEST = 96 * 1024
};

/* ---- The state ---- */

/* A byte's value, or UNKNOWN until it has been seen. */
typedef int16_t cell;
#define UNKNOWN ((cell)-1)

struct mapping {
    bool mapped;
    size_t offset, bytes;
    cell *cells;          /* the window's; they may be the body's own, or the storage's */
    cell *allocated;      /* the same, if they are neither */
    struct body *storage; /* from devmem_enter_onto() */
};

/* What a buffer and its slices share. A tracked one has one set of cells for all places. */
struct body {
    bool live;
    size_t number;
    unsigned flags;
    bool borrowed, read_only, imported, has_release;
    int home;    /* the place of its own bytes */
    int unified; /* the device of a managed one */
    size_t size;
    cell *cells;
    unsigned char *address;
    struct mapping on[DEVICES];
    devmem_buffer *owner; /* NULL once that handle is destroyed */
    int slices, uses, lodgers;
    struct queue *pending; /* waiting for this covers all its work */
    size_t pending_since;
    atomic_int releases;
};

/* A handle. One that is not live has a body that is not either. */
struct view {
    devmem_buffer *handle;
    struct body *body;
    size_t offset, size, element_size;
    bool is_slice;
    char name[16];
};

/* An access, or an exported tensor. Its range counts from the start of the body. */
struct use {
    struct body *body;
    devmem_access *access;
    void *tensor;
    void (*delete_tensor)(void *tensor);
    int place;
    devmem_access_mode mode;
    size_t offset, bytes;
};

struct queue {
    devmem_queue *handle;
    int device;
    bool live;
};

struct event {
    devmem_event *handle;
    struct queue *queue;
    size_t recorded_at;
    bool live;
};

struct model {
    uint64_t random;
    size_t step;
    bool shared; /* other threads change the pools too */
    size_t limit[DEVICES];
    size_t needed[DEVICES];             /* by this step's call */
    bool may_evict[DEVICES], ran_short; /* in this step */
    struct body bodies[BODIES];
    struct view views[VIEWS];
    struct use uses[USES];
    struct queue queues[QUEUES];
    struct event events[EVENTS];
    void *ended[8];            /* handles of any kind */
    struct body *drawn[DRAWN]; /* by this step */
    size_t drawn_count;
};

extern _Thread_local struct model my;

extern struct machine {
    int devices; /* those that are modelled */
    int first_bad_device;
    bool own_memory, managed_memory, fast_path;
} machine;

/* ---- verdict.c: statuses, and the story of a mismatch ---- */

#define IS(name) (1U << DEVMEM_ERR_##name)
#define SUCCEEDS (1U << DEVMEM_OK)

struct operation {
    const char *name;
    void (*run)(int variant);
    int variant;
    unsigned weight;
    unsigned reaches; /* the statuses that a run must have seen */
};

void begin_operation(size_t index, const char *name);
unsigned statuses_reached(size_t index);
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void mismatch(const char *what, const char *file, int line);
#define expect(condition) ((condition) ? (void)0 : mismatch(#condition, __FILE__, __LINE__))

/* The next call must fail, with this status or that of another fault. */
void fault(bool applies, unsigned statuses);
/* The same for a fault that only a live buffer can have. */
void fault_of(const struct view *view, bool applies, unsigned statuses);
/* The contract lets the next call fail so, or succeed. */
void hazard(bool applies, unsigned statuses);
bool is_faulty(void);

/* Checks a status against the faults and hazards, forgets those, and tells if it is DEVMEM_OK. */
bool judge_at(devmem_status status, const char *file, int line);
#define judge(call) (devmem_clear_error(), judge_at(call, __FILE__, __LINE__))
#define judge_getter(statement) judge(((void)(statement), devmem_last_status()))

/* ---- draw.c: arguments. A bad one is listed as a fault. ---- */

struct range {
    size_t offset, bytes;
};

size_t below(size_t bound);
bool one_in(size_t chances);
void draw_bytes(unsigned char *bytes, size_t size);
size_t draw_size(void);
void *bad_handle(void);
void retire(void *handle);
struct view *draw_view(bool (*preferred)(const struct view *));
struct queue *draw_queue(void);
int draw_device(void);
int draw_place(void);
int draw_place_of(const struct view *view);
struct range draw_range(const struct view *view, int place);
devmem_direction draw_direction(unsigned allowed);
devmem_access_mode draw_mode(void);
#define DIRECTION(name) (1U << DEVMEM_##name)

/* Gives `pointer`, or now and then NULL. */
void *or_null(void *pointer);

/* ---- state.c: objects and their lifetimes ---- */

bool is_device(int place);
bool is_place(int place);
bool is_tracked(const struct view *view);
bool is_mappable(const struct view *view);
bool is_device_only(const struct view *view);
bool is_host_buffer(const struct view *view);
bool shares_host_bytes(const struct body *body, int place);
bool shares_storage(const struct body *body);

struct view *free_view(void);
struct use *free_use(void);
struct body *new_body(int home, size_t size, unsigned flags);
void own_body(struct view *view, devmem_buffer *handle, struct body *body, size_t element_size);
void map_body(struct body *body, int device, struct range window, const struct view *storage);
void unmap_body(struct body *body, int device);
void end_body_if_unused(struct body *body);
void count_release(void *data, void *body);

/* Notes that the queue's work up to a step has finished. */
void work_finished(const struct queue *queue, size_t step);
/* Waits for the body's pending work. */
void settle(struct body *body);
void order_after_pending(struct queue *queue, struct body *body);
void work_submitted(struct queue *queue, struct body *body);

/* ---- rules.c: the faults that many calls share ---- */

bool is_inside(struct range range, size_t offset, size_t bytes);
/* The part of the view that is at the place, from the view's start. */
struct range window_of(const struct view *view, int place);
bool is_in_window(const struct view *view, int place, struct range range);
bool conflicts(const struct body *body, struct range range, bool writes);
void need_device_memory(int place, size_t bytes);
void need_bytes(const struct view *view, int place, struct range range, bool writes);
/* After a call that needed them has succeeded: a tracked buffer is now there. */
void bytes_used(const struct view *view, int place);

/* ---- bytes.c: the real bytes, reached through the OpenMP runtime ---- */

cell *new_cells(size_t count, cell value);
cell *cells_at(const struct body *body, int place, size_t offset);
unsigned char *address_at(const struct body *body, int place, size_t offset);
void peek(int place, const void *address, unsigned char *bytes, size_t size);
void poke(int place, void *address, const unsigned char *bytes, size_t size);
void set_cells(cell *cells, const unsigned char *bytes, size_t size);
void match_cells(cell *cells, const unsigned char *bytes, size_t size);
void check_bytes(struct body *body, int place, size_t offset, size_t bytes);
void scribble(struct body *body, int place, size_t offset, size_t bytes);
void notice_evictions(void);
void check_body(struct body *body);

/* ---- The operations; each list ends with one that has no name ---- */

extern const struct operation buffer_operations[], query_operations[], matrix_operations[],
    copy_operations[], access_operations[], queue_operations[], pipeline_operations[],
    dlpack_operations[], pool_operations[], race_operations[], address_operations[];

bool destroy_view(struct view *view);
/* Memory for a borrowed body, which is freed when that ends. */
void lend_memory(struct body *body);
void discard_body(struct body *body);
void open_use(struct use *use, const struct view *view, struct range range);
void end_use(struct use *use);
void destroy_queues(void);

void races_start(void);
void races_finish(void);

#endif
