/* Functions for the options that name one. Each round of `spin` is one call of `tick`. */
#include "../freestanding.h"

/* Valgrind reads no symbols from a program without initialised data. */
static volatile unsigned sink = 1;

NOINLINE void tick(void) { sink++; }

NOINLINE void spin(int rounds) {
    while (rounds--)
        tick();
    sink++;
}

NOINLINE void inner(void) {
    spin(5);
    sink++;
}

NOINLINE void descend(int depth) {
    spin(10);
    if (depth)
        descend(depth - 1);
    else
        inner();
    sink++;
}

NOINLINE void unused(void) { sink++; }

static inline __attribute__((always_inline)) void melted(void) { sink += 3; }

static inline __attribute__((always_inline)) void halved(void) { sink += 5; }
static void (*volatile whole)(void) = halved;

int main(void) {
    spin(100);
    descend(2);
    spin(1000);
    melted();
    halved();
    whole();
    descend(0);
    spin(10000);
    return 0;
}
