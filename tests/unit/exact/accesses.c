/* What the compiler calls before a plain read or write, and as a function or a program begins. */
#include "exact.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void hook_function(const char *address);
hook_function __tsan_read1, __tsan_read2, __tsan_read4, __tsan_read8, __tsan_read16;
hook_function __tsan_write1, __tsan_write2, __tsan_write4, __tsan_write8, __tsan_write16;
hook_function __tsan_vptr_update;
void __tsan_read_range(const void *address, size_t bytes);
void __tsan_write_range(const void *address, size_t bytes);
void __tsan_func_entry(void);
void __tsan_init(void);

static const struct hook {
    hook_function *call;
    size_t bytes;
    bool writes;
} hooks[] = {
    {__tsan_read1, 1, READS},     {__tsan_read2, 2, READS},        {__tsan_read4, 4, READS},
    {__tsan_read8, 8, READS},     {__tsan_read16, 16, READS},      {__tsan_write1, 1, WRITES},
    {__tsan_write2, 2, WRITES},   {__tsan_write4, 4, WRITES},      {__tsan_write8, 8, WRITES},
    {__tsan_write16, 16, WRITES}, {__tsan_vptr_update, 8, WRITES},
};

static void call(const struct hook *hook, const char *address, bool is_reported)
{
    hook->call(address);
    if (is_reported) {
        expect_report(address, hook->bytes, hook->writes);
    }
    expect_no_more();
}

void an_unchecked_access_changes_nothing(void **state)
{
    (void)state;
    for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++) {
        call(hook, device, false);
    }
    __tsan_read_range(device, 100);
    __tsan_write_range(device, 100);
    __tsan_func_entry();
    expect_no_more();
    assert_null(entered_frame);
    assert_int_equal(states[0], DM_BYTE_MAPPED);
}

void an_unchecked_program_is_warned_once(void **state)
{
    (void)state;
    FILE *said = tmpfile();
    const int saved = dup(STDERR_FILENO);
    require(said && saved >= 0 && dup2(fileno(said), STDERR_FILENO) >= 0);
    __tsan_init();
    __tsan_init();
    require(dup2(saved, STDERR_FILENO) >= 0 && close(saved) == 0);
    char line[200] = "";
    require(fseek(said, 0, SEEK_SET) == 0);
    assert_contains(fgets(line, sizeof line, said), "nothing is checked");
    assert_null(fgets(line, sizeof line, said));
    fclose(said);
}

void device_accesses_are_noted_or_reported(void **state)
{
    (void)state;
    const unsigned char filled = DM_BYTE_MAPPED | DM_BYTE_FILLED;
    for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++) {
        const size_t first = PAGE - 1; /* so that all but the smallest lie across two pages */
        const size_t last = first + hook->bytes - 1;
        const unsigned char noted = DM_BYTE_SEEN | (hook->writes ? DM_BYTE_WRITTEN : DM_BYTE_READ);
        set_states(filled);
        for (int repeat = 0; repeat < 2; repeat++) {
            call(hook, device + first, false);
            assert_int_equal(states[first - 1], filled);
            assert_int_equal(states[first], filled | noted);
            assert_int_equal(states[last], filled | noted);
            assert_int_equal(states[last + 1], filled);
            assert_true(touched[0]);
            assert_int_equal(touched[1], hook->bytes > 1);
        }
        call(hook, device, false); /* its page has been touched already */
        assert_int_equal(states[0], filled | noted);

        /* One byte is enough to make it wrong: one that is not mapped, or not written. */
        for (size_t wrong = first; wrong <= last; wrong++) {
            set_states(filled);
            states[wrong] = 0;
            call(hook, device + first, true);
            set_states(filled);
            states[wrong] = DM_BYTE_MAPPED;
            call(hook, device + first, !hook->writes);
        }
    }
}

void a_kernels_use_of_a_variable_is_reported(void **state)
{
    (void)state;
    become_kernel_process(true);
    for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++) {
        call(hook, host, true);
        call(hook, host + PAGE / 2, false);
    }
}

void host_accesses_are_reported_by_their_state(void **state)
{
    (void)state;
    static const struct {
        unsigned char state;
        bool spoils_reads, spoils_writes;
    } cases[] = {
        {0, false, false},
        {DM_HOST_NEWER, false, false},
        {DM_HOST_STALE, true, true},
        {DM_HOST_GARBAGE, true, true},
        {DM_HOST_BEING_USED, false, true},
        {DM_HOST_BEING_USED | DM_HOST_BEING_WRITTEN, true, true},
    };
    const size_t leaf_bytes = (size_t)1 << DM_LEAF_BITS;
    unsigned char *leaf = mmap(NULL, leaf_bytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(leaf != MAP_FAILED);
    unsigned char **entry = &view->host_leaves[((uintptr_t)host >> DM_LEAF_BITS) % DM_LEAVES];
    for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++) {
        *entry = NULL;
        call(hook, host, false);
        *entry = leaf;
        for (size_t index = 0; index < COUNT_OF(cases); index++) {
            for (size_t byte = 0; byte <= hook->bytes; byte++) {
                unsigned char *its_state = &leaf[(uintptr_t)host % leaf_bytes + byte];
                *its_state = cases[index].state;
                call(hook, host,
                     byte < hook->bytes &&
                         (hook->writes ? cases[index].spoils_writes : cases[index].spoils_reads));
                *its_state = 0;
            }
        }
    }
    munmap(leaf, leaf_bytes);
}

void ranges_and_frames_are_reported(void **state)
{
    (void)state;
    __tsan_read_range(host, 100);
    expect_report(host, 100, READS);
    __tsan_write_range(device, 24);
    expect_report(device, 24, WRITES);
    expect_no_more();
    const void *frame = __builtin_frame_address(0);
    __tsan_func_entry();
    assert_ptr_equal(entered_frame, frame);
}
