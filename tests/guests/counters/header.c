// Uses pwb.h. It is built as C and as C++, with and without a library, and exits with the line of a failed check.
#include <pwb.h>

#if !__STDC_HOSTED__
#include "../freestanding.h"
#endif

#define CHECK(condition)                                                                                               \
    if (!(condition))                                                                                                  \
    return __LINE__

#ifdef __mips__
enum { INSTRUCTIONS = 1, COUNTERS = 2 };
#define RAW_INSTRUCTIONS "r81"
#else
enum { INSTRUCTIONS = 0xc0, COUNTERS = 4 };
#define RAW_INSTRUCTIONS "rC0"
#endif

// Each turn is two instructions on x86, and three on MIPS.
PWB_ASSEMBLY void spin(int turns) {
#ifdef __mips__
    __asm__ volatile(".set push; .set noreorder; 1: addiu %0, -1; bnez %0, 1b; nop; .set pop" : "+r"(turns));
#else
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns));
#endif
}

__attribute__((noinline, noclone)) static int in_region(struct pwb_region *region, int turns) {
    pwb_start(region);
    spin(turns);
    return pwb_stop(region);
}

__attribute__((noinline, noclone)) static uint64_t in_counter(int counter, int turns) {
    pwb_counter_start(counter, INSTRUCTIONS);
    spin(turns);
    pwb_counter_stop(counter);
    return pwb_counter_read(counter);
}

int main(void) {
    const uint64_t thousand_turns = INSTRUCTIONS == 1 ? 3000 : 2000;
    struct pwb_region region, other;
    CHECK(pwb_open(&region, "instructions," RAW_INSTRUCTIONS ",task-clock") == 0);
    CHECK(in_region(&region, 1) == 0);
    uint64_t overhead = region.count[0];
    CHECK(in_region(&region, 1001) == 0);
    CHECK(region.count[0] == overhead + thousand_turns && region.count[1] == region.count[0] && region.count[2] > 0);
#if __STDC_HOSTED__
    pwb_print(&region, stdout);
#endif

    CHECK(pwb_open(&other, COUNTERS == 2 ? "cycles" : "branches,branches,branches,branches") == 0);
    pwb_start(&other);
    CHECK(in_region(&region, 100000) == -PWB_SHARED);
    pwb_close(&other);
    CHECK(in_region(&region, 1) == 0 && region.count[0] == overhead);
    pwb_close(&region);

    CHECK(pwb_open(&region, "cycle") == -PWB_NO_EVENT && pwb_open(&region, "cycles,") == -PWB_NO_EVENT);
    CHECK(pwb_open(&region, "r1g") == -PWB_NO_EVENT && pwb_open(&region, "r9") == -PWB_NO_EVENT);
    CHECK(pwb_open(&region, "cycles,cycles,cycles,cycles,cycles,cycles") == -PWB_TOO_MANY && pwb_stop(&region) < 0);

    uint64_t ticks = pwb_ticks();
    CHECK(pwb_counters() == COUNTERS);
    for (int counter = 0; counter < COUNTERS; counter++)
        CHECK(in_counter(counter, 1001) - in_counter(counter, 1) == thousand_turns);
    CHECK(pwb_ticks() > ticks + thousand_turns / 2);
    return 0;
}
