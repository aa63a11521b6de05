/* A loop with a call, a branch, an inlined function and some recursion. Tests name its lines by their text. */
#include "freestanding.h"

static volatile int table[4096], turns = 200; /* Valgrind reads no symbols unless there is a data segment. */

static inline int square(int x) { return x * x; }

NOINLINE int leaf(int i) { return table[i * 16]; }

NOINLINE int depth(int n) {
    if (n > 0)
        table[n] = depth(n - 1);
    return n;
}

NOINLINE int walk(int n) {
    int total = 0; /* clang-format off */
    for (int i = 0; i < n; i++) {
	if (i % 4 == 0)
	    total += leaf(i);
	total ^= square(table[i]);
    } /* clang-format on */ /* A test needs those tabs. */
    if (total == 12345)
        total = leaf(1) + leaf(2) + leaf(3);
    return total;
}

/* Callgrind's summary shows one indirect branch where there was none, so there is one. */
static int (*volatile descend)(int) = depth;

int main(void) { return walk(turns) + descend(5) - 5; }
