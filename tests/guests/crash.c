/* Ends badly, two calls deep, in the way that its argument names. */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noipa))

static volatile int zero;

NOINLINE int inner(char how) {
    switch (how) {
    case 's':
        return *(volatile int *)(long)(zero + 0x10);
    case 'd':
        return 7 / zero;
    case 'j':
        return ((int (*)(void))(long)zero)() + 1;
    case 'a':
        abort();
    default:
        puts("spinning");
        fflush(stdout);
        for (;;)
            zero++;
    }
}

NOINLINE int relay(void) { return inner('s'); }

NOINLINE int outer(char how) { return (how == 't' ? relay() : inner(how)) + 1; }

int main(int argc, char **argv) { return outer(argv[argc - 1][0]) + 1; }
