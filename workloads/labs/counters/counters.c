// Counts two events of a piece of work with the 34K's own counters.
//
//     counters EVEN ODD [ROUNDS]
//
// EVEN and ODD are the numbers of the events for counters 0 and 1. The work is always the same, half of it a walk
// through memory and half of it branches, and it changes from one to the other ROUNDS times.

#include <pwb.h>
#include <stdio.h>
#include <stdlib.h>

// Keeps a function whole, so that it has a row of its own in the profile.
#define SEPARATE __attribute__((noipa))

enum { WALK_STEPS = 30000, DECIDE_STEPS = 130000 };
// Twice the data cache, with one word used in each line of 32 bytes.
enum { LINES = 2048, LINE_WORDS = 8 };
// Fields of PerfCtl, the register that controls a counter.
enum { EVENT_SHIFT = 5, IN_USER_MODE = 8 };

static volatile uint32_t ring[LINES * LINE_WORDS], heads;

// Each load misses the cache, and gives the address of the next.
SEPARATE static uint32_t walk(uint32_t at, int steps) {
    while (steps-- > 0)
        at = ring[at];
    return at;
}

// Branches on tosses of a coin.
SEPARATE static uint32_t decide(uint32_t state, int steps) {
    while (steps-- > 0) {
        state = state * 1664525 + 1013904223;
        if (state >> 31)
            heads = state;
    }
    return state;
}

SEPARATE static void work(int rounds) {
    uint32_t at = 0, state = 1;
    for (int round = 0; round < rounds; round++) {
        at = walk(at, WALK_STEPS / rounds);
        state = decide(state, DECIDE_STEPS / rounds);
    }
}

int main(int argc, char **argv) {
    int rounds = argc > 3 ? atoi(argv[3]) : 1;
    if (argc < 3 || rounds < 1) {
        fputs("usage: counters EVEN ODD [ROUNDS]\n", stderr);
        return 2;
    }
    uint32_t even = atoi(argv[1]), odd = atoi(argv[2]);
    for (int line = 0; line < LINES; line++)
        ring[line * LINE_WORDS] = (line + 1) % LINES * LINE_WORDS;

    // Each of these calls is one mtc0 or mfc0 instruction, on register 25 of coprocessor 0.
    pwb_write_perfcnt(0, 0);
    pwb_write_perfcnt(1, 0);
    pwb_write_perfctl(0, even << EVENT_SHIFT | IN_USER_MODE);
    pwb_write_perfctl(1, odd << EVENT_SHIFT | IN_USER_MODE);
    work(rounds);
    pwb_write_perfctl(0, 0);
    pwb_write_perfctl(1, 0);
    uint32_t counts[2] = {pwb_read_perfcnt(0), pwb_read_perfcnt(1)};

    printf("counter 0, event %u: %u\n", even, counts[0]);
    printf("counter 1, event %u: %u\n", odd, counts[1]);
    return 0;
}
