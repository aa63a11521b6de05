/* Uses every macro of callgrind.h. Each is alone in a function, so that the functions that work hold no request. */
#include "../freestanding.h"
#include <valgrind/callgrind.h>

/* Valgrind reads no symbols from a program without initialised data. */
static volatile unsigned data[1 << 13] = {1};

#define WORK(name)                                                                                                     \
    NOINLINE void name(unsigned rounds) {                                                                              \
        for (unsigned i = 0; i < rounds; i++)                                                                          \
            data[i * 37 % (1 << 13)] += i & 4 ? data[i] : 1;                                                           \
    }
WORK(work_before)
WORK(work_zeroed)
WORK(work_first)
WORK(work_unseen)
WORK(work_second)
WORK(work_between)
WORK(work_last)

#define ASK(name, request)                                                                                             \
    NOINLINE void name(void) { request; }
ASK(ask_start, CALLGRIND_START_INSTRUMENTATION)
ASK(ask_stop, CALLGRIND_STOP_INSTRUMENTATION)
ASK(ask_toggle, CALLGRIND_TOGGLE_COLLECT)
ASK(ask_zero, CALLGRIND_ZERO_STATS)
ASK(ask_dump, CALLGRIND_DUMP_STATS)
ASK(ask_dump_at, CALLGRIND_DUMP_STATS_AT("second"))

int main(void) {
    work_before(100);
    ask_start();
    work_zeroed(200);
    ask_zero();
    work_first(300);
    ask_dump();
    ask_toggle();
    work_unseen(400);
    ask_toggle();
    work_second(500);
    work_first(600);
    ask_dump_at();
    ask_stop();
    work_between(700);
    ask_start();
    work_first(300);
    work_last(800);
    return RUNNING_ON_VALGRIND != 1;
}
