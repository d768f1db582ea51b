/* `surroundings CASE` does one thing whose effect surroundings.sh looks for in what devmem says. */
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* NOLINTBEGIN: the faults are deliberate */
enum {
    N = 1000
};

static int add_one(int value)
{
#pragma omp target map(value)
    value++;
    return value;
}

static void leave_mappings(void)
{
    for (int step = 0; step < 3; step++) {
        int *u = calloc(N, sizeof *u), *v = calloc(N, sizeof *v);
#pragma omp target enter data map(to : u[:N]) map(alloc : v[:N / 2])
    }
    static __attribute__((unused)) int table[10];
#pragma omp target enter data map(to : table)
    for (int step = 0; step < 2; step++) {
        int *w = calloc(1, sizeof *w);
#pragma omp target enter data map(to : w[:1])
    }
}

/* Gives how many of the copies were refused. */
static int copy_null(void)
{
    const int host = omp_get_initial_device();
    char bytes[8] = "";
    void *there = omp_target_alloc(sizeof bytes, 0);
    const int refused = (omp_target_memcpy(NULL, bytes, sizeof bytes, 0, 0, 0, host) != 0) +
                        (omp_target_memcpy(bytes, NULL, sizeof bytes, 0, 0, host, 0) != 0);
    omp_target_free(there, 0);
    return refused;
}

static int first_byte_on_device(void)
{
    unsigned char byte = 1;
    void *there = omp_target_alloc(N, 0);
    omp_target_memcpy(&byte, there, 1, 0, 0, omp_get_initial_device(), 0);
    omp_target_free(there, 0);
    return byte;
}

static int read_device_memory(void)
{
    char *there = omp_target_alloc(N, 0), copy[N];
    volatile size_t bytes = N;
    memcpy(copy, there, bytes);
    there[0] = copy[0];
    omp_target_free(there, 0);
    return 0;
}

#pragma omp declare target
static volatile int place = 1;
#pragma omp end declare target

static atomic_int started, is_over, urgent_signals, wrong_values;

static void count_signal(int number)
{
    urgent_signals += number == SIGURG;
}

/* Each thread spends its time in another way, and looks at the host's variable in between. */
static void *keep_busy(void *way)
{
    const bool blocks_signal = !strcmp(way, "blocks");
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    pthread_sigmask(blocks_signal ? SIG_BLOCK : SIG_UNBLOCK, &urgent, NULL);
    for (started++; !is_over;) {
        if (!strcmp(way, "allocates")) {
            void *volatile block = malloc(64 << 20);
            free(block);
        } else if (!strcmp(way, "holds")) {
#pragma omp critical
            for (started++; !is_over && place == 2;) {
                usleep(1000);
            }
            return NULL;
        } else {
            usleep(100);
        }
        wrong_values += !blocks_signal && place != 2;
    }
    return NULL;
}

static int launch_beside_threads(char **ways, int count, bool needs_critical)
{
    pthread_t threads[count];
    place = 2;
    signal(SIGURG, count_signal);
    for (int index = 0; index < count; index++) {
        pthread_create(&threads[index], NULL, keep_busy, ways[index]);
    }
    while (started < count + needs_critical) {
        usleep(100);
    }
    int sum = 0;
    for (int step = 0; step < 5; step++) {
#pragma omp target map(sum)
        if (needs_critical) {
#pragma omp critical
            sum += place;
        } else {
            sum += place;
        }
    }
    is_over = true;
    for (int index = 0; index < count; index++) {
        pthread_join(threads[index], NULL);
    }
    raise(SIGURG);
    return sum != 5 || wrong_values != 0 || urgent_signals < 1;
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (!strcmp(name, "no-kernel")) {
        return 0;
    }
    const int first = add_one(0);
    if (!strcmp(name, "leaks")) {
        leave_mappings();
    } else if (!strcmp(name, "exit")) {
#pragma omp target
        {
            printf("giving up\n");
            exit(7);
        }
    } else if (!strcmp(name, "threads")) {
        return launch_beside_threads((char *[]){"sleeps", "allocates", "blocks"}, 3, false);
    } else if (!strcmp(name, "critical")) {
        return launch_beside_threads((char *[]){"holds"}, 1, true);
    } else if (!strcmp(name, "fault")) {
        int *volatile nowhere = NULL;
#pragma omp target map(to : nowhere)
        *nowhere = 1;
    } else if (!strcmp(name, "null")) {
        return copy_null();
    } else if (!strcmp(name, "fresh")) {
        return first_byte_on_device();
    } else if (!strcmp(name, "libc")) {
        return read_device_memory();
    } else if (!strcmp(name, "closed-output")) {
        close(STDOUT_FILENO);
    } else if (!strcmp(name, "no-descriptors")) {
        /* This leaves room for one file, but not for the two ends of a new connection. */
        for (int descriptor = 3; descriptor < 1024; descriptor++) {
            close(descriptor);
        }
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, 4});
    }
    return add_one(add_one(first)) != 3;
}
/* NOLINTEND */
