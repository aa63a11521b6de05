/* steady THREADS PASSES: each thread does the same mix of work from start to end, on a table twice the cache's size.
   All stop when the first has made its passes, since a thread that ran on alone would be a phase of its own. */
#include <pthread.h>
#include <stdlib.h>

enum { MOST_THREADS = 8, WORDS = 1 << 14 };

static volatile unsigned table[WORDS];
static volatile int passes_left;

__attribute__((noinline)) static unsigned step(unsigned random) {
    random = random * 1664525 + 1013904223;
    table[random >> 18] += table[(random >> 4) % WORDS];
    if (random & 1 << 17)
        table[0] = random;
    return random;
}

__attribute__((noinline)) static void *work(void *index) {
    for (unsigned random = (unsigned)index; passes_left > 0; random = step(random))
        if (!index)
            passes_left--;
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[MOST_THREADS];
    int count = atoi(argv[argc - 2]);
    passes_left = atoi(argv[argc - 1]);
    for (int i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, (void *)i))
            return 1;
    work(NULL);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
