/* Direct and mutual recursion, and a callback from the C library. It is linked with descend.c. */
#include <stdlib.h>

#include "step.h"

#define NOINLINE __attribute__((noipa))

volatile int sink;

NOINLINE void work(int rounds) {
    while (rounds--)
        sink++;
}

NOINLINE void bounce(int depth) { descend(depth - 1), sink++; }

NOINLINE int fib(int n) { return sink = n < 2 ? n : fib(n - 1) + fib(n - 2); }

NOINLINE int compare(const void *left, const void *right) { return *(int *)left - *(int *)right; }

int main(void) {
    int pair[] = {2, 1};
    for (int round = 0; round < 3; round++)
        qsort(pair, 2, sizeof *pair, compare);
    fib(10);
    descend(4);
    work(100);
    return sink & 0;
}
