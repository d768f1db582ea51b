/* Variables in `declare target`, which have a copy on each device. It needs two devices. */
#include "../cases.h"

#include <omp.h>

/* NOLINTBEGIN: the code is written as applications write it */
enum {
    N = 1024,
    LARGE = 1 << 20
};

#pragma omp declare target
static double scale = 1.5;
static int primes[5] = {2, 3, 5, 7, 11};
static const double weights[3] = {0.25, 0.5, 0.25};
static long counter;
static double small[8];
static double large[LARGE];
static double shared[N];
static double *attached;
static struct mesh {
    int cells;
    double *volume;
} mesh;
#pragma omp end declare target

static double linked[N];
#pragma omp declare target link(linked)

/* It is not declared, and shares a page with variables that are. */
static long host_only;

#pragma omp declare target
static double scaled(double value)
{
    return scale * value;
}

static void add_to_attached(int i)
{
    attached[i] += i;
}

static double shared_at(int i)
{
    return shared[i];
}

static void add_to_shared(int i, double value)
{
    shared[i] += value;
}

static void double_linked(int i)
{
    linked[i] *= 2;
}

static double volume_of(int cell)
{
    return mesh.volume[cell];
}

static int next_ticket(void)
{
    static int ticket = 100;
    return ticket++;
}
#pragma omp end declare target

/* case initial_values: correct */
/* A device starts with the initialisers' values, and zero where there is none. */
static bool initial_values(void)
{
    double sum = 0;
#pragma omp target map(tofrom : sum)
    for (int i = 0; i < 3; i++) {
        sum += scaled(primes[i] * weights[i]) + small[i] + large[LARGE - 1 - i];
    }
    return sum == 1.5 * 3.25;
}

/* case scalars: correct */
/* Scalars go to and from the device by updates, and keep their values between kernels. */
static bool scalars(void)
{
    scale = 4;
    counter = 10;
#pragma omp target update to(scale, counter)
    for (int step = 0; step < 3; step++) {
#pragma omp target teams distribute parallel for
        for (int i = 0; i < N; i++) {
#pragma omp atomic
            counter += (long)scaled(1);
        }
    }
#pragma omp target update from(counter)
    return counter == 10 + 3 * 4 * N;
}

/* case small_array: correct */
/* A small array is updated in sections, and copied by `always` clauses. */
static bool small_array(void)
{
    fill(small + 2, 4, 1);
#pragma omp target update to(small [2:4])
#pragma omp target
    for (int i = 0; i < 8; i++) {
        small[i] += 1;
    }
#pragma omp target update from(small)
    small[0] = 5;
#pragma omp target map(always, tofrom : small)
    small[7] += small[0];
    return total(small, 8) == 12 + 4 + 5;
}

/* case large_array: correct */
/* An array of 8 MiB stays on the device over many launches. */
static bool large_array(void)
{
    fill(large, LARGE, 1);
#pragma omp target update to(large)
    for (int step = 0; step < 200; step++) {
#pragma omp target
        large[step * 5000] += 1;
    }
#pragma omp target teams distribute parallel for
    for (int i = 0; i < LARGE; i++) {
        large[i] *= 2;
    }
#pragma omp target update from(large)
    return total(large, LARGE) == 2 * (LARGE + 200);
}

/* case attached_pointer: correct */
/* A declared pointer has one array attached and then another, and keeps its value on the host. */
static bool attached_pointer(void)
{
    bool right = true;
    for (int count = N; count <= 2 * N; count += N) {
        double *array = attached = filled(count, 1);
#pragma omp target enter data map(to : attached[:count])
#pragma omp target teams distribute parallel for
        for (int i = 0; i < count; i++) {
            add_to_attached(i);
        }
#pragma omp target exit data map(from : attached[:count])
        right &= attached == array;
        right &= check_and_free(array, count, count * (count + 1) / 2);
    }
    return right;
}

/* case attached_member: correct */
/* A declared struct has an array attached to a member. */
static bool attached_member(void)
{
    double sum = 0;
    mesh = (struct mesh){N, filled(N, 2)};
#pragma omp target update to(mesh)
#pragma omp target enter data map(to : mesh.volume[:N])
#pragma omp target map(tofrom : sum)
    for (int i = 0; i < mesh.cells; i++) {
        sum += volume_of(i);
    }
#pragma omp target exit data map(release : mesh.volume[:N])
    free(mesh.volume);
    return sum == 2 * N;
}

/* case two_names: correct */
/* A kernel reaches one array both through a pointer and, in functions, by its name. */
static bool two_names(void)
{
    double *volatile opaque = shared;
    double *alias = opaque, sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < N; i++) {
        alias[i] = 1;
        add_to_shared(i, 2);
        alias[i] *= 2;
        sum += shared_at(i);
    }
#pragma omp target update from(shared)
    return sum == 6 * N && total(shared, N) == 6 * N;
}

/* case copied_by_address: correct */
/* omp_target_memcpy writes to a declared array's device address, and a kernel reads it by name. */
static bool copied_by_address(void)
{
    double *source = filled(N, 3), *address = shared, sum = 0;
    bool right = omp_target_is_present(shared, 0);
#pragma omp target data use_device_ptr(address)
    right &= !omp_target_memcpy(address, source, sizeof shared, 0, 0, 0, omp_get_initial_device());
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < N; i++) {
        sum += shared_at(i);
    }
    free(source);
    return right && sum == 3 * N;
}

/* case link_whole: correct */
/* A `link` array is mapped whole, twice, and is absent in between. */
static bool link_whole(void)
{
    bool right = true;
    fill(linked, N, 1);
    for (int round = 0; round < 2; round++) {
#pragma omp target teams distribute parallel for map(tofrom : linked)
        for (int i = 0; i < N; i++) {
            double_linked(i);
        }
        linked[0] += 1;
    }
    right &= linked[0] == 7;
    return right && total(linked, N) == 4 * N + 3;
}

/* case link_sections: correct */
/*
 * Ever longer sections of a `link` array are mapped. All start at element 0, since libgomp 12 does
 * not allow for a section's offset when it points the device's link at the mapping.
 */
static bool link_sections(void)
{
    enum {
        PART = N / 4
    };
    fill(linked, N, 1);
    for (int count = PART; count <= 3 * PART; count += PART) {
#pragma omp target data map(tofrom : linked[:count])
#pragma omp target teams distribute parallel for
        for (int i = 0; i < count; i++) {
            double_linked(i);
        }
    }
    return total(linked, N) == (8 + 4 + 2 + 1) * PART;
}

static int ticket_on(int device)
{
    int ticket = 0;
#pragma omp target device(device) map(from : ticket)
    ticket = next_ticket();
    return ticket;
}

/* case static_local: correct */
/* A device function's static variable lasts between kernels, and each device has its own. */
static bool static_local(void)
{
    return ticket_on(0) == 100 && ticket_on(0) == 101 && ticket_on(1) == 100 && ticket_on(0) == 102;
}

/* case two_devices: correct */
/* Each device counts in its own copy, and the host fetches one after the other. */
static bool two_devices(void)
{
    long counts[2];
    for (int step = 0; step < 6; step++) {
        const int device = step % 2;
#pragma omp target device(device)
        counter += 1 + 10 * device;
    }
    for (int device = 0; device < 2; device++) {
#pragma omp target update from(counter) device(device)
        counts[device] = counter;
    }
    return counts[0] == 3 && counts[1] == 33;
}

/* case host_threads: correct */
/* Two threads each drive a device, and meanwhile use host bytes that no kernel writes. */
static bool host_threads(void)
{
    enum {
        STEPS = 200
    };
    int wrong = 0;
#pragma omp parallel for num_threads(2) reduction(+ : wrong)
    for (int device = 0; device < 2; device++) {
        for (int step = 0; step < STEPS; step++) {
#pragma omp target device(device)
            add_to_shared(device, scaled(2));
            wrong += *(volatile double *)&scale != 1.5 || *(volatile double *)&shared[2] != 0;
#pragma omp atomic
            host_only++;
        }
    }
    /* A download during the other device's kernels would make the variable look stale to those. */
    for (int device = 0; device < 2; device++) {
#pragma omp target update from(shared [device:1]) device(device)
    }
    return !wrong && host_only == 2 * STEPS && shared[0] == 3 * STEPS && shared[1] == 3 * STEPS;
}

/* case host_differs: correct unchecked */
/* The host and the device use their copies for different values, on purpose. */
static bool host_differs(void)
{
    double seen = 0;
    scale = 9;
#pragma omp target map(from : seen)
    {
        seen = scaled(1);
        primes[0] = 13;
    }
    const bool tickets = ticket_on(0) == 100 && next_ticket() == 100 && ticket_on(0) == 101;
    return tickets && seen == 1.5 && scaled(1) == 9 && primes[0] == 2;
}

/* case threads_differ: correct unchecked */
/* A thread sees only the host's value of a variable while another's kernels change the device's. */
static bool threads_differ(void)
{
    enum {
        STEPS = 200
    };
    int wrong = 0;
    counter = -1;
#pragma omp parallel for num_threads(2) reduction(+ : wrong)
    for (int device = 0; device < 2; device++) {
        for (long step = 1; step <= STEPS; step++) {
            long seen = 0;
#pragma omp target device(device) map(from : seen)
            seen = counter += 1 + device;
            wrong += seen != step * (1 + device);
            for (int look = 0; look < 1000; look++) {
                wrong += *(volatile long *)&counter != -1;
            }
        }
    }
    return !wrong;
}

int main(int argc, char **argv)
{
    static const struct correct cases[] = {
        CASE(initial_values), CASE(scalars),           CASE(small_array),
        CASE(large_array),    CASE(attached_pointer),  CASE(attached_member),
        CASE(two_names),      CASE(copied_by_address), CASE(link_whole),
        CASE(link_sections),  CASE(static_local),      CASE(two_devices),
        CASE(host_threads),   CASE(host_differs),      CASE(threads_differ),
    };
    return run_correct(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
