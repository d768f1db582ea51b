#include "base/output.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

void dm_output_begin(struct dm_output_guard *guard)
{
    guard->error = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancellation);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGXFSZ);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, &guard->mask);
    sigpending(&guard->pending);
}

/*
 * The kernel sends the signal to the thread that wrote, and sigtimedwait() takes the thread's
 * signals before the process's. But if the thread had one pending already, the two have merged, and
 * the one that is taken is the program's. That one is put back.
 */
static void discard_signal(int number, bool was_pending)
{
    sigset_t signals;
    siginfo_t info;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    /* The C library's wrapper would change the code of a signal that came from raise(). */
    if (syscall(SYS_rt_sigtimedwait, &signals, &info, &(struct timespec){0}, _NSIG / 8) != number) {
        return;
    }
    sigpending(&signals);
    if (was_pending && (info.si_code != SI_USER || !sigismember(&signals, number))) {
        syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, &info);
    }
}

void dm_output_end(const struct dm_output_guard *guard, int error)
{
    if (error == EFBIG || error == EPIPE) {
        const int number = error == EFBIG ? SIGXFSZ : SIGPIPE;
        discard_signal(number, sigismember(&guard->pending, number));
    }
    pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
    pthread_setcancelstate(guard->cancellation, NULL);
    errno = guard->error;
}

/*
 * It goes past the stream to its descriptor. Text left in the stream's buffer would be written
 * later with no guard, and a failure would set the error flag that the program may test.
 */
void dm_print(const char *format, ...)
{
    struct dm_output_guard guard;
    dm_output_begin(&guard);
    va_list arguments;
    va_start(arguments, format);
    const int error = vdprintf(fileno(stderr), format, arguments) < 0 ? errno : 0;
    va_end(arguments);
    dm_output_end(&guard, error);
}
