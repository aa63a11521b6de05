/* Prints all that could differ between two runs, and does an amount of work that depends on it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

int main(void) {
    unsigned char random = 0;
    struct timespec now;
    if (getrandom(&random, 1, 0) != 1 || clock_gettime(CLOCK_REALTIME, &now) != 0)
        return 1;
    for (volatile long i = 0; i < random + now.tv_nsec % 1000; i++)
        ;
    printf("%p %p %p %d %d %ld\n", (void *)&now, malloc(1), malloc(1 << 20), getpid(), random, now.tv_nsec);
    printf("%d %d\n", *(unsigned char *)getauxval(AT_RANDOM), isatty(1));
#ifndef __mips__
    printf("%llu %d\n", __builtin_ia32_rdtsc(), __builtin_cpu_supports("avx"));
#endif
    return 0;
}
