/* Runs some threads that each do one kind of work: contexts KIND THREADS [pinned]. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define LINE_WORDS 8
#define EIGHT(code) code code code code code code code code

/* 48 KiB each: more than the cache holds, and few enough pages for the TLB. */
static unsigned rings[9][1536 * LINE_WORDS] __attribute__((aligned(8192)));
static volatile int lock, total;
static int pinned;

/* Each step waits for the one before. */
static void walk(volatile unsigned *ring, unsigned lines) {
    for (unsigned line = 0; line < lines; line++)
        ring[line * LINE_WORDS] = (line + 37) % lines * LINE_WORDS;
    for (unsigned step = 0, at = 0; step < 100000; step++)
        at = ring[at];
}

static void never_stall(void) {
    for (int round = 0; round < 40000; round++)
        __asm__ volatile(EIGHT(EIGHT("addu $8, $8, $9\n"))::: "$8");
}

static void spin(void) {
    for (int round = 0; round < 2000; round++) {
        while (__sync_lock_test_and_set(&lock, 1))
            while (lock)
                ;
        for (int step = 0; step < 20 + round % 50; step++)
            total++;
        __sync_lock_release(&lock);
        for (volatile int step = 0; step < 30 + round % 17; step++)
            ;
    }
}

static char kind;

static void *work(void *number) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(2, &cpus);
    if (pinned && sched_setaffinity(0, sizeof cpus, &cpus) != 0)
        abort();
    switch (kind) {
    case 'm':
        walk(rings[(long)number], 1536);
        break;
    case 'f': /* 24 KiB fit the cache once, but not twice. */
        walk(rings[(long)number], 768);
        break;
    case 'n':
        never_stall();
        break;
    case 's':
        spin();
        break;
    }
    return 0;
}

int main(int argc, char **argv) {
    pthread_t threads[9];
    long count = atoi(argv[2]);
    kind = argv[1][0], pinned = argc > 3;
    for (long number = 0; number < count; number++)
        pthread_create(&threads[number], 0, work, (void *)number);
    for (long number = 0; number < count; number++)
        pthread_join(threads[number], 0);
    /* 2000 rounds of 20 + round % 50 steps. */
    return kind == 's' && total != count * (2000 * 20 + 40 * 1225);
}
