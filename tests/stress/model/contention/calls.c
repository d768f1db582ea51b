/* Making calls, judging their statuses, and telling the story of a mismatch or a hang. */
#include "contention.h"
#include "random.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum {
    ACTORS = 256
};

static struct actor actors[ACTORS];
_Thread_local struct actor *me;

struct actor *take_actor(const char *role, uint64_t seed)
{
    struct actor *actor = actors;
    while (atomic_load_explicit(&actor->is_taken, memory_order_relaxed) ||
           atomic_exchange(&actor->is_taken, true)) {
        expect(++actor < actors + ACTORS);
    }
    actor->role = role;
    actor->random = seed;
    actor->is_cancellable = false;
    memset(actor->story, 0, sizeof actor->story);
    return actor;
}

void return_actor(struct actor *actor)
{
    actor->is_taken = false;
}

size_t count_calls(void)
{
    size_t calls = 0;
    for (const struct actor *actor = actors; actor < actors + ACTORS; actor++) {
        calls += atomic_load_explicit(&actor->calls, memory_order_relaxed);
    }
    return calls;
}

void describe_calls(void)
{
    static const char *const rooms[ROOMS] = {"an exact limit", "an exact limit and one hold",
                                             "an ample limit"};
    fprintf(stderr, "round %zu has %s, %s faults\n", this_round.number, rooms[this_round.room],
            this_round.has_faults ? "with" : "without");
    for (const struct actor *actor = actors; actor < actors + ACTORS; actor++) {
        const char *call = actor->call;
        if (call) {
            fprintf(stderr, "  %s is in %s\n", actor->role, call);
        }
    }
}

size_t below(size_t bound)
{
    return random_below(&me->random, bound);
}

bool one_in(size_t chances)
{
    return below(chances) == 0;
}

int any_device(void)
{
    return one_in(4) ? device_count - 1 : 0;
}

int any_place(void)
{
    return one_in(3) ? HOST : any_device();
}

void begin_call(const char *text)
{
    me->holds_ended = count_ended_holds();
    atomic_store_explicit(&me->call, text, memory_order_release);
    if (me->is_cancellable) {
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    }
}

devmem_status end_call(devmem_status status)
{
    int state = PTHREAD_CANCEL_ENABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    expect((state == PTHREAD_CANCEL_ENABLE) == me->is_cancellable);
    const size_t line =
        atomic_fetch_add_explicit(&me->calls, 1, memory_order_relaxed) % STORY_LINES;
    me->story[line].call = atomic_exchange_explicit(&me->call, NULL, memory_order_relaxed);
    me->story[line].status = status;
    return status;
}

bool judge(devmem_status status, unsigned failures)
{
    if (status == DEVMEM_OK) {
        return true;
    }
    if ((failures & MAPS) == MAPS && this_round.room == EXACT_WITH_HOLD && hold_overlapped_call()) {
        failures |= IS(DEVICE_MEMORY);
    }
    if (failures >> status & 1) {
        return false;
    }
    const unsigned injected = IS(DEVICE) | IS(DEVICE_MEMORY) | IS(HOST_MEMORY);
    if (!this_round.has_faults || !(failures & FALLIBLE) || !(injected >> status & 1)) {
        mismatch("a false error", __FILE__, __LINE__);
    }
    reach(INJECTED_FAILURE);
    return false;
}

void mismatch(const char *what, const char *file, int line)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    flockfile(stderr);
    describe_calls();
    for (size_t age = 0; me && age < STORY_LINES; age++) {
        const size_t index = (me->calls + age) % STORY_LINES;
        if (me->story[index].call) {
            fprintf(stderr, "%s -> %s\n", me->story[index].call,
                    devmem_status_name(me->story[index].status));
        }
    }
    fprintf(stderr, "%s:%d: mismatch in %s: %s\nlast error: %s\n", file, line,
            me ? me->role : "a callback", what, devmem_last_error());
    _exit(EXIT_FAILURE);
}
