/* An OpenACC program whose asynchronous regions free their memory from a stream's callback. */
#include <stdio.h>

enum {
    LENGTH = 100000,
    QUEUES = 3,
    ROUNDS = 5
};

static long rows[QUEUES][LENGTH];

int main(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (int queue = 0; queue < QUEUES; queue++) {
            long *row = rows[queue];
#pragma acc parallel loop copy(row [0:LENGTH]) async(queue)
            for (int index = 0; index < LENGTH; index++) {
                row[index] += queue + 1;
            }
        }
#pragma acc wait
    }
    long *last = rows[QUEUES - 1];
#pragma acc parallel loop copy(last [0:LENGTH])
    for (int index = 0; index < LENGTH; index++) {
        last[index] *= 2;
    }
    printf("%ld %ld %ld\n", rows[0][0], rows[1][LENGTH / 2], rows[2][LENGTH - 1]);
    return 0;
}
