// Three threads add to a counter without a lock, and to another atomically.
#include <pthread.h>
#include <stdio.h>

static volatile int racy, atomic, go;

__attribute__((noinline)) static void add_atomically(void) { __atomic_fetch_add(&atomic, 1, __ATOMIC_RELAXED); }

static void *work(void *unused) {
    while (!go)
        sched_yield();
    for (int i = 0; i < 100000; i++)
        racy++;
    for (int i = 0; i < 1000; i++)
        add_atomically();
    return unused;
}

int main(void) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    go = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("%d %d\n", racy, atomic);
}
