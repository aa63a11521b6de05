/* Calls that are hard to follow. The first argument picks one; `after` must then be main's own call. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noipa))

static volatile int sink;
static jmp_buf escape;

NOINLINE void work(int rounds) {
    while (rounds--)
        sink++;
}

NOINLINE void after(void) { work(1000), sink++; }

NOINLINE int fib(int n) { return sink = n < 2 ? n : fib(n - 1) + fib(n - 2); }

NOINLINE int odd(int n);
NOINLINE int even(int n) { return n == 0 ? 1 : odd(n - 1); }
NOINLINE int odd(int n) { return n == 0 ? 0 : even(n - 1); }

NOINLINE void pong(int n);
NOINLINE void ping(int n) { n ? pong(n - 1) : work(5000), sink++; }
NOINLINE void pong(int n) { ping(n), sink++; }

NOINLINE void dive(int depth) { depth ? dive(depth - 1) : longjmp(escape, 1), sink++; }

NOINLINE void x(void) { sink++; }
NOINLINE void y(void) { sink--; }
NOINLINE void helper(void (*next)(void)) { next(), sink++; }
NOINLINE void a(void) { helper(x), sink++; }
NOINLINE void b(void) { helper(y), sink++; }

NOINLINE int compare(const void *left, const void *right) { return atoi(*(char **)left) - atoi(*(char **)right); }

int main(int argc, char **argv) {
    char *words[] = {"2", "1"};
    switch (argv[argc - 1][0]) {
    case 'f':
        sink = fib(15);
        break;
    case 't':
        sink = even(1000000);
        break;
    case 'm':
        ping(10);
        break;
    case 'l':
        for (volatile int round = 0; round < 3; round++)
            if (!setjmp(escape))
                dive(5);
        break;
    case 'p':
        a(), b();
        break;
    case 'q':
        for (int round = 0; round < 3; round++)
            qsort(words, 2, sizeof *words, compare);
        break;
    }
    after();
    return sink & 0;
}
