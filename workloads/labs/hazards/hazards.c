// Runs the loops of loops.S over 4,000 words from 0 to 255, 25 times: 100,000 words in all.
//
//     hazards random|sorted|alternating

#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { WORDS = 4000, PASSES = 25 };

typedef uint32_t loop(const uint32_t *start, const uint32_t *end);
loop sum_plain, sum_scheduled, hash_multiply, hash_shift, large_branch, large_mask;

// 16 KB, which stay in the data cache.
static uint32_t words[WORDS];

// In each order, about half of the words are 128 or more.
static __attribute__((noipa)) int fill(const char *order) {
    int is_sorted = !strcmp(order, "sorted"), alternates = !strcmp(order, "alternating");
    uint32_t state = 1;
    for (int i = 0; i < WORDS; i++) {
        state = state * 1664525 + 1013904223;
        words[i] = is_sorted ? i * 256u / WORDS : alternates ? i % 2 * 128 + (state >> 25) : state >> 24;
    }
    return is_sorted || alternates || !strcmp(order, "random");
}

// Runs two loops that must give the same result.
static __attribute__((noipa)) int compare(const char *name, loop *first, loop *second) {
    uint32_t results[2];
    for (int pass = 0; pass < PASSES; pass++) {
        results[0] = first(words, words + WORDS);
        results[1] = second(words, words + WORDS);
    }
    printf("%-5s %10u %10u%s\n", name, results[0], results[1], results[0] == results[1] ? "" : "  differ!");
    return results[0] != results[1];
}

int main(int argc, char **argv) {
    if (argc != 2 || !fill(argv[1])) {
        fputs("usage: hazards random|sorted|alternating\n", stderr);
        return 2;
    }
    int wrong = compare("sum", sum_plain, sum_scheduled);
    wrong |= compare("hash", hash_multiply, hash_shift);
    return wrong | compare("large", large_branch, large_mask);
}
