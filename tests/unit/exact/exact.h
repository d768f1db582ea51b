/*
 * Tests of the functions that the exact mode links into a program. Each must do its own work, and
 * tell the emulator of the right bytes. The emulator here is a view that only notes what it is
 * told.
 */
#ifndef TESTS_UNIT_EXACT_H
#define TESTS_UNIT_EXACT_H

#include "plugin/checker/exact/view.h"

#include "check.h"

enum {
    PAGE = 1 << DM_VIEW_PAGE_BITS,
    DEVICE_BYTES = 2 * PAGE,
    READS = false,
    WRITES = true,
};

extern struct dm_exact_view *const view;
extern char device[DEVICE_BYTES], host[PAGE];
extern unsigned char states[DEVICE_BYTES], touched[DEVICE_BYTES / PAGE];
extern const void *entered_frame;

bool is_checking(void);

/* The next report must be this one, unless nothing is being checked. */
void expect_report(const void *address, size_t bytes, bool writes);
void expect_no_more(void);

/* Gives each byte of the device this state, and marks no page as touched. */
void set_states(unsigned char state);

/* In the kernels' process, the first half of `host` is the program's variables. */
void become_kernel_process(bool is_kernel_process);

void an_unchecked_access_changes_nothing(void **state);
void an_unchecked_program_is_warned_once(void **state);
void device_accesses_are_noted_or_reported(void **state);
void a_kernels_use_of_a_variable_is_reported(void **state);
void host_accesses_are_reported_by_their_state(void **state);
void ranges_and_frames_are_reported(void **state);
void atomics_compute_and_report(void **state);
void libc_wrappers_work_and_report(void **state);
void fortran_transfers_are_reported(void **state);
void messages_are_reported(void **state);

#endif
