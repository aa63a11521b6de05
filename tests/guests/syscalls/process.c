// Identity, limits, time, futexes and the bookkeeping of signals.
#include "check.h"
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <time.h>

static void identity(void) {
    char name[16], first[32], second[32];
    struct utsname system;
    struct sysinfo memory;
    uid_t real, effective, saved;
    cpu_set_t processors;
    CHECK(getpid() == gettid() && getppid() != getpid() && getpgid(0) == getpgrp() && kill(getpid(), 0) == 0);
    CHECK(getresuid(&real, &effective, &saved) == 0 && real == getuid() && effective == getauxval(AT_EUID));
    CHECK(uname(&system) == 0 && strcmp(system.sysname, "Linux") == 0 && getauxval(AT_PAGESZ) == 4096);
    CHECK(sysinfo(&memory) == 0 && memory.procs > 0 && memory.mem_unit > 0);
    // qemu-user cuts the host's numbers of bytes down to 32 bits.
    CHECK(memory.totalram >= memory.freeram || (sizeof(long) == 4 && memory.mem_unit == 1));
    CHECK(sched_getaffinity(0, sizeof processors, &processors) == 0 && CPU_COUNT(&processors) > 0);
    CHECK(prctl(PR_SET_NAME, "a rather long name") == 0 && prctl(PR_GET_NAME, name) == 0);
    CHECK(strcmp(name, "a rather long n") == 0);
    CHECK(getrandom(first, 32, 0) == 32 && getrandom(second, 32, 0) == 32 && memcmp(first, second, 32) != 0);

    struct rlimit limit = {100, 200};
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0 && sysconf(_SC_OPEN_MAX) == 100);
    FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 100}), EINVAL);
}

static long long nanoseconds(clockid_t clock) {
    struct timespec now;
    CHECK(clock_gettime(clock, &now) == 0);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void clocks(void) {
    const struct timespec moment = {0, 2000000};
    struct timeval calendar, timeout = {0, 2000};
    int word = 1;
    long long start = nanoseconds(CLOCK_MONOTONIC), busy = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    CHECK(nanosleep(&moment, NULL) == 0 && select(0, NULL, NULL, NULL, &timeout) == 0 && timeout.tv_usec == 0);
    FAILS(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, &moment), ETIMEDOUT);
    CHECK(nanoseconds(CLOCK_MONOTONIC) - start >= 6000000 && nanoseconds(CLOCK_PROCESS_CPUTIME_ID) > busy);
    FAILS(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL), EAGAIN);
    CHECK(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1) == 0);

    long long end = nanoseconds(CLOCK_REALTIME) + 2000000;
    struct timespec until = {end / 1000000000, end % 1000000000};
    CHECK(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL) == 0 && nanoseconds(CLOCK_REALTIME) >= end);
    CHECK(gettimeofday(&calendar, NULL) == 0 && calendar.tv_sec >= until.tv_sec && time(NULL) >= until.tv_sec - 1);
    FAILS(nanosleep(&(struct timespec){0, 1000000000}, NULL), EINVAL);
    FAILS(syscall(SYS_clock_gettime, 99, &until), EINVAL);
}

static void signals(void) {
    static char room[65536];
    struct sigaction action = {.sa_handler = exit, .sa_flags = SA_RESTART | SA_SIGINFO}, old;
    sigset_t set, pending;
    stack_t stack;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, 40);
    action.sa_mask = set;
    CHECK(sigaction(SIGUSR2, &action, NULL) == 0 && sigaction(SIGUSR2, NULL, &old) == 0 && old.sa_handler == exit);
    CHECK((old.sa_flags & action.sa_flags) == action.sa_flags && sigismember(&old.sa_mask, 40));
    FAILS(sigaction(SIGSTOP, &action, NULL), EINVAL);

    CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0 && raise(SIGUSR1) == 0 && sigpending(&pending) == 0);
    CHECK(sigismember(&pending, SIGUSR1) && !sigismember(&pending, SIGBUS));
    CHECK(signal(SIGUSR1, SIG_IGN) == SIG_DFL && sigprocmask(SIG_UNBLOCK, &set, &set) == 0 && sigismember(&set, 40));
    CHECK(raise(SIGCHLD) == 0 && raise(SIGWINCH) == 0);

    CHECK(sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, &stack) == 0 && stack.ss_flags == SS_DISABLE);
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == room && stack.ss_size == sizeof room && !stack.ss_flags);
}

static void run(void) {
    identity();
    clocks();
    signals();
}
