/* Calls step as often as its first argument says, prints the count, and exits with its second argument. */
#include <stdio.h>
#include <stdlib.h>

static volatile int table[4096];

__attribute__((noinline)) void step(int number) { table[number * 67 % 4096] += number; }

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 1;
    for (int number = 0; number < count; number++)
        step(number);
    printf("%d steps\n", count);
    return argc > 2 ? atoi(argv[2]) : 0;
}
