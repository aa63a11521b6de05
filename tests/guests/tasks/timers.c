// Alarms, interval timers and POSIX timers.
#include "tasks.h"
#include <semaphore.h>

static volatile int count;
static siginfo_t last;

static void record(int number, siginfo_t *info, void *context) {
    last = *info;
    count++;
}

static void post(union sigval value) { sem_post(value.sival_ptr); }

static void cpu_timers_ignore_sleep(int which, int number) {
    handle(number, record, 0);
    count = 0;
    tick_every(which, 200000);
    usleep(under_qemu() ? 1000 : 250000);
    CHECK(count == 0);
    tick_every(which, 1000);
    while (count < 3) {
    }
    tick_every(which, 0);
    CHECK(last.si_signo == number);
}

static void run(void) {
    struct itimerval interval;
    CHECK(alarm(50) == 0 && getitimer(ITIMER_REAL, &interval) == 0 && interval.it_value.tv_sec >= 48);
    CHECK(alarm(0) == 50 && alarm(0) == 0);
    cpu_timers_ignore_sleep(ITIMER_PROF, SIGPROF);
    cpu_timers_ignore_sleep(ITIMER_VIRTUAL, SIGVTALRM);

    timer_t timer;
    struct itimerspec setting;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value.sival_int = 77};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    handle(SIGUSR1, record, 0);
    count = 0;
    setting = (struct itimerspec){.it_value = from_now(CLOCK_MONOTONIC, 3)};
    CHECK(timer_settime(timer, TIMER_ABSTIME, &setting, NULL) == 0);
    while (count == 0) {
    }
    CHECK(nanoseconds(CLOCK_MONOTONIC) >= setting.it_value.tv_sec * 1000000000LL + setting.it_value.tv_nsec);
    CHECK(last.si_code == SI_TIMER || under_qemu());
    CHECK(last.si_value.sival_int == 77 || under_qemu());
    CHECK(timer_gettime(timer, &setting) == 0 && setting.it_value.tv_nsec == 0);

    sigset_t wanted = only(SIGUSR1);
    mask(SIG_BLOCK, SIGUSR1);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){{0, MILLISECOND}, {0, MILLISECOND}}, NULL) == 0);
    usleep(10500);
    CHECK(sigwaitinfo(&wanted, &last) == SIGUSR1 && timer_getoverrun(timer) >= 9);
    CHECK(sigwaitinfo(&wanted, &last) == SIGUSR1);
    CHECK(timer_gettime(timer, &setting) == 0 && setting.it_interval.tv_nsec == MILLISECOND);
    CHECK(timer_delete(timer) == 0);

    if (!under_qemu()) {
        sem_t done;
        sem_init(&done, 0, 0);
        event = (struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = post};
        event.sigev_value.sival_ptr = &done;
        CHECK(timer_create(CLOCK_REALTIME, &event, &timer) == 0);
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, MILLISECOND}}, NULL) == 0);
        CHECK(sem_wait(&done) == 0);
    }
}
