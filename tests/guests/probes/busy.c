// A little of everything that a pause could disturb: threads that race and synchronise, a timer's signal, floating
// point, string instructions, unaligned accesses and MIPS16. Its exit status sums up what they came to.
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#ifdef __mips__
#define NARROW __attribute__((mips16))
#else
#define NARROW
#endif

volatile int racy, atomic, ticks, go;
static char lines[4][40000];

__attribute__((noipa)) unsigned leaf(unsigned value) { return value * 7 + 1; }

NARROW __attribute__((noipa)) unsigned middle(unsigned sum) {
    for (unsigned i = 0; i < 6; i++)
        sum = sum & 4 ? leaf(sum) : sum + (i ^ sum >> 3);
    return sum;
}

static void copy(char *to, const char *from, unsigned long size) {
#ifdef __mips__
    memcpy(to, from, size);
#else
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#endif
}

__attribute__((noipa)) void *work(void *own) {
    char *line = own;
    long double real = 1;
    while (!go)
        sched_yield();
    for (unsigned i = 0; i < 120; i++) {
        racy += middle(i);
        __atomic_fetch_add(&atomic, 1, __ATOMIC_SEQ_CST);
        real = real * 1.01 + (float)i / 3;
        copy(line + i * 300, line + i, i % 23);
        *(volatile int *)(line + i * 301) = real;
    }
    racy += real;
    return NULL;
}

static void tick(int number) { ticks++; }

int main(void) {
    pthread_t threads[3];
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20}, {0, 20}}, NULL);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, lines[i]);
    go = 1;
    work(lines[3]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return (racy + atomic + ticks) & 127;
}
