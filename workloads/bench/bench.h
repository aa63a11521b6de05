// What the benchmark programs share. Each takes one optional argument, its size, and runs that many rounds of about
// four million x86-64 instructions. It checks its own results and prints a checksum that is the same on every target.

#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_SIZE = 100, LARGEST_SIZE = 1000000 };

static inline int size_argument(int argc, char **argv) {
    if (argc < 2)
        return DEFAULT_SIZE;
    char *end;
    long size = strtol(argv[1], &end, 10);
    if (argc > 2 || *end || size < 1 || size > LARGEST_SIZE) {
        fprintf(stderr, "usage: %s [SIZE from 1 to %d]\n", argv[0], LARGEST_SIZE);
        exit(2);
    }
    return (int)size;
}

// Xorshift from a fixed seed, since rand() differs between C libraries.
static inline uint32_t next_random(void) {
    static uint32_t state = 0x2545f491;
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return state;
}

static inline uint32_t add_to_checksum(uint32_t checksum, uint32_t value) { return checksum * 31 + value; }

static inline void print_checksum(uint32_t checksum) { printf("%08" PRIx32 "\n", checksum); }

static inline void check(bool holds, const char *claim) {
    if (!holds) {
        fprintf(stderr, "check failed: %s\n", claim);
        exit(1);
    }
}
