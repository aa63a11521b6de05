// Threads, and the ways in which they wait for each other.
#include "tasks.h"
#include <fenv.h>
#include <linux/futex.h>
#include <semaphore.h>

enum { WORKERS = 4, ROUNDS = 500 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, inheriting, robust;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static pthread_spinlock_t spinlock;
static volatile int locked_sum, inheriting_sum, spun_sum, atomic_sum, next_in_line;
static __thread volatile long own = 7;

static void add_slowly(volatile int *sum) {
    int old = *sum;
    if (old % 64 == 0)
        sched_yield();
    *sum = old + 1;
}

static void *work(void *argument) {
    static const int MODES[WORKERS] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    long index = (long)argument;
    CHECK(own == 7 && gettid() != getpid());
    own = index;
    fesetround(MODES[index]);
    volatile double one = 1, three = 3, third = one / three, total = 0;
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&mutex);
        add_slowly(&locked_sum);
        pthread_mutex_unlock(&mutex);
        CHECK(pthread_mutex_lock(&inheriting) == 0);
        add_slowly(&inheriting_sum);
        CHECK(pthread_mutex_unlock(&inheriting) == 0);
        pthread_spin_lock(&spinlock);
        spun_sum++;
        pthread_spin_unlock(&spinlock);
        errno = 1000 + index;
        __sync_fetch_and_add(&atomic_sum, 1);
        volatile double again = one / three;
        total += index;
        CHECK(again == third && own == index && errno == 1000 + index);
    }
    CHECK(fegetround() == MODES[index] && total == ROUNDS * index);
    CHECK((third > 0x1.5555555555555p-2) == (MODES[index] == FE_UPWARD));
    pthread_mutex_lock(&mutex);
    while (next_in_line != index)
        pthread_cond_wait(&changed, &mutex);
    next_in_line++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
    return (void *)(index + 100);
}

static void workers_agree(void) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, under_qemu() ? PTHREAD_PRIO_NONE : PTHREAD_PRIO_INHERIT);
    CHECK(pthread_mutex_init(&inheriting, &attributes) == 0);
    pthread_barrier_init(&barrier, NULL, WORKERS);
    pthread_spin_init(&spinlock, 0);
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        threads[i] = start(work, i);
    for (int i = 0; i < WORKERS; i++)
        CHECK(join(threads[i]) == i + 100);
    CHECK(locked_sum == WORKERS * ROUNDS && inheriting_sum == locked_sum && spun_sum == locked_sum);
    CHECK(atomic_sum == locked_sum && own == 7);
}

static volatile int flag;

static void *sleep_and_raise_flag(void *unused) {
    usleep(2000);
    flag = 1;
    return unused;
}

static void time_passes_while_a_thread_spins_or_waits(void) {
    long long before = nanoseconds(CLOCK_MONOTONIC);
    pthread_t sleeper = start(sleep_and_raise_flag, 0);
    while (!flag) {
    }
    join(sleeper);
    struct timespec deadline = from_now(CLOCK_REALTIME, 20);
    pthread_mutex_lock(&mutex);
    CHECK(pthread_cond_timedwait(&changed, &mutex, &deadline) == ETIMEDOUT);
    pthread_mutex_unlock(&mutex);
    CHECK(nanoseconds(CLOCK_MONOTONIC) - before >= 22 * MILLISECOND);
    CHECK(nanoseconds(CLOCK_PROCESS_CPUTIME_ID) > 0 && nanoseconds(CLOCK_THREAD_CPUTIME_ID) > 0);
}

static void *die_holding(void *unused) {
    pthread_mutex_lock(&robust);
    flag = 2;
    usleep(1000);
    return unused;
}

static void a_dead_owner_is_reported(int protocol) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutex_init(&robust, &attributes);
    flag = 0;
    pthread_t owner = start(die_holding, 0);
    while (flag != 2)
        sched_yield();
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD && pthread_mutex_consistent(&robust) == 0);
    CHECK(pthread_mutex_unlock(&robust) == 0);
    join(owner);
}

static int first_word, second_word;

static void *wait_on_first(void *unused) {
    return (void *)syscall(SYS_futex, &first_word, FUTEX_WAIT_BITSET, 0, NULL, unused, 1);
}

static void waiters_move_between_words(void) {
    pthread_t one = start(wait_on_first, 0), two = start(wait_on_first, 0);
    for (int moved = 0; moved < 2; sched_yield())
        moved += syscall(SYS_futex, &first_word, FUTEX_CMP_REQUEUE, 0, 2, &second_word, 0);
    FAILS(syscall(SYS_futex, &first_word, FUTEX_CMP_REQUEUE, 0, 2, &second_word, 5), EAGAIN);
    CHECK(syscall(SYS_futex, &first_word, FUTEX_WAKE, 2) == 0);
    CHECK(syscall(SYS_futex, &second_word, FUTEX_WAKE_BITSET, 2, NULL, NULL, 2) == 0);
    CHECK(syscall(SYS_futex, &second_word, FUTEX_WAKE, 1) == 1);
    int operation = FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_EQ, 0);
    CHECK(syscall(SYS_futex, &first_word, FUTEX_WAKE_OP, 1, 1, &second_word, operation) == 1);
    CHECK(join(one) == 0 && join(two) == 0);
}

static void note_cleanup(void *unused) { flag = 3; }

static void *wait_for_good(void *unused) {
    pthread_cleanup_push(note_cleanup, NULL);
    for (;;)
        pause();
    pthread_cleanup_pop(0);
    return unused;
}

static void run(void) {
    workers_agree();
    time_passes_while_a_thread_spins_or_waits();
    if (!under_qemu()) {
        a_dead_owner_is_reported(PTHREAD_PRIO_NONE);
        a_dead_owner_is_reported(PTHREAD_PRIO_INHERIT);
    }
    waiters_move_between_words();

    pthread_t cancelled = start(wait_for_good, 0);
    usleep(1000);
    CHECK(pthread_cancel(cancelled) == 0 && join(cancelled) == (long)PTHREAD_CANCELED && flag == 3);

    sem_t *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(shared, 1, 0);
    pid_t child = fork();
    if (child == 0)
        _exit(usleep(1000) + sem_post(shared));
    CHECK(sem_wait(shared) == 0 && status_of(child) == 0);

    // The end of the process ends this one.
    start(wait_for_good, 0);
}
