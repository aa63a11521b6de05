/* Memory and branch microbenchmarks like those measured on an AR9344. Each function does STEPS steps. */
#include "freestanding.h"

#define STEPS 32768
#define EIGHT(code) code code code code code code code code

static void *memory[(16 << 20) / 4] __attribute__((aligned(8192)));

/* A permutation of the numbers below 2^bits that looks random. */
static unsigned shuffle(unsigned index, int bits) {
    for (int round = 0; round < 4; round++) {
        index = (index * 0x9e3779b1u + round) & ((1u << bits) - 1);
        index ^= index >> (bits / 2);
    }
    return index;
}

static inline __attribute__((always_inline)) void *chase(void *at) {
    for (int i = 0; i < STEPS / 8; i++) {
        EIGHT(at = *(void *volatile *)at;)
    }
    return at;
}

NOINLINE void *warm_up(void *at) { return chase(at); }

/* Links words of the first 2^bits in a random order, and walks on until the cache holds none that was just written. */
NOINLINE void *link_randomly(int bits) {
    for (unsigned i = 0; i < 2 * STEPS; i++)
        memory[shuffle(i, bits)] = &memory[shuffle(i + 1, bits)];
    return warm_up(&memory[shuffle(0, bits)]);
}

#define CHASE(name)                                                                                                    \
    __attribute__((noipa)) void *name(void *at) { return chase(at); }
CHASE(chase_16k)
CHASE(chase_64k)
CHASE(chase_128k)
CHASE(chase_256k)
CHASE(chase_512k)
CHASE(chase_1m)
CHASE(chase_4m)
CHASE(chase_16m)
CHASE(chase_in_order)

NOINLINE unsigned chase_indexes(volatile unsigned *table, unsigned at) {
    for (int i = 0; i < STEPS / 8; i++) {
        EIGHT(at = table[at];)
    }
    return at;
}

/* Passes over 128 KiB, which the TLB covers and the cache does not. */
#define SWEEP(name, stride, access)                                                                                    \
    __attribute__((noipa)) void name(volatile unsigned *start) {                                                       \
        for (int pass = 0; pass < STEPS * stride / (128 << 10); pass++)                                                \
            for (volatile unsigned *at = start; at < start + (128 << 10) / 4; at += 8 * stride / 4)                    \
                _Pragma("GCC unroll 8") for (int i = 0; i < 8; i++) access(at[i * stride / 4]);                        \
    }
#define READ(word) (void)word
#define WRITE(word) word = 0
SWEEP(read_words, 4, READ)
SWEEP(read_lines, 32, READ)
SWEEP(write_words, 4, WRITE)
SWEEP(write_lines, 32, WRITE)

/* No line comes twice in 4096 steps, and none follows its neighbour. */
NOINLINE void read_scattered_lines(volatile unsigned *start) {
    for (unsigned i = 0; i < STEPS; i++)
        (void)start[i * 1237 % 4096 * 8];
}

NOINLINE void read_cached(volatile unsigned *start) {
    for (int i = 0; i < STEPS / 64; i++) {
        EIGHT(EIGHT((void)start[1];))
    }
}

NOINLINE void fill_outcomes(unsigned mask, unsigned base) {
    for (unsigned i = 0, random = 1; i < 16384; i++) {
        random = random * 1664525 + 1013904223;
        ((volatile char *)memory)[i] = base + (random >> 31 & mask);
    }
}

/* Each outcome is loaded a step ahead, so that the branch does not wait for it. */
#define FOLLOW(name)                                                                                                   \
    __attribute__((noipa)) void name(volatile char *outcomes) {                                                        \
        for (unsigned i = 0, outcome = 0; i < STEPS; i++) {                                                            \
            unsigned next = outcomes[i % 16384];                                                                       \
            __asm__ volatile(".set push; .set noreorder; beqz %0, 1f; nop; nop; 1: .set pop" ::"r"(outcome));          \
            outcome = next;                                                                                            \
        }                                                                                                              \
    }
FOLLOW(branch_always)
FOLLOW(branch_never)
FOLLOW(branch_randomly)

int main(void) {
    void *(*const chases[])(void *) = {chase_16k, 0, chase_64k, chase_128k, chase_256k, chase_512k,
                                       chase_1m,  0, chase_4m,  0,          chase_16m};
    for (int i = 0; i < 11; i++)
        if (chases[i])
            chases[i](link_randomly(12 + i));
    for (int line = 0; line < 4096; line++)
        memory[line * 8] = &memory[(line + 1) % 4096 * 8];
    chase_in_order(warm_up(memory));
    read_scattered_lines((void *)memory);
    read_words((void *)memory);
    read_lines((void *)memory);
    write_lines((void *)memory);
    write_words((void *)memory);
    read_cached((void *)memory);
    chase_indexes((void *)memory, 0);
    fill_outcomes(0, 0);
    branch_always((void *)memory);
    fill_outcomes(0, 1);
    branch_never((void *)memory);
    fill_outcomes(1, 0);
    branch_randomly((void *)memory);
    return 0;
}
