/* The clauses of a directive, as GCC passes them to libgomp. */
#ifndef DM_CHECKER_CLAUSES_H
#define DM_CHECKER_CLAUSES_H

#include <stdbool.h>
#include <stddef.h>

struct dm_clauses {
    size_t count;
    void **hosts;
    size_t *sizes;
    unsigned short *kinds;
};

void GOMP_target_data_ext(int device, size_t count, void **hosts, size_t *sizes,
                          unsigned short *kinds);
void GOMP_target_end_data(void);
void GOMP_target_enter_exit_data(int device, size_t count, void **hosts, size_t *sizes,
                                 unsigned short *kinds, unsigned flags, void **depend);

enum {
    DM_FLAG_NOWAIT = 1,
    DM_FLAG_EXIT_DATA = 2,
};

/* Ends the program if a clause is longer than the host's allocation or variable. */
void dm_clauses_check_extents(const struct dm_clauses *clauses);

/*
 * libgomp packs the variables of a construct into one allocation, and does not tell a plugin whose
 * they are. So this maps each by a data region of its own, and gives the number that it has opened.
 */
size_t dm_clauses_separate(int device, const struct dm_clauses *clauses, bool enters);
void dm_close_regions(size_t count);

/*
 * A data region must not have such references while the program runs inside it. So there `enters`
 * has plain variables entered, and this releases them once the region has its own references.
 */
void dm_clauses_release(int device, const struct dm_clauses *clauses);

/* Puts the first mapped member of each struct in `out`, which has room for all clauses. */
size_t dm_clauses_structs(const struct dm_clauses *clauses, const void **out);

/* Gives a pointer that a kernel uses and whose data is not mapped, or NULL. */
const void *dm_clauses_clear_unmapped(int device, const struct dm_clauses *clauses);

/* A copy that outlasts the caller's arrays and `firstprivate` values. One free() ends it. */
struct dm_clauses *dm_clauses_copy(const struct dm_clauses *clauses);

#endif
