// Races of several kinds, chosen by the argument. Each has one narrow window, after a lot of other work.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "pwb.h"

#define SEPARATE __attribute__((noipa))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int total, busy_work, is_ready, value, is_raised;
static int *volatile pointer = &(int){1};
static int *heap;

static void work(long rounds) {
    for (volatile long round = 0; round < rounds; round++) {
        if (round % 64 == 0) {
            pthread_mutex_lock(&lock);
            busy_work++;
            pthread_mutex_unlock(&lock);
        }
    }
}

// Shows only in tracked memory, which is freed before the end.
SEPARATE static void silent(long id) { ++*heap; }

// The pointer is cleared between its test and its use.
SEPARATE static void check_then_use(long id) {
    if (id)
        pointer = NULL;
    else if (pointer)
        value = *pointer;
}

// Every access is locked, but the update is not atomic.
SEPARATE static void split(long id) {
    pthread_mutex_lock(&lock);
    int old = total;
    pthread_mutex_unlock(&lock);
    pthread_mutex_lock(&lock);
    total = old + 1;
    pthread_mutex_unlock(&lock);
}

// The flag is raised before the value is there.
SEPARATE static void early(long id) {
    if (id) {
        is_ready = 1;
        value = 1;
    } else if (is_ready && !value) {
        puts("too early");
    }
}

// One thread spins for good if it sees a pulse.
SEPARATE static void hang(long id) {
    if (id) {
        is_raised = 1;
        is_raised = 0;
    } else if (is_raised) {
        for (;;) {
        }
    }
}

// Right in every order, with a spinlock, an atomic and the heap.
SEPARATE static void correct(long id) {
    static volatile int is_taken;
    while (__sync_lock_test_and_set(&is_taken, 1)) {
    }
    total++;
    __sync_lock_release(&is_taken);
    __sync_fetch_and_add(heap, 1);
    int *own = calloc(4, sizeof *own);
    PWB_TRACK(own, 4 * sizeof *own);
    *(volatile int *)own = id;
    free(own);
}

static const struct {
    const char *name;
    void (*run)(long);
} kinds[] = {{"silent", silent}, {"crash", check_then_use}, {"split", split}, {"early", early},
             {"hang", hang},     {"correct", correct}};
static int kind;

static void *start(void *id) {
    work(id ? 1000 : 3000);
    kinds[kind].run((long)id);
    work(1000);
    return NULL;
}

int main(int argc, char **argv) {
    while (strcmp(kinds[kind].name, argv[1]) != 0)
        kind++;
    heap = calloc(1, sizeof *heap);
    PWB_TRACK(heap, sizeof *heap);
    pthread_t other;
    pthread_create(&other, NULL, start, (void *)1);
    start(NULL);
    pthread_join(other, NULL);
    free(heap);
    unsigned random;
    getrandom(&random, sizeof random, 0);
    printf("total %d, random %x\n", total, random);
    return 0;
}
