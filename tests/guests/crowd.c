/* Four threads, or with an argument four processes, go back and forth between code that never waits and code that does.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 4, ROUNDS = 40, KEYS = 16, TABLE = 1 << 17 };

static unsigned steps_to_one(unsigned number) {
    unsigned steps = 0;
    for (; number != 1; steps++)
        number = number % 2 ? 3 * number + 1 : number / 2;
    return steps;
}

static int compare(const void *first, const void *second) { return *(const int *)first - *(const int *)second; }

static void *work(void *argument) {
    unsigned seed = (unsigned)argument, *table = calloc(TABLE, sizeof *table), keys[KEYS];
    char text[32];
    for (unsigned round = 1; round <= ROUNDS; round++) {
        for (int key = 0; key < KEYS; key++)
            keys[key] = steps_to_one(round * KEYS + key + (unsigned)argument);
        for (int key = 0; key < KEYS; key++) {
            seed = seed * 1103515245 + 12345;
            __builtin_prefetch(&table[seed % TABLE]);
            table[(seed >> 9) % TABLE] += seed / keys[key];
        }
        qsort(keys, KEYS, sizeof *keys, compare);
        snprintf(text, sizeof text, "%g", keys[0] / 3.0);
    }
    return table;
}

int main(int argc, char **argv) {
    pthread_t threads[WORKERS];
    for (long worker = 0; worker < WORKERS; worker++) {
        if (argc == 1)
            pthread_create(&threads[worker], NULL, work, (void *)worker);
        else if (fork() == 0)
            _exit(!work((void *)worker));
    }
    for (int worker = 0; worker < WORKERS; worker++) {
        if (argc == 1)
            pthread_join(threads[worker], NULL);
        else
            wait(NULL);
    }
    return 0;
}
