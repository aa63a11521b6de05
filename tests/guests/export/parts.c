/* Three parts. A second thread runs in the last. */
#include <pthread.h>
#include <valgrind/callgrind.h>

static volatile int sink;

__attribute__((noipa)) void *work(void *rounds) {
    for (long round = 0; round < (long)rounds; round++)
        sink++;
    return 0;
}

int main(void) {
    work((void *)1000);
    CALLGRIND_DUMP_STATS;
    work((void *)20000);
    CALLGRIND_DUMP_STATS_AT("second");
    pthread_t thread;
    pthread_create(&thread, 0, work, (void *)300000);
    return pthread_join(thread, 0);
}
