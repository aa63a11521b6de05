// Exceptions, modes and the timer, by the rules of the MIPS32 privileged architecture.

#include "check.h"

static volatile uint32_t ticks, lateness;

static void tick(struct board_frame *frame) {
    uint32_t compare = BOARD_READ(BOARD_COMPARE), late = BOARD_READ(BOARD_COUNT) - compare;
    CHECK(frame->cause >> 30 & 1);
    lateness = late > lateness && ticks > 0 ? late : lateness;
    ticks++;
    BOARD_WRITE(BOARD_COMPARE, compare + 5000);
}

static __attribute__((noipa)) void sleep_ten(void) {
    while (ticks < 10)
        board_wait();
}

static __attribute__((noipa)) void spin_ten(void) {
    while (ticks < 20) {
    }
}

static void refused(void) {
    RAISES(11, "1: mfc0 $8, $12");
    RAISES(11, "1: di");
    RAISES(10, "1: rdhwr $8, $2");
}

// 2002 instructions, and the return with its slot.
static __attribute__((noipa)) void counted(void) {
    __asm__ volatile(".set push; .set noreorder; li $8, 999; nop; 1: bnez $8, 1b; addiu $8, -1; .set pop" : : : "$8");
}

static uint32_t instructions_in(uint32_t modes) {
    pwb_write_perfcnt(0, 0);
    pwb_write_perfctl(0, BOARD_EVENT(1) | modes);
    board_call_as_user(counted);
    pwb_counter_stop(0);
    return pwb_read_perfcnt(0);
}

static void lower(struct board_frame *frame) {
    caught = *frame;
    BOARD_WRITE(BOARD_CAUSE, 0);
}

int main(void) {
    for (int code = 1; code < 32; code++)
        board_on_exception(code, skip);
    RAISES(8, "1: syscall");
    RAISES(9, "1: break 7");
    RAISES(13, "1: teq $0, $0");
    RAISES(12, "li $8, 0x7fffffff; 1: add $8, $8, $8");
    RAISES(10, "1: .word 0xfc000000");
    RAISES(4, "1: lw $8, 1($sp)");
    RAISES(5, "lui $8, 0x8010; 1: sh $0, 3($8)");
    CHECK(caught.bad_address == 0x80100003);
    RAISES(2, "1: lw $8, 8($0)");
    CHECK(caught.bad_address == 8);
    RAISES(3, "lui $8, 0xc000; 1: sw $0, 0($8)");
    RAISES(7, "lui $8, 0xb400; 1: lw $8, 0($8)");
    CHECK(caught.cause >> 31 == 0);
    RAISES(8, "1: b 2f; syscall; 2:");
    CHECK(caught.cause >> 31 == 1);
    board_call_as_user(refused);

    // User mode also has the jalr that calls the function, and its slot.
    uint32_t user = instructions_in(BOARD_IN_USER), kernel = instructions_in(BOARD_IN_KERNEL);
    uint32_t exception = instructions_in(BOARD_IN_EXCEPTION);
    CHECK(user == 2004 + 2 && kernel > 0 && exception > 2 * 28);
    CHECK(user + kernel + exception == instructions_in(BOARD_IN_ALL));

    board_on_interrupt(1, lower);
    __asm__ volatile("di");
    BOARD_WRITE(BOARD_CAUSE, 2 << 8);
    board_wait();
    RAISES(0, "ei; 1:");

    uint32_t start = BOARD_READ(BOARD_COUNT);
    BOARD_WRITE(BOARD_COMPARE, start + 5000);
    board_on_interrupt(BOARD_TIMER_LINE, tick);
    sleep_ten();
    spin_ten();
    board_on_interrupt(BOARD_TIMER_LINE, NULL);
    // Count runs at half the clock, and about 70 instructions lead to the handler's read of it.
    CHECK((BOARD_READ(BOARD_COUNT) - start) / 1000 == 100 && lateness < 100);
    return 0;
}
