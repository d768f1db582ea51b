/* Mistakes with devmem's own buffers and queues. */
#include "../cases.h"

#include <devmem.h>
#include <devmem/map.h>
#include <devmem/queue.h>

#include <omp.h>

/* NOLINTBEGIN: the faults are deliberate */
enum {
    N = 4096
};

static void check(devmem_status status)
{
    if (status != DEVMEM_OK) {
        fprintf(stderr, "%s\n", devmem_last_error());
        exit(2);
    }
}

static devmem_buffer *buffer_of(double value)
{
    devmem_buffer *buffer = NULL;
    check(devmem_buffer_create(N, sizeof(double), 0, &buffer));
    check(devmem_buffer_set_name(buffer, "field"));
    fill(devmem_buffer_data(buffer), N, value);
    return buffer;
}

static devmem_queue *new_queue(void)
{
    devmem_queue *queue = NULL;
    check(devmem_queue_create(0, &queue));
    return queue;
}

/* case early_launch: race exact */
/* A kernel is launched before the wait for its input's upload. */
static bool early_launch(bool fixed)
{
    devmem_queue *queue = new_queue();
    devmem_buffer *field = buffer_of(1);
    const double *u = devmem_buffer_data(field);
    double sum = 0;
    check(devmem_queue_enter(queue, field, DEVMEM_TO));
    if (fixed) {
        check(devmem_queue_wait(queue));
    }
#pragma omp target teams distribute parallel for reduction(+ : sum) /* here: early_launch */
    for (int i = 0; i < N; i++) {
        sum += u[i]; /* here: early_launch */
    }
    check(devmem_queue_destroy(queue));
    check(devmem_exit(field, 0, DEVMEM_RELEASE));
    check(devmem_buffer_destroy(field));
    return sum == N;
}

/* case early_read: race exact */
/* The host reads results after waiting for the queue of uploads, and not that of downloads. */
static bool early_read(bool fixed)
{
    devmem_queue *up = new_queue(), *down = new_queue();
    devmem_buffer *field = buffer_of(1);
    double *u = devmem_buffer_data(field);
    check(devmem_queue_enter(up, field, DEVMEM_TO));
    check(devmem_queue_wait(up));
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) {
        u[i] *= 2;
    }
    check(devmem_queue_exit(down, field, DEVMEM_FROM));
    check(devmem_queue_wait(fixed ? down : up));
    const double last = u[N - 1]; /* here: early_read */
    check(devmem_queue_destroy(up));
    check(devmem_queue_destroy(down));
    check(devmem_buffer_destroy(field));
    return last == 2;
}

/* case early_event: race exact */
/* The host reuses its bytes after an event that was recorded before their upload was queued. */
static bool early_event(bool fixed)
{
    devmem_queue *queue = new_queue();
    devmem_buffer *field = buffer_of(1);
    double *u = devmem_buffer_data(field);
    devmem_event *sent = NULL;
    if (!fixed) {
        check(devmem_queue_record(queue, &sent));
    }
    check(devmem_queue_enter(queue, field, DEVMEM_TO));
    if (fixed) {
        check(devmem_queue_record(queue, &sent));
    }
    check(devmem_event_wait(sent));
    for (int i = 0; i < N; i++) {
        u[i] = 2; /* here: early_event */
    }
    check(devmem_event_destroy(sent));
    check(devmem_queue_destroy(queue));
    check(devmem_exit(field, 0, DEVMEM_RELEASE));
    const bool right = total(u, N) == 2 * N;
    check(devmem_buffer_destroy(field));
    return right;
}

/* case range_in_elements: uninitialised-read exact */
/* A range is given in elements where it takes bytes, so an eighth of the input is sent. */
static bool range_in_elements(bool fixed)
{
    enum {
        USED = 400
    };
    devmem_buffer *field = buffer_of(1);
    const double *u = devmem_buffer_data(field);
    double sum = 0;
    check(devmem_enter(field, 0, DEVMEM_ALLOC));
    check(devmem_update_range(field, 0, DEVMEM_TO, 0, fixed ? USED * sizeof *u : USED));
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < USED; i++) {
        sum += u[i]; /* here: range_in_elements */
    }
    check(devmem_exit(field, 0, DEVMEM_RELEASE));
    check(devmem_buffer_destroy(field));
    return sum == USED;
}

/* case after_exit: use-after-unmap plain */
/* A buffer's device pointer is used after the buffer has left the device. */
static bool after_exit(bool fixed)
{
    devmem_buffer *field = buffer_of(1);
    void *address = NULL;
    double sum = 0;
    check(devmem_enter(field, 0, DEVMEM_TO));
    check(devmem_device_pointer(field, 0, 0, &address));
    const double *u = address;
    if (!fixed) {
        check(devmem_exit(field, 0, DEVMEM_RELEASE));
    }
#pragma omp target teams distribute parallel for is_device_ptr(u) reduction(+ : sum)
    for (int i = 0; i < N; i++) {
        sum += u[i]; /* here: after_exit */
    }
    if (fixed) {
        check(devmem_exit(field, 0, DEVMEM_RELEASE));
    }
    check(devmem_buffer_destroy(field));
    return sum == N;
}

/* case member_left_out: host-pointer plain */
/* The list for devmem_map_struct lacks one of the pointers. */
static bool member_left_out(bool fixed)
{
    struct {
        double *u, *v;
    } pair = {filled(N, 1), filled(N, 2)}, *both = &pair;
    const devmem_member members[] = {DEVMEM_MEMBER(pair.u, N), DEVMEM_MEMBER(pair.v, N)};
    double sum = 0;
    check(devmem_map_struct(both, sizeof pair, members, fixed ? 2 : 1, 0, DEVMEM_TO));
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < N; i++) {
        sum += both->u[i] * both->v[i]; /* here: member_left_out */
    }
    check(devmem_unmap_struct(both, sizeof pair, members, fixed ? 2 : 1, 0, DEVMEM_RELEASE));
    free(pair.u);
    free(pair.v);
    return sum == 2 * N;
}

/* case sync_left_out: missing-update plain */
/* The host changes an array that devmem_map has mapped. */
static bool sync_left_out(bool fixed)
{
    double *u = filled(N, 1);
    double sum = 0;
    check(devmem_map(u, N * sizeof *u, 0, DEVMEM_TO));
    fill(u, N, 2);
    if (fixed) {
        check(devmem_sync(u, N * sizeof *u, 0, DEVMEM_TO));
    }
#pragma omp target teams distribute parallel for reduction(+ : sum) /* here: sync_left_out */
    for (int i = 0; i < N; i++) {
        sum += u[i]; /* here: sync_left_out */
    }
    check(devmem_unmap(u, N * sizeof *u, 0, DEVMEM_RELEASE));
    free(u);
    return sum == 2 * N;
}

/* case other_queue: race exact */
/* The host reads what one queue copies, after it has waited only for another. */
static bool other_queue(bool fixed)
{
    devmem_queue *first = new_queue(), *second = new_queue();
    devmem_buffer *field = buffer_of(1), *saved = buffer_of(0), *other = buffer_of(0);
    devmem_event *copied = NULL;
    const size_t bytes = N * sizeof(double);
    check(devmem_queue_enter(first, field, DEVMEM_TO));
    check(devmem_queue_copy(first, saved, DEVMEM_PLACE_HOST, 0, field, 0, 0, bytes));
    check(devmem_queue_record(first, &copied));
    if (fixed) {
        check(devmem_queue_wait_event(second, copied));
    }
    check(devmem_queue_enter(second, other, DEVMEM_TO));
    check(devmem_queue_wait(second));
    const double last = ((double *)devmem_buffer_data(saved))[N - 1]; /* here: other_queue */
    check(devmem_queue_exit(second, field, DEVMEM_RELEASE));
    check(devmem_queue_exit(first, other, DEVMEM_RELEASE));
    check(devmem_event_destroy(copied));
    check(devmem_queue_destroy(first));
    check(devmem_queue_destroy(second));
    check(devmem_buffer_destroy(field));
    check(devmem_buffer_destroy(saved));
    check(devmem_buffer_destroy(other));
    return last == 1;
}

static devmem_buffer *managed_buffer(void)
{
    devmem_buffer *buffer = NULL;
    check(devmem_buffer_create(N, sizeof(double), DEVMEM_MANAGED, &buffer));
    return buffer;
}

/* case managed_end: out-of-bounds plain */
/* A kernel writes one element past the end of managed memory. */
static bool managed_end(bool fixed)
{
    devmem_buffer *field = managed_buffer();
    double *u = devmem_buffer_data(field), copy[2] = {0};
    const int end = fixed ? N : N + 1;
#pragma omp target is_device_ptr(u) device(1)
    for (int i = 0; i < end; i++) {
        u[i] = 1; /* here: managed_end */
    }
    const int host = omp_get_initial_device();
    omp_target_memcpy(u, (const double[]){2, 3}, sizeof copy, 0, 0, 1, host);
    omp_target_memcpy(copy, u, sizeof copy, 0, sizeof *u, host, 1);
    check(devmem_buffer_destroy(field));
    return copy[0] == 3 && copy[1] == 1;
}

/* case managed_on_host: out-of-bounds plain */
static bool managed_on_host(bool fixed)
{
    devmem_buffer *field = managed_buffer();
    volatile double *u = devmem_buffer_data(field);
    u[fixed ? N - 1 : N] = 1; /* here: managed_on_host */
    const bool right = u[N - 1] == 1;
    check(devmem_buffer_destroy(field));
    return right;
}

/* case managed_destroyed: use-after-unmap plain */
/* The host reads its result after the managed buffer has been destroyed. */
static bool managed_destroyed(bool fixed)
{
    devmem_buffer *field = managed_buffer();
    volatile double *u = devmem_buffer_data(field);
    u[0] = 1;
    if (!fixed) {
        check(devmem_buffer_destroy(field));
    }
    const double first = u[0]; /* here: managed_destroyed */
    if (fixed) {
        check(devmem_buffer_destroy(field));
    }
    return first == 1;
}

/* case never_exited: left-mapped plain */
static bool never_exited(bool fixed)
{
    devmem_buffer *fields[] = {buffer_of(1), buffer_of(2), buffer_of(3)};
    check(devmem_buffer_set_name(fields[0], "pressure"));
    for (size_t index = 0; index < COUNT(fields); index++) {
        check(devmem_enter(fields[index], 0, DEVMEM_TO)); /* here: never_exited */
    }
    for (size_t index = 0; fixed && index < COUNT(fields); index++) {
        check(devmem_exit(fields[index], 0, DEVMEM_FROM));
    }
    return total(devmem_buffer_data(fields[1]), N) == 2 * N;
}

int main(int argc, char **argv)
{
    static const struct mistake cases[] = {
        CASE(early_launch), CASE(early_read),      CASE(early_event),       CASE(range_in_elements),
        CASE(after_exit),   CASE(member_left_out), CASE(sync_left_out),     CASE(other_queue),
        CASE(managed_end),  CASE(managed_on_host), CASE(managed_destroyed), CASE(never_exited),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
