// Two threads that hand the processor to each other over 200,000 times.
#include <pthread.h>
#include <sched.h>

__attribute__((noipa)) void *take_turns(void *unused) {
    for (int i = 0; i < 105000; i++)
        sched_yield();
    return unused;
}

int main(void) {
    pthread_t other;
    pthread_create(&other, 0, take_turns, 0);
    take_turns(0);
    return pthread_join(other, 0);
}
