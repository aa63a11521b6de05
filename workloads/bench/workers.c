// Threaded: workers take numbers from a locked queue and follow their Collatz sequences.

#include "bench.h"
#include <pthread.h>

#ifndef WORKERS
#define WORKERS 4
#endif

// No sequence that starts below LIMIT leaves 32 bits.
enum { BATCH = 100, BATCHES_IN_ROUND = 40, LIMIT = 100000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int batches_left;
static uint32_t checksum;

static uint32_t steps_to_one(uint32_t number) {
    uint32_t steps = 0;
    for (; number != 1; steps++)
        number = number % 2 ? 3 * number + 1 : number / 2;
    return steps;
}

static void *work(void *unused) {
    for (uint32_t steps = 0;;) {
        pthread_mutex_lock(&lock);
        checksum += steps;
        int batch = batches_left--;
        pthread_mutex_unlock(&lock);
        if (batch <= 0)
            return unused;
        steps = 0;
        for (uint32_t i = 1; i <= BATCH; i++)
            steps += steps_to_one(batch % (LIMIT / BATCH) * BATCH + i);
    }
}

int main(int argc, char **argv) {
    batches_left = size_argument(argc, argv) * BATCHES_IN_ROUND;
    check(steps_to_one(27) == 111, "27 takes 111 steps");
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        check(pthread_create(&workers[i], NULL, work, NULL) == 0, "a worker starts");
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    print_checksum(checksum);
}
