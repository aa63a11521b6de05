// What the guests that test threads, signals and processes share.
#include "../syscalls/check.h"
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#define MILLISECOND 1000000LL

// qemu-user has no robust lists and cannot start a foreign program, among other things.
static inline int under_qemu(void) { return getenv("UNDER_QEMU") != NULL; }

static inline pthread_t start(void *(*work)(void *), long argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, (void *)argument) == 0);
    return thread;
}

static inline long join(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return (long)result;
}

static inline long long nanoseconds(clockid_t clock) {
    struct timespec now;
    CHECK(clock_gettime(clock, &now) == 0);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline struct timespec from_now(clockid_t clock, int milliseconds) {
    long long then = nanoseconds(clock) + milliseconds * MILLISECOND;
    return (struct timespec){then / 1000000000, then % 1000000000};
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    CHECK(sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, NULL) == 0);
}

static inline sigset_t only(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static inline void mask(int how, int number) {
    sigset_t set = only(number);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static inline int is_blocked(int number) {
    sigset_t set;
    pthread_sigmask(SIG_BLOCK, NULL, &set);
    return sigismember(&set, number);
}

// With 0 it stops the timer.
static inline void tick_every(int which, long microseconds) {
    CHECK(setitimer(which, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL) == 0);
}

static inline int status_of(pid_t child) {
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}
