// MIPS16 code that calls MIPS32 code, while another thread takes turns with it and a MIPS16 handler interrupts it.
#include "tasks.h"

static volatile int ticks;

static __attribute__((noipa, nomips16)) unsigned wide(unsigned value) { return value * 7 + 1; }

static __attribute__((noipa, mips16)) unsigned narrow(unsigned sum) {
    for (unsigned i = 0; i < 2000; i++)
        sum = sum & 4 ? wide(sum) : sum + (i ^ sum >> 3);
    return sum;
}

static __attribute__((mips16)) void count_tick(int number) {
    if (++ticks == 50)
        tick_every(ITIMER_REAL, 0);
}

static void *repeat(void *expected) {
    while (ticks < 50)
        CHECK(narrow(1) == (unsigned)expected);
    return NULL;
}

static void run(void) {
    unsigned expected = narrow(1);
    signal(SIGALRM, count_tick);
    tick_every(ITIMER_REAL, 50);
    pthread_t other = start(repeat, expected);
    repeat((void *)expected);
    join(other);
}
