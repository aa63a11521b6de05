/* Calls between MIPS16 and MIPS32 code, with each way of passing arguments. Build it with -mips16. */
#include <stdio.h>
#include <stdlib.h>

#define NARROW __attribute__((noipa, mips16))
#define WIDE __attribute__((noipa, nomips16))

static volatile int sink;

NARROW int narrow_leaf(int x) { return x * 3 + 1; }
WIDE int wide_leaf(int x) { return x * 5 + 2; }

/* MIPS16 code cannot reach the FPU, so stubs move these arguments and results between the register files. */
NARROW double narrow_real(double x) { return x + 0.5; }
WIDE double wide_real(double x) { return x * 2; }
WIDE void wide_sink(double x) { sink += (int)x; }

NARROW int by_pointer(int x) {
    switch (x) {
    case 0:
        return sink;
    case 1:
        return sink * 7;
    case 2:
        return sink - 1234567;
    case 3:
        return sink << 2;
    case 4:
        return sink ^ 5;
    case 5:
        return sink / 3;
    default:
        return -1;
    }
}

static int (*volatile pointer)(int) = by_pointer;

NARROW double narrow_caller(int x) {
    wide_sink(x);
    return wide_real(wide_leaf(x) + narrow_leaf(x) + atoi("7"));
}

WIDE double wide_caller(int x) { return narrow_real(narrow_leaf(x) + atoi("9")) + pointer(x); }

NARROW int main(void) {
    double sum = 0;
    for (int round = 0; round < 7; round++)
        sum += narrow_caller(round) + wide_caller(round);
    printf("%.2f\n", sum);
    return 0;
}
