// Known numbers of calls in two threads, a child process and signal handlers.
#include "tasks.h"

#define SEPARATE __attribute__((noipa))

static volatile int sink;
static sigjmp_buf escape;

static SEPARATE void leaf(void) { sink++; }

static SEPARATE void repeat(long times) {
    while (times--)
        leaf();
    sink++;
}

static SEPARATE void inner_handler(int number, siginfo_t *info, void *context) { repeat(1), sink++; }

static SEPARATE void outer_handler(int number, siginfo_t *info, void *context) { raise(SIGUSR2), sink++; }

static SEPARATE void escaping_handler(int number, siginfo_t *info, void *context) { siglongjmp(escape, 1); }

static SEPARATE void after_signals(void) { sink++; }

static SEPARATE void *worker(void *times) {
    static __thread char alternate[1 << 15];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    repeat((long)times);
    raise(SIGUSR1);
    raise(SIGUSR1);
    after_signals();
    return NULL;
}

static SEPARATE void crash(void) { *(volatile int *)(long)(sink & 0) = sink, sink++; }

static SEPARATE void after_jump(void) { sink++; }

static SEPARATE void run(void) {
    handle(SIGUSR1, outer_handler, 0);
    handle(SIGUSR2, inner_handler, SA_ONSTACK);
    pthread_t one = start(worker, 30000), two = start(worker, 50000);
    join(one), join(two);

    char alternate[1 << 15];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    for (volatile int flags = 0; flags <= SA_ONSTACK; flags += SA_ONSTACK) {
        handle(SIGSEGV, escaping_handler, flags);
        if (!sigsetjmp(escape, 1))
            crash();
        after_jump();
    }

    pid_t child = fork();
    if (child == 0) {
        repeat(700);
        _exit(0);
    }
    CHECK(status_of(child) == 0);
}
