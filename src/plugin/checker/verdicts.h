/* Making findings of what a kernel was seen to do. */
#ifndef DM_CHECKER_VERDICTS_H
#define DM_CHECKER_VERDICTS_H

#include "plugin/checker/findings.h"

/* Reports the running kernel's sightings, and forgets them. */
void dm_judge_sightings(void);

/* Begins a finding with "the kernel at PLACE", or with "PLACE, in the kernel at PLACE,". */
void dm_say_kernel(struct dm_finding *finding, const void *code);

/* A pointer that this thread's construct uses, and whose data is not mapped; or NULL. */
void dm_note_unmapped_pointer(const void *pointer);

/* The construct that launched the running kernel. */
extern const void *dm_kernel_site;

#endif
