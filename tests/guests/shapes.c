// A little of all that a report draws: threads, a helper with two callers, recursion and cache misses.

#include <pthread.h>
#include <stdlib.h>

#define SEPARATE __attribute__((noipa))

enum { WORDS = 1 << 15, THREADS = 5 };

static volatile int table[WORDS];

SEPARATE static int walk(int stride, int steps) {
    int sum = 0;
    for (int step = 0; step < steps; step++)
        sum += table[step * stride % WORDS];
    return sum;
}

SEPARATE static int near(void) { return walk(1, 3000) + 1; }
SEPARATE static int far(int steps) { return walk(67, steps) + 1; }
SEPARATE static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

SEPARATE static void *work(void *steps) { return (void *)(long)far(*(int *)steps); }

int main(int argc, char **argv) {
    int steps = argc > 1 ? atoi(argv[1]) : 20000;
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        pthread_create(&threads[index], NULL, work, &steps);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
#ifdef EXTRA
    fibonacci(15);
#endif
    return near() + far(steps) != 2;
}
