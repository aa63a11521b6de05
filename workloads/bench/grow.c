// Does COUNT of one kind of work, to show how pwb's time and memory grow with it. It prints how many it managed.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))

APART static long step(long done) { return done + 1; }

static long calls(long count) {
    long done = 0;
    while (done < count)
        done = step(done);
    return done;
}

APART static long depth(long count) { return count ? step(depth(count - 1)) : 0; }

// A path takes one of eight functions at each of eight levels, chosen by the octal digits of its number.
#define EIGHT(f, level) f(level##0) f(level##1) f(level##2) f(level##3) f(level##4) f(level##5) f(level##6) f(level##7)
#define FORKS(f) EIGHT(f, 0) EIGHT(f, 1) EIGHT(f, 2) EIGHT(f, 3) EIGHT(f, 4) EIGHT(f, 5) EIGHT(f, 6) EIGHT(f, 7)
#define DEFINE(name)                                                                                                   \
    APART static long fork##name(long path, int level) { return follow(path, level) + 1; }
#define NAME(name) fork##name,
enum { LEVELS = 8 };

static long (*const forks[8 * LEVELS])(long, int);

static inline __attribute__((always_inline)) long follow(long path, int level) {
    return level == LEVELS ? 0 : forks[8 * level + (path >> 3 * (LEVELS - 1 - level) & 7)](path, level + 1);
}

FORKS(DEFINE)
static long (*const forks[])(long, int) = {FORKS(NAME)};

static long paths(long count) {
    long levels = 0;
    for (long path = 0; path < count; path++)
        levels += follow(path, 0);
    return levels / LEVELS;
}

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

static void *wait_at_gate(void *unused) {
    pthread_rwlock_rdlock(&gate);
    return unused;
}

// All are alive at once.
static long threads(long count) {
    pthread_t *all = calloc(count, sizeof *all);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    pthread_rwlock_wrlock(&gate);
    long made = 0;
    while (made < count && pthread_create(&all[made], &small, wait_at_gate, NULL) == 0)
        made++;
    pthread_rwlock_unlock(&gate);
    for (long index = 0; index < made; index++)
        pthread_join(all[index], NULL);
    return made;
}

static long processes(long count) {
    long made = 0;
    for (; made < count; made++) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        if (child < 0 || wait(NULL) != child)
            break;
    }
    return made;
}

// In MiB, with every page touched.
static long heap(long count) {
    long made = 0;
    for (volatile char *block; made < count && (block = malloc(1 << 20)); made++)
        for (int offset = 0; offset < 1 << 20; offset += 4096)
            block[offset] = 1;
    return made;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        long (*run)(long);
    } kinds[] = {{"calls", calls},     {"depth", depth},         {"paths", paths},
                 {"threads", threads}, {"processes", processes}, {"heap", heap}};
    for (size_t kind = 0; argc == 3 && kind < sizeof kinds / sizeof *kinds; kind++) {
        if (strcmp(argv[1], kinds[kind].name) == 0) {
            long count = atol(argv[2]), done = kinds[kind].run(count);
            printf("%ld\n", done);
            return done != count;
        }
    }
    fprintf(stderr, "usage: %s calls|depth|paths|threads|processes|heap COUNT\n", argv[0]);
    return 2;
}
