/* What the checker learns from page faults, during a kernel and outside one. */
#include "base/output.h"
#include "plugin/emulator/check.h"

#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static pthread_mutex_t kernel_lock = PTHREAD_MUTEX_INITIALIZER;
static const void *running;
static struct dm_checked *touched;
static struct sigaction previous;
static _Thread_local sigjmp_buf *volatile escape;

struct fault {
    unsigned char *address;
    const void *code;
    bool write;
};

#ifdef __x86_64__
static const bool supported = true;

static struct fault decode(const siginfo_t *info, const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return (struct fault){info->si_addr, (void *)registers[REG_RIP], registers[REG_ERR] & 2};
}
#else
static const bool supported = false;

static struct fault decode(const siginfo_t *info, const ucontext_t *context)
{
    (void)context;
    return (struct fault){info->si_addr, NULL, true};
}
#endif

bool dm_check_try(void (*work)(void *), void *argument)
{
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) {
        escape = NULL;
        return false;
    }
    escape = &here;
    work(argument);
    escape = NULL;
    return true;
}

static void report(const char *kind, const struct fault *fault, const struct dm_checked *block,
                   const char *why)
{
    if (!dm_finding_is_new(kind, dm_kernel_device() < 0 ? fault->code : running)) {
        return;
    }
    const char *verb = fault->write ? "writes" : "reads";
    if (block && dm_kernel_device() < 0) {
        dm_finding(true, kind, "host code at %s %s byte %td of %s%s",
                   dm_describe_code(fault->code).text, verb, fault->address - block->start,
                   dm_describe_block(block).text, why);
    } else if (block) {
        dm_finding(true, kind, "kernel %s, at %s, %s byte %td of %s%s",
                   dm_describe_code(running).text, dm_describe_code(fault->code).text, verb,
                   fault->address - block->start, dm_describe_block(block).text, why);
    } else {
        dm_finding(true, kind, "kernel %s, at %s, %s address 0x%zx%s",
                   dm_describe_code(running).text, dm_describe_code(fault->code).text, verb,
                   (size_t)fault->address, why);
    }
}

static bool open_whole(struct dm_checked *block)
{
    const size_t count = dm_block_page(block, block->pages_end);
    memset(block->filled, true, count);
    return dm_block_protect(block, 0, count, PROT_READ | PROT_WRITE);
}

static bool admit_kernel(struct dm_checked *block, const struct fault *fault)
{
    if (!block->touched) {
        block->touched = true;
        block->next_touched = touched;
        touched = block;
    }
    block->written |= fault->write;
    block->read |= !fault->write;
    const size_t count = dm_block_page(block, block->pages_end);
    size_t page = dm_block_page(block, fault->address);
    size_t end = page + 1;
    if (block->filled[page]) {
        for (; page > 0 && block->filled[page - 1]; page--) {
        }
        for (; end < count && block->filled[end]; end++) {
        }
    } else if (fault->write) {
        block->filled[page] = true;
    } else {
        report("uninitialised-read", fault, block,
               ", which was never uploaded or written; map it `to` the device");
        return open_whole(block);
    }
    /* Scattered pages can reach the system's limit on ranges. */
    return dm_block_protect(block, page, end, fault->write ? PROT_READ | PROT_WRITE : PROT_READ) ||
           open_whole(block);
}

/* Whether the access can be tried again. */
static bool resolve(const struct fault *fault)
{
    struct dm_checked *block = dm_block_near(fault->address);
    const bool inside =
        block && fault->address >= block->pages && fault->address < block->pages_end;
    if (dm_kernel_device() < 0) {
        if (block) {
            report("host-access", fault, block, ", through a device pointer");
        }
        return inside && open_whole(block);
    }
    if (inside) {
        return admit_kernel(block, fault);
    }
    if (block) {
        report("out-of-bounds", fault, block, ", which is outside it");
    } else {
        report("unmapped-pointer", fault, NULL,
               ", which is in no mapping; a pointer to data that was never mapped reaches a kernel "
               "as NULL");
    }
    return false;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (escape && info->si_code > 0) {
        siglongjmp(*escape, 1);
    }
    const int saved = errno;
    bool resolved = false;
    if (info->si_code > 0) {
        const struct fault fault = decode(info, context);
        dm_blocks_lock();
        resolved = resolve(&fault);
        dm_blocks_unlock();
    }
    errno = saved;
    if (resolved) {
        return;
    }
    if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        if (info->si_code <= 0) { /* it was sent, so returning would not repeat it */
            raise(number);
        }
    } else if (previous.sa_flags & SA_SIGINFO) {
        previous.sa_sigaction(number, info, context);
    } else {
        previous.sa_handler(number);
    }
}

/* Repeated for each kernel, since the program may have put in a handler of its own. */
static void install_handler(void)
{
    struct sigaction ours = {.sa_flags = SA_SIGINFO | SA_NODEFER};
    ours.sa_sigaction = on_fault;
    struct sigaction old;
    if (sigaction(SIGSEGV, &ours, &old) == 0 && old.sa_sigaction != on_fault) {
        previous = old;
    }
}

bool dm_check_start(void)
{
    if (!supported) {
        dm_print("devmem: warning: nothing is checked: the checker needs x86-64\n");
        return false;
    }
    void *frame = NULL;
    backtrace(&frame, 1); /* its first call loads a library, which is unsafe under a lock */
    install_handler();
    return true;
}

void dm_check_kernel_begin(const void *kernel)
{
    pthread_mutex_lock(&kernel_lock);
    dm_blocks_lock();
    running = kernel;
    install_handler();
    dm_blocks_unlock();
}

/* Finds writes that missed the block and fell short of its guards. */
static void check_canary(const struct dm_checked *block, unsigned char *from, unsigned char *to)
{
    if (from == to) {
        return;
    }
    const size_t page = dm_block_page(block, from);
    dm_block_protect(block, page, page + 1, PROT_READ | PROT_WRITE);
    const size_t bytes = (size_t)(to - from);
    if (*from == DM_CANARY && memcmp(from, from + 1, bytes - 1) == 0) {
        return;
    }
    const unsigned char *first = from;
    for (; *first == DM_CANARY; first++) {
    }
    if (dm_finding_is_new("out-of-bounds", running)) {
        dm_finding(true, "out-of-bounds", "kernel %s writes byte %td of %s, which is outside it",
                   dm_describe_code(running).text, first - block->start,
                   dm_describe_block(block).text);
    }
    memset(from, DM_CANARY, bytes);
}

void dm_check_kernel_end(void)
{
    dm_blocks_lock();
    for (; touched; touched = touched->next_touched) {
        struct dm_checked *block = touched;
        if (block->written) {
            check_canary(block, block->pages, block->start);
            check_canary(block, block->start + block->bytes, block->pages_end);
        }
        if (block->read && block->shadow) {
            dm_check_staleness(block, running);
        }
        block->unsaved = block->written ? running : NULL;
        block->touched = block->read = block->written = false;
        dm_block_protect(block, 0, dm_block_page(block, block->pages_end), PROT_NONE);
    }
    dm_blocks_unlock();
    pthread_mutex_unlock(&kernel_lock);
}
