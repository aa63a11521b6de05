// Where interrupts go with Cause.IV and IntCtl.VS, and that the runtime's handlers are found from there.

#include "check.h"

#define INT_CTL 12, 1
#define EBASE 15, 1
enum { SPECIAL_VECTOR = 1 << 23, HAS_VECTORS = 1 << 5 };

// Each 32 bytes leave their offset in $k1, lower the software lines and return.
extern const char table[];
__asm__(".pushsection .text.table, \"ax\"; .set push; .set noreorder; .balign 4096; table:\n"
        ".rept 129; li $k1, (. - table) & 0xffff; mtc0 $0, $13; mtc0 $0, $11; eret; .balign 32; .endr\n"
        ".set pop; .popsection");

static volatile int taken;

static void lower(struct board_frame *frame) {
    taken++;
    BOARD_WRITE(BOARD_CAUSE, 0);
}

static uint32_t offset_for(uint32_t cause) {
    uint32_t offset;
    __asm__ volatile("move $k1, $0; mtc0 %1, $13; 1: beqz $k1, 1b; move %0, $k1" : "=r"(offset) : "r"(cause));
    return offset;
}

static uint32_t offset_for_timer(void) {
    BOARD_WRITE(BOARD_COMPARE, BOARD_READ(BOARD_COUNT) + 1000);
    return offset_for(SPECIAL_VECTOR);
}

int main(void) {
    CHECK(BOARD_READ(16, 3) & HAS_VECTORS);
    board_on_interrupt(0, lower);
    board_on_interrupt(1, lower);
    board_on_interrupt(BOARD_TIMER_LINE, lower);
    for (uint32_t spacing = 0; spacing <= 512; spacing = spacing ? 2 * spacing : 32) {
        BOARD_WRITE(INT_CTL, spacing);
        BOARD_WRITE(EBASE, table);
        CHECK(offset_for(2 << 8) == 0x180);
        CHECK(offset_for(SPECIAL_VECTOR | 1 << 8) == 0x200);
        CHECK(offset_for(SPECIAL_VECTOR | 3 << 8) == 0x200 + spacing);
        CHECK(offset_for_timer() == 0x200 + 7 * spacing);

        BOARD_WRITE(EBASE, 0);
        taken = 0;
        BOARD_WRITE(BOARD_CAUSE, SPECIAL_VECTOR | 1 << 8);
        BOARD_WRITE(BOARD_CAUSE, SPECIAL_VECTOR | 2 << 8);
        CHECK(taken == 2);
    }
    return 0;
}
