// A small task manager with two planted bugs, for pwb debug and pwb explore. Workers take tasks from a queue, and a
// task is queued once all that it depends on are done. The tasks add up a table in a tree.
//
//   tasks            A lost update: the workers add to stats.work without a lock
//   tasks deadlock   That is fixed, but one task takes two locks in the wrong order
//   tasks fixed      Neither
//
// It prints the same under every schedule unless a bug strikes.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pwb.h"

// Keeps a function whole and every call to it, so that it can take a breakpoint.
#define SEPARATE __attribute__((noipa))

enum { WORKERS = 3, LEAVES = 8, TASKS = 2 * LEAVES - 1, SLICE = 200 };

enum phase { WAITING, READY, RUNNING, DONE };

struct task {
    int id;
    enum phase phase;
    // How many of the tasks that it depends on are not done.
    int pending;
    // The task that depends on this one.
    struct task *next;
    unsigned sum;
};

struct queue {
    struct task *items[TASKS];
    int head, tail;
    unsigned closed : 1;
};

struct stats {
    unsigned work;
    unsigned audits;
};

struct queue queue;
struct stats stats;
struct task *tasks;
static unsigned table[LEAVES * SLICE];
static enum { LOST_UPDATE, DEADLOCK, FIXED } mode;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER, stats_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_changed = PTHREAD_COND_INITIALIZER;

// The caller holds queue_lock.
SEPARATE static void put_task(struct task *task) {
    task->phase = READY;
    queue.items[queue.tail++] = task;
    pthread_cond_signal(&queue_changed);
}

// Gives NULL once all tasks are done.
SEPARATE static struct task *take_task(void) {
    pthread_mutex_lock(&queue_lock);
    while (queue.head == queue.tail && !queue.closed)
        pthread_cond_wait(&queue_changed, &queue_lock);
    struct task *task = queue.closed ? NULL : queue.items[queue.head++];
    if (task)
        task->phase = RUNNING;
    pthread_mutex_unlock(&queue_lock);
    return task;
}

SEPARATE static void count_work(unsigned amount) {
    if (mode == LOST_UPDATE) {
        stats.work += amount;
    } else {
        pthread_mutex_lock(&stats_lock);
        stats.work += amount;
        pthread_mutex_unlock(&stats_lock);
    }
}

SEPARATE static void audit(pthread_mutex_t *first, pthread_mutex_t *second) {
    pthread_mutex_lock(first);
    pthread_mutex_lock(second);
    stats.audits++;
    pthread_mutex_unlock(second);
    pthread_mutex_unlock(first);
}

// Task 0 is the root of the tree, and tasks 2n + 1 and 2n + 2 lead to task n.
SEPARATE static void run_task(struct task *task) {
    int leaf = task->id - (LEAVES - 1);
    if (leaf >= 0) {
        for (int index = 0; index < SLICE; index++)
            task->sum += table[leaf * SLICE + index];
        count_work(SLICE);
    } else if (task->id == 4 && mode == DEADLOCK) {
        audit(&stats_lock, &queue_lock);
    } else {
        audit(&queue_lock, &stats_lock);
    }
}

SEPARATE static void finish_task(struct task *task) {
    pthread_mutex_lock(&queue_lock);
    task->phase = DONE;
    if (task->next) {
        task->next->sum += task->sum;
        if (--task->next->pending == 0)
            put_task(task->next);
    } else {
        queue.closed = 1;
        pthread_cond_broadcast(&queue_changed);
    }
    pthread_mutex_unlock(&queue_lock);
}

SEPARATE static void *work(void *unused) {
    for (struct task *task; (task = take_task());) {
        run_task(task);
        finish_task(task);
    }
    return unused;
}

int main(int argc, char **argv) {
    mode = argc < 2 ? LOST_UPDATE : strcmp(argv[1], "deadlock") == 0 ? DEADLOCK : FIXED;
    if (argc > 2 || (mode == FIXED && strcmp(argv[1], "fixed") != 0)) {
        fprintf(stderr, "usage: tasks [deadlock | fixed]\n");
        return 2;
    }
    for (int index = 0; index < LEAVES * SLICE; index++)
        table[index] = index;
    tasks = calloc(TASKS, sizeof *tasks);
    PWB_TRACK(tasks, TASKS * sizeof *tasks);
    for (int id = 0; id < TASKS; id++) {
        tasks[id] = (struct task){.id = id, .pending = id < LEAVES - 1 ? 2 : 0};
        tasks[id].next = id ? &tasks[(id - 1) / 2] : NULL;
        if (tasks[id].pending == 0)
            put_task(&tasks[id]);
    }

    pthread_t workers[WORKERS];
    for (int index = 0; index < WORKERS; index++)
        pthread_create(&workers[index], NULL, work, NULL);
    for (int index = 0; index < WORKERS; index++)
        pthread_join(workers[index], NULL);
    printf("sum %u, work %u\n", tasks[0].sum, stats.work);
    free(tasks);
    return stats.work != LEAVES * SLICE;
}
