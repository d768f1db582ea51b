/*
 * steps COUNT: a time-stepping program that knows nothing of devmem. Each step has two kernels, one
 * of them a reduction, and maps a scratch array. It prints a sum that only right copies give.
 */
#include <stdio.h>
#include <stdlib.h>

enum {
    LENGTH = 300000
};

int main(int argc, char **argv);

int main(int argc, char **argv)
{
    static long values[LENGTH], scratch[LENGTH];
    const long steps = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    long *value = values;
    long *next = scratch;
    for (long index = 0; index < LENGTH; index++) {
        value[index] = index % 7;
    }
    long total = 0;
#pragma omp target enter data map(to : value [0:LENGTH])
    for (long step = 0; step < steps; step++) {
#pragma omp target enter data map(alloc : next [0:LENGTH])
#pragma omp target teams distribute parallel for simd
        for (long index = 0; index < LENGTH; index++) {
            next[index] = value[index] + 1;
        }
        long sum = 0;
#pragma omp target teams distribute parallel for simd reduction(+ : sum) map(tofrom : sum)
        for (long index = 0; index < LENGTH; index++) {
            value[index] = next[index];
            sum += next[index] - index % 7;
        }
        total += sum / LENGTH;
#pragma omp target exit data map(delete : next [0:LENGTH])
    }
#pragma omp target exit data map(from : value [0:LENGTH])
    printf("%ld %ld\n", total, value[0]);
    return 0;
}
