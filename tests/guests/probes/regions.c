// Regions of 0 to 9 rounds of a loop of known length, within one that also sleeps.
#include <time.h>

#include "pwb.h"

#ifdef __mips__
#define SPIN(count) __asm__ volatile(".set noreorder; 1: bnez %0, 1b; addiu %0, -1; .set reorder" : "+r"(count))
#else
#define SPIN(count) __asm__ volatile("1: sub $1, %0; jns 1b" : "+r"(count))
#endif

int main(void) {
    PWB_BEGIN("all");
    for (int round = 0; round < 10; round++) {
        int count = round;
        __asm__ volatile("" : "+r"(count));
        PWB_BEGIN("spin");
        SPIN(count);
        PWB_END("spin");
    }
    nanosleep(&(struct timespec){0, 5000000}, NULL);
    PWB_END("all");

    // The loop jumps back to the instruction at which the region begins.
    int count = 3;
    __asm__ volatile("" : "+r"(count));
    PWB_BEGIN("empty");
    PWB_END("empty");
    PWB_BEGIN("once");
    SPIN(count);
    PWB_END("once");
    return 0;
}
