/* steady THREADS PASSES: each thread does the same mix of work from start to end, on a table twice the cache's size. */
#include <pthread.h>
#include <stdlib.h>

enum { MOST_THREADS = 8, WORDS = 1 << 14 };

static volatile unsigned table[WORDS];
static int passes;

__attribute__((noinline)) static unsigned step(unsigned random) {
    random = random * 1664525 + 1013904223;
    table[random >> 18] += table[(random >> 4) % WORDS];
    if (random & 1 << 17)
        table[0] = random;
    return random;
}

__attribute__((noinline)) static void *work(void *seed) {
    unsigned random = (unsigned)seed;
    for (int pass = passes; pass > 0; pass--)
        random = step(random);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[MOST_THREADS];
    int count = atoi(argv[argc - 2]);
    passes = atoi(argv[argc - 1]);
    for (int i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, (void *)i))
            return 1;
    work(NULL);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
