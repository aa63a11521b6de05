// Measures eight events with the two counters that each TC has, as a profiler on the chip must.
// SPDX-License-Identifier: MIT
//
//     pwb run --bare-metal monitor.c           # a steady workload, for which the estimates are good
//     pwb run --bare-metal monitor.c phases    # one that stops halfway through a single rotation
//
// Two TCs work. A spare one sleeps in `yield` until a timer wakes it, stops the others, reads their counters and gives
// them the next pair of events. Each count is then scaled by the time that it was measured for.

#include <board.h>

enum { WORKERS = 2, MONITOR_TC = WORKERS + 1, PAIRS = 4, TURNS = 160, TURN_CYCLES = 100000, FINISHED_CELL = 8 };
enum { TABLE_WORDS = 16384 };

// For the even counter and the odd one, with pwb's name for the same count.
static const struct {
    int number;
    const char *name;
} events[PAIRS][2] = {
    {{15, "loads"}, {15, "stores"}},
    {{3, "returns"}, {13, "dcache_load_misses"}},
    {{16, "jumps"}, {17, "multiply_divide_instructions"}},
    {{1, "instructions"}, {2, "branch_misses"}},
};

static uint32_t counted[WORKERS][PAIRS][2], ticks[PAIRS];
static uint32_t tables[WORKERS][TABLE_WORDS];
static int has_phases;
static volatile int is_resting;

static __attribute__((noipa)) uint32_t step(uint32_t *table, uint32_t state) {
    state = state * 1664525 + 1013904223;
    table[state >> 18] += state;
    return state;
}

static void work(void *table) {
    for (uint32_t state = board_tc(); !is_resting;) {
        state = step(table, state);
        if (state >> 17 & 1)
            state = step(table, state);
    }
    for (;;)
        __asm__ volatile("");
}

// Stops the selected TC's counters, and adds them to the counts of a pair.
static void collect(uint32_t *counts) {
    BOARD_WRITE_OTHER(BOARD_PERF_CONTROL(0), 0);
    BOARD_WRITE_OTHER(BOARD_PERF_CONTROL(1), 0);
    counts[0] += BOARD_READ_OTHER(BOARD_PERF_COUNT(0));
    counts[1] += BOARD_READ_OTHER(BOARD_PERF_COUNT(1));
}

static void program(int tc, int pair) {
    BOARD_WRITE_OTHER(BOARD_PERF_COUNT(0), 0);
    BOARD_WRITE_OTHER(BOARD_PERF_COUNT(1), 0);
    BOARD_WRITE_OTHER(BOARD_PERF_CONTROL(0), BOARD_ONLY_TC(tc) | BOARD_EVENT(events[pair][0].number) | BOARD_IN_ALL);
    BOARD_WRITE_OTHER(BOARD_PERF_CONTROL(1), BOARD_ONLY_TC(tc) | BOARD_EVENT(events[pair][1].number) | BOARD_IN_ALL);
}

static void monitor(void *unused) {
    (void)unused;
    BOARD_WRITE(BOARD_YQ_MASK, BOARD_TIMER_INPUT);
    board_dvpe();
    for (int turn = 0; turn < TURNS; turn++) {
        int pair = has_phases ? turn / (TURNS / PAIRS) : turn % PAIRS;
        is_resting = has_phases && turn >= TURNS / 2;
        for (int tc = 1; tc <= WORKERS; tc++) {
            board_select(tc);
            program(tc, pair);
        }
        BOARD_YIELD_TIMER = TURN_CYCLES;
        uint32_t start = pwb_ticks();
        board_evpe();
        board_yield(BOARD_TIMER_INPUT);
        board_dvpe();
        ticks[pair] += pwb_ticks() - start;
        for (int tc = 1; tc <= WORKERS; tc++) {
            board_select(tc);
            collect(counted[tc - 1][pair]);
            BOARD_WRITE_OTHER(BOARD_TC_HALT, turn == TURNS - 1);
        }
    }
    board_evpe();
    board_signal(FINISHED_CELL);
}

int main(int argc, char **argv) {
    if (board_tcs() <= MONITOR_TC) {
        puts("the monitor needs 4 TCs");
        return 1;
    }
    has_phases = argc > 1 && strcmp(argv[1], "phases") == 0;
    for (int tc = 1; tc <= WORKERS; tc++)
        board_start(tc, work, tables[tc - 1]);
    board_start(MONITOR_TC, monitor, NULL);
    board_await(FINISHED_CELL);

    uint64_t all_ticks = 0;
    for (int pair = 0; pair < PAIRS; pair++)
        all_ticks += ticks[pair];
    printf("tc  %-30s %10s %10s\n", "event", "counted", "estimate");
    for (int tc = 1; tc <= WORKERS; tc++)
        for (int n = 0; n < 2 * PAIRS; n++) {
            uint32_t count = counted[tc - 1][n / 2][n % 2];
            printf("%2d  %-30s %10u %10llu\n", tc, events[n / 2][n % 2].name, count, count * all_ticks / ticks[n / 2]);
        }
    return 0;
}
