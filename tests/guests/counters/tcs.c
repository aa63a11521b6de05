// Three threads count their own stores at the same time, each on a TC of its own, and print the counts by TC.

#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <pwb.h>
#include <sched.h>

enum { STORES = 15, USER = 8, BY_TC = 2 << 20 };

static pthread_barrier_t barrier;

static void *count(void *argument) {
    uint32_t tc = (uintptr_t)argument, number, word;
    cpu_set_t set = {0};
    CPU_SET(tc, &set);
    assert(sched_setaffinity(0, sizeof set, &set) == 0);
    pthread_barrier_wait(&barrier);
    __asm__ volatile("rdhwr %0, $0" : "=r"(number));
    assert(number == tc && PWB_MFC0(2, 2) == (tc << 21 | tc % 2));
    PWB_MTC0(2, 6, tc);
    assert(PWB_MFC0(2, 6) == tc);

    PWB_MTC0(2, 7, 0);
    pwb_write_perfctl(1, tc << 22 | BY_TC | STORES << 5 | USER);
    for (uint32_t n = 0; n < 1000 * tc; n++)
        __asm__ volatile("sw $0, %0" : "=m"(word));
    pwb_counter_stop(1);
    // A turn of the loop is a store, an addition and a branch, and perhaps a nop.
    uint32_t completed = PWB_MFC0(2, 7);
    assert(completed >= 3000 * tc && completed < 4100 * tc);
    return (void *)(uintptr_t)pwb_counter_read(1);
}

int main(void) {
    pthread_t threads[4];
    pthread_barrier_init(&barrier, NULL, 3);
    for (uintptr_t tc = 1; tc < 4; tc++)
        pthread_create(&threads[tc], NULL, count, (void *)tc);
    for (int tc = 1; tc < 4; tc++) {
        void *stores;
        pthread_join(threads[tc], &stores);
        printf("%d %d\n", tc, (int)(uintptr_t)stores);
    }
    return 0;
}
