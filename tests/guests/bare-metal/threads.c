// The MT instructions, ITC cells and counter filters, on 4 TCs.

#include "check.h"

enum { GO = 8, DONE, ACTIVE = 1 << 13, IN_YIELD = 2 << 23, ON_CELL = 3 << 23, LOADS = 15 };

static volatile uint32_t turns, word;

static uint32_t thread_fault(void) { return BOARD_READ(BOARD_VPE_CONTROL) >> 16 & 7; }

static uint32_t status_of(int tc) {
    board_select(tc);
    return BOARD_READ_OTHER(BOARD_TC_STATUS);
}

static void pause(void) {
    for (uint32_t start = pwb_ticks(); pwb_ticks() - start < 2000;) {
    }
}

static void spin(void *unused) {
    for (;;)
        turns++;
}

static int spins(void) {
    pause();
    uint32_t before = turns;
    pause();
    return turns != before;
}

static void produce(void *count) {
    for (uint32_t n = 1; n <= (uintptr_t)count; n++)
        BOARD_ITC(0, BOARD_QUEUE) = n;
}

static void listen(void *unused) { BOARD_ITC(1, BOARD_QUEUE) = board_yield(4); }

static void load(void *count) {
    board_await(GO);
    for (uintptr_t n = 0; n < (uintptr_t)count; n++)
        (void)word;
    board_signal(DONE);
}

static void child(void) {
    board_await(GO);
    BOARD_ITC(2, BOARD_QUEUE) = board_tc();
}

static void stopping(void) {
    board_start(1, spin, NULL);
    CHECK(spins());
    board_dmt();
    CHECK(!spins());
    board_emt();
    board_dvpe();
    CHECK(!spins());
    board_evpe();
    CHECK(spins());
    BOARD_WRITE_OTHER(BOARD_TC_HALT, 1);
    CHECK(!spins() && BOARD_READ_OTHER(BOARD_TC_RESTART) - (uintptr_t)spin < 32);
    BOARD_MTTR(1, 5, 1, 77);
    BOARD_MTTR(1, 20, 0, 78);
    CHECK(BOARD_MFTR(1, 5, 1) == 77 && BOARD_MFTR(1, 20, 0) == 78);
    BOARD_WRITE_OTHER(BOARD_TC_FEEDBACK, -10);
    BOARD_WRITE_OTHER(BOARD_TC_HALT, 0);
    CHECK(spins() && BOARD_READ_OTHER(BOARD_TC_FEEDBACK) == 0xffffffff);
    BOARD_WRITE_OTHER(BOARD_TC_HALT, 1);
    board_select(4);
    CHECK(BOARD_READ_OTHER(BOARD_TC_HALT) == 0xffffffff);
}

static void stop_bit(void) {
    enum { STOP = 1 << 3 };
    BOARD_WRITE(BOARD_VPE_SCHEDULE, 0);
    board_start(1, spin, NULL);
    BOARD_WRITE_OTHER(BOARD_TC_SCHEDULE, STOP | 2);
    CHECK(!spins() && BOARD_READ_OTHER(BOARD_TC_SCHEDULE) == (STOP | 2));
    BOARD_WRITE_OTHER(BOARD_TC_SCHEDULE, 0);
    CHECK(spins());
    BOARD_WRITE_OTHER(BOARD_TC_HALT, 1);
}

static volatile double number = 1.5;
static volatile uint32_t control;

static void swap_floats(void *unused) {
    __asm__ volatile("ldc1 $f20, %0" : : "m"(number) : "$f20");
    board_signal(DONE);
    board_await(GO);
    __asm__ volatile("sdc1 $f20, %0; cfc1 %1, $31" : "=m"(number), "=r"(control));
    board_signal(DONE);
}

static void floats(void) {
    enum { ROUND_DOWN = 3 };
    uint32_t low, high, own;
    board_start(1, swap_floats, NULL);
    board_await(DONE);
    __asm__ volatile(BOARD_MT("mftc1 %0, $f20; mfthc1 %1, $f20") : "=r"(low), "=r"(high));
    CHECK(low == 0 && high == 0x3ff80000);
    __asm__ volatile(BOARD_MT("mttc1 %0, $f20; mtthc1 %1, $f20") : : "r"(1), "r"(0x40000000));
    __asm__ volatile(BOARD_MT("cttc1 %1, $31; cftc1 %0, $31") : "=r"(low) : "r"(ROUND_DOWN));
    board_signal(GO);
    board_await(DONE);
    __asm__ volatile("cfc1 %0, $31" : "=r"(own));
    CHECK(number == 0x1.0000000000001p1 && control == ROUND_DOWN && low == ROUND_DOWN && own == 0);
    pause();
}

// They trap only a TC that is marked as dirty, and only where it could lose its turn.
static void intercepts(void) {
    enum { GATING = 1 << 20, YIELDING = 1 << 21, DIRTY = 1 << 20 };
    uint32_t before = BOARD_READ(BOARD_VPE_CONTROL), status = BOARD_READ(BOARD_TC_STATUS);
    BOARD_WRITE(BOARD_VPE_CONTROL, before | GATING | YIELDING);
    caught.cause = 0;
    board_yield(-1);
    BOARD_WRITE(BOARD_TC_STATUS, status | DIRTY);
    board_yield(-2);
    BOARD_ITC(4, BOARD_QUEUE) = 7;
    CHECK(BOARD_ITC(4, BOARD_QUEUE) == 7 && caught.cause == 0);
    RAISES(25, "li $8, -1; 1: yield $8");
    CHECK(thread_fault() == 4);
    RAISES(25, "lui $8, 0xbe00; 1: lw $8, 4 * 128 + 16($8)");
    CHECK(thread_fault() == 5);
    BOARD_WRITE(BOARD_VPE_CONTROL, before);
    BOARD_WRITE(BOARD_TC_STATUS, status);
}

static void cells(void) {
    board_start(1, produce, (void *)100);
    pause();
    CHECK(BOARD_ITC(0, BOARD_CONTROL) == (2 << 28 | 4 << 18 | 1 << 17 | 2) && (status_of(1) & ON_CELL) == ON_CELL);
    CHECK(BOARD_ITC(0, BOARD_BYPASS) == 1);
    for (uint32_t n = 1; n <= 100; n++)
        CHECK(BOARD_ITC(0, BOARD_QUEUE) == n);
    CHECK(BOARD_ITC(0, BOARD_TRY_QUEUE) == 0 && BOARD_ITC(GO, BOARD_TRY_SEMAPHORE) == 0);
    BOARD_ITC(3, BOARD_CONTROL) = 1 << 16;
    RAISES(25, "lui $8, 0xbe00; 1: lw $8, 3 * 128 + 16($8)");
    CHECK(thread_fault() == 3);
}

static void inputs(void) {
    RAISES(25, "li $8, 4; 1: yield $8");
    CHECK(thread_fault() == 2);
    BOARD_WRITE(BOARD_YQ_MASK, 5);
    board_start(2, listen, NULL);
    pause();
    CHECK((status_of(2) & ON_CELL) == IN_YIELD && board_yield(-2) == 0);
    BOARD_YIELD_INPUTS = 6;
    CHECK(BOARD_ITC(1, BOARD_QUEUE) == 4);
    uint32_t start = pwb_ticks();
    BOARD_YIELD_TIMER = 1000000;
    CHECK(board_yield(1) == 5 && (pwb_ticks() - start) / 1000 == 500);
}

// Each of the other TCs loads from a cell once, and then from memory.
static void filters(void) {
    board_bind(3, 1);
    pwb_write_perfctl(0, BOARD_EVENT(LOADS) | BOARD_IN_ALL | BOARD_ONLY_TC(2));
    board_select(1);
    BOARD_WRITE_OTHER(BOARD_PERF_CONTROL(0), BOARD_EVENT(LOADS) | BOARD_IN_ALL | BOARD_ONLY_VPE(1));
    for (int tc = 1; tc < 4; tc++)
        board_start(tc, load, (void *)(1000 * tc));
    for (int tc = 1; tc < 4; tc++)
        board_signal(GO);
    for (int tc = 1; tc < 4; tc++)
        board_await(DONE);
    pause();
    board_select(1);
    CHECK(pwb_read_perfcnt(0) == 2001 && BOARD_READ_OTHER(BOARD_PERF_COUNT(0)) == 3001);
}

static volatile uint32_t ticks[2];

static void tick(struct board_frame *frame) {
    ticks[BOARD_READ(BOARD_TC_BIND) & 15]++;
    BOARD_WRITE(BOARD_COMPARE, BOARD_READ(BOARD_COMPARE) + 3000);
}

static void keep_time(void *count) {
    BOARD_WRITE(BOARD_COMPARE, BOARD_READ(BOARD_COUNT) + 3000);
    board_on_interrupt(BOARD_TIMER_LINE, tick);
    while (ticks[BOARD_READ(BOARD_TC_BIND) & 15] < (uintptr_t)count) {
    }
    __asm__ volatile("di");
    board_signal(DONE);
}

// Each VPE takes the interrupts of its own timer, while TCs of both are busy.
static void timers(void) {
    board_start(1, spin, NULL);
    board_start(3, keep_time, (void *)20);
    uint32_t start = pwb_ticks();
    keep_time((void *)10);
    board_await(DONE);
    board_await(DONE);
    CHECK(ticks[0] == 10 && ticks[1] == 20 && (pwb_ticks() - start + 1500) / 3000 == 20);
    board_select(1);
    BOARD_WRITE_OTHER(BOARD_TC_HALT, 1);
}

// TC 3 is on the other VPE, which leaves two to fork.
static void forks(void) {
    for (int tc = 1; tc < 3; tc++) {
        board_select(tc);
        BOARD_WRITE_OTHER(BOARD_TC_STATUS, 0);
    }
    board_allow_forks();
    RAISES(25, "1: yield $0");
    CHECK(thread_fault() == 0);
    for (int round = 0; round < 2; round++) {
        board_fork(child);
        board_fork(child);
        RAISES(25, "1: fork $8, $8, $8");
        CHECK(thread_fault() == 1);
        board_signal(GO);
        board_signal(GO);
        CHECK(BOARD_ITC(2, BOARD_QUEUE) * BOARD_ITC(2, BOARD_QUEUE) == 1 * 2);
        pause();
        CHECK(!(status_of(1) & ACTIVE) && !(status_of(2) & ACTIVE));
    }
}

int main(void) {
    board_on_exception(25, skip);
    CHECK(board_tcs() == 4 && board_tc() == 0);
    stopping();
    floats();
    intercepts();
    cells();
    inputs();
    filters();
    timers();
    forks();
    stop_bit();
    return 0;
}
