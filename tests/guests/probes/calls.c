// Calls whose arguments, results and number are known.
#include <setjmp.h>
#include <stdlib.h>

#define KEPT __attribute__((noipa))

static jmp_buf landing;
volatile int sink;

KEPT int fib(int n) {
    int sum = n < 2 ? n : fib(n - 1) + fib(n - 2);
    return sink = sum;
}

KEPT long long mixed(signed char small, long long wide, unsigned short half, double real, int last, unsigned high) {
    return small + wide + half + (int)real + last + high;
}

KEPT int is_odd(unsigned n);
KEPT int is_even(unsigned n) { return n == 0 ? 1 : is_odd(n - 1); }
KEPT int is_odd(unsigned n) { return n == 0 ? 0 : is_even(n - 1); }

// Its first instruction is the top of its loop.
KEPT void drain(volatile int *count) {
    while (--*count) {
    }
}

KEPT int risky(int value) {
    if (value & 1)
        longjmp(landing, 1);
    return -value;
}

KEPT int safe(int value) { return 100; }

// The same call returns from `safe` just after `risky` has left it by longjmp.
KEPT void attempt(int (*action)(int), int value) {
    if (setjmp(landing) == 0)
        action(value);
    sink++;
}

// On i386, its arguments come in registers.
static __attribute__((noinline)) int local(int first, int second) { return first - second; }

int main(int argc, char **argv) {
    volatile int count = 5;
    fib(4);
    mixed(-3, -5000000000, 65535, 2.5, -1, 4000000000);
    is_even(3);
    drain(&count);
    for (int value = 0; value < 4; value++) {
        attempt(risky, value);
        attempt(safe, value);
    }
    sink += local(argc + 6, argc + 8);
    sink += local(argc, argc - 1);
    for (int i = 0; i < 3; i++)
        sink += i; // counted line
    return strtol("-42", NULL, 10) + 42;
}
