/* Handing jobs to a thread. */
#include "transfer/queue.h"

#include <assert.h>

static void wake(struct dm_job_list *list)
{
    if (atomic_exchange(&list->is_asleep, false)) {
        dm_wake_all(&list->is_asleep);
    }
}

void dm_job_list_append(struct dm_job_list *list, struct dm_job *job)
{
    assert(!list->is_closed);
    job->next = NULL;
    *(list->first ? &list->last->next : &list->first) = job;
    list->last = job;
    wake(list);
}

void dm_job_list_remove_first(struct dm_job_list *list)
{
    list->first = list->first->next;
}

void dm_job_list_close(struct dm_job_list *list)
{
    dm_lock(&dm_work_lock);
    list->is_closed = true;
    wake(list);
    dm_unlock(&dm_work_lock);
}

struct dm_job *dm_job_list_wait(struct dm_job_list *list)
{
    for (;;) {
        dm_lock(&dm_work_lock);
        struct dm_job *job = list->first;
        const bool sleeps = !job && !list->is_closed;
        list->is_asleep = sleeps;
        dm_unlock(&dm_work_lock);
        if (!sleeps) {
            return job;
        }
        dm_sleep_while(&list->is_asleep, true, INFINITY);
    }
}
