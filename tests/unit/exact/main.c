/* Built with WITHOUT_EMULATOR, the test hides its view, like a program that is run by itself. */
#include "exact.h"

enum {
    MOST_REPORTS = 8
};

#ifdef WITHOUT_EMULATOR
static struct dm_exact_view DM_EXACT_VIEW;
static const bool has_emulator = false;
#else
struct dm_exact_view DM_EXACT_VIEW;
static const bool has_emulator = true;
#endif

struct dm_exact_view *const view = &DM_EXACT_VIEW;
_Alignas(PAGE) char device[DEVICE_BYTES], host[PAGE];
unsigned char states[DEVICE_BYTES], touched[DEVICE_BYTES / PAGE];

static struct report {
    const void *address;
    size_t bytes;
    bool writes;
} reports[MOST_REPORTS];
static size_t report_count, reports_taken;
const void *entered_frame;

static void note(const void *address, size_t bytes, bool writes, const void *code)
{
    require(code && report_count < MOST_REPORTS);
    if (bytes > 0) {
        reports[report_count++] = (struct report){address, bytes, writes};
    }
}

static void note_frame(const void *frame)
{
    entered_frame = frame;
}

bool is_checking(void)
{
    return has_emulator && DM_EXACT_VIEW.device_size > 0;
}

void expect_report(const void *address, size_t bytes, bool writes)
{
    if (is_checking()) {
        require(reports_taken < report_count);
        const struct report *report = &reports[reports_taken++];
        assert_ptr_equal(report->address, address);
        assert_int_equal(report->bytes, bytes);
        assert_int_equal(report->writes, writes);
    }
}

void expect_no_more(void)
{
    assert_int_equal(report_count, reports_taken);
    report_count = reports_taken = 0;
}

void set_states(unsigned char state)
{
    memset(states, state, sizeof states);
    memset(touched, 0, sizeof touched);
}

static int start_unchecked(void **state)
{
    (void)state;
    memset(&DM_EXACT_VIEW, 0, sizeof DM_EXACT_VIEW);
    report_count = reports_taken = 0;
    entered_frame = NULL;
    set_states(DM_BYTE_MAPPED);
    return 0;
}

static int start_checked(void **state)
{
    start_unchecked(state);
    DM_EXACT_VIEW.device_start = (uintptr_t)device;
    DM_EXACT_VIEW.device_size = DEVICE_BYTES;
    DM_EXACT_VIEW.device_states = states;
    DM_EXACT_VIEW.touched_pages = touched;
    DM_EXACT_VIEW.check = note;
    DM_EXACT_VIEW.enter_function = note_frame;
    return 0;
}

void become_kernel_process(bool is_kernel_process)
{
    DM_EXACT_VIEW.statics_start = (uintptr_t)host;
    DM_EXACT_VIEW.statics_size = is_kernel_process ? PAGE / 2 : 0;
}

int main(void)
{
    const struct CMUnitTest hooks[] = {
        cmocka_unit_test_setup(an_unchecked_access_changes_nothing, start_unchecked),
        cmocka_unit_test_setup(atomics_compute_and_report, start_unchecked),
        cmocka_unit_test_setup(atomics_compute_and_report, start_checked),
        cmocka_unit_test_setup(libc_wrappers_work_and_report, start_unchecked),
        cmocka_unit_test_setup(libc_wrappers_work_and_report, start_checked),
        cmocka_unit_test_setup(fortran_transfers_are_reported, start_unchecked),
        cmocka_unit_test_setup(fortran_transfers_are_reported, start_checked),
        cmocka_unit_test_setup(messages_are_reported, start_unchecked),
        cmocka_unit_test_setup(messages_are_reported, start_checked),
        cmocka_unit_test_setup(an_unchecked_program_is_warned_once, start_unchecked),
#ifndef WITHOUT_EMULATOR
        cmocka_unit_test_setup(ranges_and_frames_are_reported, start_checked),
        cmocka_unit_test_setup(device_accesses_are_noted_or_reported, start_checked),
        cmocka_unit_test_setup(a_kernels_use_of_a_variable_is_reported, start_checked),
        cmocka_unit_test_setup(host_accesses_are_reported_by_their_state, start_checked),
#endif
    };
    return cmocka_run_group_tests(hooks, NULL, NULL) != 0;
}
