// Streaming: reads two arrays and writes a third in order, 9 MiB in all. On x86-64, GCC 12 and later use SSE2 for it.

#include "bench.h"

enum { WORDS = 3 << 18, PASSES_A_ROUND = 2 };

// Returns the sum of what it wrote.
__attribute__((noinline)) static uint32_t blend(uint32_t *restrict out, const uint32_t *a, const uint32_t *b) {
    uint32_t sum = 0;
    for (int i = 0; i < WORDS; i++) {
        out[i] = a[i] + 4 * b[i];
        sum += out[i];
    }
    return sum;
}

int main(int argc, char **argv) {
    int size = size_argument(argc, argv);
    static uint32_t arrays[3][WORDS];
    uint32_t sums[3] = {0};
    for (int array = 0; array < 2; array++) {
        for (int i = 0; i < WORDS; i++) {
            arrays[array][i] = next_random();
            sums[array] += arrays[array][i];
        }
    }

    uint32_t checksum = 0;
    for (int pass = 0; pass < size * PASSES_A_ROUND; pass++) {
        int a = pass % 3, b = (pass + 1) % 3, out = (pass + 2) % 3;
        sums[out] = blend(arrays[out], arrays[a], arrays[b]);
        check(sums[out] == sums[a] + 4 * sums[b], "the sum of a blend is the blend of the sums");
        checksum = add_to_checksum(checksum, sums[out]);
    }
    print_checksum(checksum);
}
