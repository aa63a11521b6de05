// A little of everything that can stall, on three threads with a sleep in between, short enough to record whole.
#include <pthread.h>
#include <time.h>

static volatile unsigned lines[3][16][8];
static volatile float real = 3;

static __attribute__((noipa)) void *work(void *number) {
    unsigned value = 12345;
    for (int step = 0; step < 48; step++) {
        value = value * value + lines[(long)number][step % 16][0];
        if (value & 64)
            lines[(long)number][step % 16][1] = value / (step + 1);
    }
    real = real * real / 3;
    return 0;
}

// Its save and restore take a cycle for each register.
static __attribute__((noipa, mips16)) void after_sleep(void) {
    __asm__ volatile("" : : : "$16", "$17");
    work(0);
    lines[0][0][0]++;
}

int main(void) {
    pthread_t threads[2];
    for (long number = 1; number < 3; number++)
        pthread_create(&threads[number - 1], 0, work, (void *)number);
    work(0);
    for (int number = 0; number < 2; number++)
        pthread_join(threads[number], 0);
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, 0);
    after_sleep();
    return 0;
}
