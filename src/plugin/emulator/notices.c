/* Telling the user of `devmem run` what did not run on the emulated devices. */
#include "base/output.h"
#include "plugin/checker/checker.h"
#include "plugin/checker/run_records.h"
#include "plugin/emulator/objects.h"

#include <sys/mman.h>
#include <unistd.h>

static atomic_bool has_kernels, has_openacc;
static pid_t loader; /* a forked child leaves the notice to this process */

/* Once there are kernels, it is in memory that forked children share, since theirs count too. */
static atomic_bool own_flag;
static atomic_bool *_Atomic has_run_kernel = &own_flag;

void dm_object_has_come(const struct dm_object *object)
{
    if (!loader) {
        loader = getpid();
        void *shared = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        has_run_kernel = shared == MAP_FAILED ? &own_flag : shared;
    }
    has_kernels |= object->has_kernels;
    if (object->has_openacc && !atomic_exchange(&has_openacc, true)) {
        dm_check_record(DM_RECORD_OPENACC);
    }
    if (object->is_exact) {
        dm_check_become_exact();
    }
}

void dm_kernel_has_run(void)
{
    if (!*has_run_kernel) {
        *has_run_kernel = true;
        dm_check_record(DM_RECORD_KERNEL);
    }
}

/* Under --check the command says this, once for all of the program's processes. */
__attribute__((destructor)) static void say_what_ran_on_the_host(void)
{
    if (!dm_is_preloaded || dm_state->check || loader != getpid()) {
        return;
    }
    if (has_openacc) {
        dm_print("devmem: warning: %sOpenACC code runs on the host, and is neither emulated nor "
                 "checked\n",
                 *has_run_kernel ? "" : "no kernel ran on the emulated device: ");
    } else if (has_kernels && !*has_run_kernel) {
        dm_print("devmem: warning: no kernel ran on the emulated device\n");
    }
}
