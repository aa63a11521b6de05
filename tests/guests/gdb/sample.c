// Something of each kind for GDB to look at. An argument chooses another way to end.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

volatile int total, bonus, spins, *nowhere;

__attribute__((noipa)) int triple(int number) { return 3 * number; }

__attribute__((noipa)) double scale(double value) { return value * 2.5; }

__attribute__((noipa)) void add(int number) {
    int tripled = triple(number);
    total += tripled;
}

__attribute__((noipa)) void crash(void) { *nowhere = 1; }

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "fork") == 0 && fork() == 0) {
        add(100);
        return 0;
    }
    wait(NULL);
    for (int number = 1; number <= 4; number++)
        add(number);
    printf("%d %.2f\n", total, scale(1.5));
    puts("ready");
    fflush(stdout);
    if (strcmp(mode, "crash") == 0)
        crash();
    if (strcmp(mode, "abort") == 0)
        abort();
    if (strcmp(mode, "read") == 0)
        getchar();
    while (strcmp(mode, "spin") == 0 && !bonus)
        spins++;
    return 7 + bonus;
}
