// Three threads that each call `tick` 40 times, and so meet at its breakpoint.
#include <pthread.h>

int ticks;
pthread_barrier_t start;

__attribute__((noipa)) void tick(void) { __atomic_fetch_add(&ticks, 1, __ATOMIC_RELAXED); }

void *work(void *unused) {
    pthread_barrier_wait(&start);
    for (int round = 0; round < 40; round++)
        tick();
    return unused;
}

int main(void) {
    pthread_t threads[3];
    pthread_barrier_init(&start, NULL, 3);
    for (int index = 0; index < 3; index++)
        pthread_create(&threads[index], NULL, work, NULL);
    for (int index = 0; index < 3; index++)
        pthread_join(threads[index], NULL);
    return ticks != 120;
}
