#include "plugin/gpu/gpu.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct dm_run_counts unread;
struct dm_run_counts *dm_run_counts = &unread;

/* A process on another machine inherits the name too, where it is another file or none. */
void dm_run_counts_share(void)
{
    const char *path = secure_getenv("DEVMEM_RUN_COUNTS");
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size != sizeof unread) {
        return;
    }
    const int file = open(path, O_RDWR | O_CLOEXEC);
    uint64_t mark = 0;
    if (file >= 0 && read(file, &mark, sizeof mark) == sizeof mark && mark == DM_RUN_COUNTS_MARK) {
        void *shared = mmap(NULL, sizeof unread, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        dm_run_counts = shared == MAP_FAILED ? &unread : shared;
    }
    if (file >= 0) {
        close(file);
    }
}
