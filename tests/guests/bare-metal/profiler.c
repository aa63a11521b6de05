// Samples the pc whenever a counter of cycles overflows, and prints the function with the most samples.

#include <board.h>

enum { PERIOD = 4999 };

static volatile uint32_t sink = 3, samples[3];

// The divisions make the function with the fewest instructions the slowest.
#define FUNCTION(name, turns, statement)                                                                               \
    __attribute__((noipa, aligned(256))) void name(void) {                                                             \
        for (int n = 0; n < turns; n++)                                                                                \
            statement;                                                                                                 \
    }
FUNCTION(adding, 900, sink += n)
FUNCTION(dividing, 400, sink = 0xffffffff / (sink | 1))
FUNCTION(shifting, 600, sink ^= sink << 3)

static void (*const functions[])(void) = {adding, dividing, shifting};

static void sample(struct board_frame *frame) {
    for (int n = 0; n < 3; n++)
        samples[n] += frame->epc - (uintptr_t)functions[n] < 256;
    pwb_write_perfcnt(0, 0x80000000 - PERIOD);
}

int main(void) {
    board_on_interrupt(BOARD_COUNTER_LINE, sample);
    pwb_write_perfcnt(0, 0x80000000 - PERIOD);
    pwb_write_perfctl(0, BOARD_EVENT(0) | BOARD_IN_KERNEL | BOARD_INTERRUPT);
    for (int n = 0; n < 300; n++)
        functions[n % 3]();
    pwb_counter_stop(0);
    printf("adding %u\ndividing %u\nshifting %u\n", samples[0], samples[1], samples[2]);
    return 0;
}
