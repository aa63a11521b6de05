/* Makes as many ticks as each line of its input says, and then answers. For 0 it answers and then spins for ever. */
#include <pthread.h>
#include <stdio.h>

static volatile unsigned sink;

__attribute__((noinline)) void tick(void) { sink++; }

__attribute__((noinline)) void *spin(void *unused) {
    for (;;)
        sink++;
    return unused;
}

__attribute__((noinline)) void serve(void) {
    for (int ticks; scanf("%d", &ticks) == 1;) {
        pthread_t thread;
        for (int i = 0; i < ticks; i++)
            tick();
        if (!ticks)
            pthread_create(&thread, NULL, spin, NULL);
        puts("done");
        fflush(stdout);
        if (!ticks)
            spin(NULL);
    }
}

int main(void) {
    serve();
    return 0;
}
