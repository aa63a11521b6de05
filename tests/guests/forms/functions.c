/* Prints what the x87's functions make of so many seeded operands: the name, the operands, the status word, and the
 * top two registers. */
#include "operands.h"

#include <stdio.h>
#include <stdlib.h>

union extended {
    long double value;
    uint64_t words[2];
};

static void print(union extended number) {
    printf(" %04x%016llx", (uint16_t)number.words[1], (unsigned long long)number.words[0]);
}

/* Outside the limit, the manuals leave the result open. */
#define TRY(name, limit)                                                                                               \
    for (int round = 0; round < atoi(argv[1]); round++) {                                                              \
        union extended x, y, first, second;                                                                            \
        uint16_t control = 0x7f | (2 + below(2)) << 8 | below(4) << 10, status;                                        \
        do                                                                                                             \
            edgy_extended(x.words);                                                                                    \
        while (__builtin_fabsl(x.value) > limit);                                                                      \
        edgy_extended(y.words);                                                                                        \
        __asm__ volatile("fninit; fldcw %3; fld1; fldt %5; fldt %4;" name "; fnstsw %0; fstpt %1; fstpt %2; fninit"    \
                         : "=m"(status), "=m"(first), "=m"(second)                                                     \
                         : "m"(control), "m"(x), "m"(y));                                                              \
        printf(name);                                                                                                  \
        print(x), print(y), printf(" %04x", status), print(first), print(second);                                      \
        putchar('\n');                                                                                                 \
    }

int main(int argc, char **argv) {
    const long double none = __builtin_infl();
    TRY("f2xm1", 1)
    TRY("fyl2x", none)
    TRY("fyl2xp1", 0.29)
    TRY("fpatan", none)
    TRY("fsin", none)
    TRY("fcos", none)
    TRY("fsincos", none)
    TRY("fptan", none)
}
