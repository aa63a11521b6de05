// Handlers, masks, alternate stacks, queues and interrupted calls.
#include "tasks.h"
#include <poll.h>
#include <sys/signalfd.h>

static volatile int count, values[4], was_blocked;
static siginfo_t last;
static int ends[2];

static void plain(int number) {
    count++;
    was_blocked = is_blocked(number) + 2 * is_blocked(SIGRTMIN + 9);
}

static void record(int number, siginfo_t *info, void *context) {
    last = *info;
    values[count++ % 4] = info->si_value.sival_int;
    was_blocked = sigismember(&((ucontext_t *)context)->uc_sigmask, SIGWINCH);
}

static void handlers_get_their_masks_and_details(void) {
    mask(SIG_BLOCK, SIGRTMIN + 8);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = plain, .sa_mask = only(SIGRTMIN + 9)}, NULL);
    CHECK(raise(SIGUSR1) == 0 && count == 1 && was_blocked == 3);
    CHECK(!is_blocked(SIGUSR1) && !is_blocked(SIGRTMIN + 9) && is_blocked(SIGRTMIN + 8));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = plain, .sa_flags = SA_NODEFER | SA_RESETHAND}, NULL);
    CHECK(raise(SIGUSR1) == 0 && count == 2 && was_blocked == 0 && signal(SIGUSR1, SIG_DFL) == SIG_DFL);

    handle(SIGUSR2, record, 0);
    mask(SIG_BLOCK, SIGWINCH);
    CHECK(kill(getpid(), SIGUSR2) == 0 && was_blocked == 1);
    CHECK(last.si_signo == SIGUSR2 && last.si_code == SI_USER && last.si_pid == getpid() && last.si_uid == getuid());
}

static void only_real_time_signals_queue(void) {
    for (int number = SIGUSR2, expected = 1; expected <= 3; number = SIGRTMIN, expected += 2) {
        handle(number, record, 0);
        mask(SIG_BLOCK, number);
        count = 0;
        for (int value = 5; value < 8; value++)
            CHECK(sigqueue(getpid(), number, (union sigval){.sival_int = value}) == 0);
        CHECK(count == 0);
        mask(SIG_UNBLOCK, number);
        CHECK(count == expected && values[0] == 5 && values[expected - 1] == 4 + expected && last.si_code == SI_QUEUE);
    }
}

static char alternate[1 << 16];

static void on_alternate(int number, siginfo_t *info, void *context) {
    char here;
    stack_t now;
    CHECK(&here > alternate && &here < alternate + sizeof alternate);
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_flags == SS_ONSTACK);
    FAILS(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL), EPERM);
    CHECK(((ucontext_t *)context)->uc_stack.ss_sp == alternate);
    if (number == SIGUSR1)
        raise(SIGUSR2);
    count++;
}

static void handlers_nest_on_the_alternate_stack(void) {
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    handle(SIGUSR1, on_alternate, SA_ONSTACK);
    handle(SIGUSR2, on_alternate, SA_ONSTACK);
    count = 0;
    CHECK(raise(SIGUSR1) == 0 && count == 2);
}

static void write_at_third(int number, siginfo_t *info, void *context) {
    if (++count == 3)
        CHECK(write(ends[1], "x", 1) == 1);
}

static void calls_are_interrupted_or_restarted(void) {
    char byte;
    struct timespec left;
    CHECK(pipe(ends) == 0);
    handle(SIGALRM, record, 0);
    tick_every(ITIMER_REAL, 5000);
    FAILS(read(ends[0], &byte, 1), EINTR);
    count = 0;
    handle(SIGALRM, write_at_third, SA_RESTART);
    CHECK(read(ends[0], &byte, 1) == 1 && count >= 3);
    FAILS(nanosleep(&(struct timespec){100, 0}, &left), EINTR);
    CHECK(left.tv_sec > 90 && left.tv_sec <= 100);
    FAILS(poll(&(struct pollfd){ends[0], POLLIN}, 1, -1), EINTR);
    tick_every(ITIMER_REAL, 0);
}

static void *send_later(void *number) {
    usleep(1000);
    return (void *)(long)kill(getpid(), (long)number);
}

static void signals_can_be_waited_for(void) {
    sigset_t none, wanted = only(SIGUSR1);
    sigemptyset(&none);
    handle(SIGUSR1, record, 0);
    mask(SIG_BLOCK, SIGUSR1);
    count = 0;
    pthread_t sender = start(send_later, SIGUSR1);
    FAILS(sigsuspend(&none), EINTR);
    CHECK(join(sender) == 0 && count == 1 && is_blocked(SIGUSR1));
    raise(SIGUSR1);
    FAILS(ppoll(NULL, 0, NULL, &none), EINTR);
    CHECK(count == 2 && is_blocked(SIGUSR1));

    sender = start(send_later, SIGUSR1);
    siginfo_t info;
    CHECK(sigwaitinfo(&wanted, &info) == SIGUSR1 && info.si_pid == getpid() && join(sender) == 0 && count == 2);
    FAILS(sigtimedwait(&wanted, &info, &(struct timespec){0, 1000}), EAGAIN);

    struct signalfd_siginfo records[2];
    int fd = signalfd(-1, &wanted, 0);
    sender = start(send_later, SIGUSR1);
    CHECK(poll(&(struct pollfd){fd, POLLIN}, 1, -1) == 1 && read(fd, records, sizeof records) == sizeof *records);
    CHECK(records->ssi_signo == SIGUSR1 && records->ssi_pid == getpid() && join(sender) == 0 && count == 2);
}

static void run(void) {
    handlers_get_their_masks_and_details();
    only_real_time_signals_queue();
    handlers_nest_on_the_alternate_stack();
    calls_are_interrupted_or_restarted();
    signals_can_be_waited_for();
}
