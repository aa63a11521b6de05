// Markers with arguments in every kind of place. It loads the library in argv[1] twice, once in a child, and exits with
// the number of times that its marker was enabled.
#include <dlfcn.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pwb.h"

int table[] = {10, 11, -12};
static short hidden = -300;

__attribute__((noipa)) void report(int index, signed char small, long long wide, double real) {
    volatile unsigned high = 4000000000;
    DTRACE_PROBE6(app, values, table[index], small, wide, hidden, high, -7);
    DTRACE_PROBE1(app, real, real);
    hidden++;
}

static int use(const char *path, int value) {
    void *library = dlopen(path, RTLD_NOW);
    int enabled = ((int (*)(int))dlsym(library, "plug"))(value);
    dlclose(library);
    return enabled;
}

int main(int argc, char **argv) {
    int status;
    report(2, -3, -5000000000, 2.5);
    PWB_MARK("bare");
    PWB_MARK("six values", argc, -2, 3, 4, 5, table[1]);
    PWB_TRACK(table, sizeof table);
    int enabled = use(argv[1], 1);
    if (fork() == 0)
        return use(argv[1], 2);
    wait(&status);
    return enabled + WEXITSTATUS(status);
}
