// Behaviour that the tests judge from outside, chosen by the first argument.
#include "tasks.h"
#include <dlfcn.h>

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static __attribute__((noipa)) void take_both(pthread_mutex_t *first, pthread_mutex_t *second) {
    pthread_mutex_lock(first);
    pthread_barrier_wait(&barrier);
    CHECK(pthread_mutex_lock(second) == 0);
}

static void *right_to_left(void *unused) { return take_both(&right, &left), unused; }

static void deadlock(char **args) {
    // A timer that nobody hears must not keep the run alive.
    signal(SIGALRM, SIG_IGN);
    tick_every(ITIMER_REAL, 1000);
    pthread_barrier_init(&barrier, NULL, 2);
    start(right_to_left, 0);
    take_both(&left, &right);
}

static void *meet(void *unused) { return pthread_barrier_wait(&barrier), unused; }

static void crowd(char **args) {
    int count = atoi(args[0]);
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 17);
    pthread_barrier_init(&barrier, NULL, count);
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], &attributes, meet, NULL) == 0);
    for (int i = 0; i < count; i++)
        join(threads[i]);
}

static void mappings(char **args) {
    int count = atoi(args[0]);
    char **pages = calloc(count, sizeof *pages);
    for (int i = 0; i < count; i++)
        pages[i] = mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < count; i++)
        CHECK(*pages[i] == 0 && munmap(pages[i], 4096) == 0);
}

static void too_many(char **args) {
    int count = 0;
    for (pid_t child; (child = vfork()) >= 0; count++)
        if (child == 0)
            _exit(0);
    CHECK(errno == EAGAIN);
    printf("%d\n", count);
}

static void processors(char **args) {
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0);
    int count = CPU_COUNT(&set);
    CPU_ZERO(&set);
    CPU_SET(count, &set);
    FAILS(sched_setaffinity(0, sizeof set, &set), EINVAL);
    CPU_SET(count - 1, &set);
    CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
    printf("%d %d %ld\n", count, sched_getcpu(), sysconf(_SC_NPROCESSORS_ONLN));
}

static void orphans(char **args) {
    if (fork() == 0) {
        sleep(1);
        printf("adopted by %d\n", getppid());
        fflush(stdout);
        for (;;)
            sleep(1);
    }
    if (fork() == 0)
        *(volatile int *)16 = 0;
    exit(3);
}

static void replace(char **args) { FAILS(execv(args[0], args), ENOEXEC); }

static void libraries(char **args) {
    void *previous = NULL;
    for (; *args; args++) {
        void *library = dlopen(*args, RTLD_LAZY);
        int (*entry)(void) = dlsym(library, "entry");
        CHECK(previous == NULL || previous == entry);
        printf("%d\n", entry());
        CHECK(dlclose(library) == 0);
        previous = entry;
    }
}

static char **arguments;

static __attribute__((constructor)) void keep(int argc, char **argv) { arguments = argv; }

static void run(void) {
#define WAY(name)                                                                                                      \
    if (strcmp(arguments[1], #name) == 0)                                                                              \
    name(arguments + 2)
    WAY(deadlock);
    WAY(crowd);
    WAY(mappings);
    WAY(too_many);
    WAY(processors);
    WAY(orphans);
    WAY(replace);
    WAY(libraries);
}
