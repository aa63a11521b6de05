// Keeps TC n busy in group n, and prints the instructions that each completed. With an argument it chooses the
// weighted policy itself.

#include <board.h>

// Long enough that the branch hardly matters, with nothing to wait for.
static __attribute__((noipa)) void burst(void) {
    __asm__ volatile(
        ".set push; .set noreorder; li $8, 9; 1: .rept 1000; nop; .endr; bnez $8, 1b; addiu $8, -1; .set pop"
        :
        :
        : "$8");
}

static void spin(void *unused) {
    for (;;)
        burst();
}

int main(int argc, char **argv) {
    if (argc > 1)
        BOARD_WRITE(BOARD_VPE_SCHEDULE, 0);
    burst();
    for (int tc = 1; tc < 4; tc++)
        board_start(tc, spin, NULL);
    board_dvpe();
    for (int tc = 0; tc < 4; tc++) {
        board_select(tc);
        BOARD_WRITE_OTHER(BOARD_TC_SCHEDULE, tc);
        BOARD_WRITE_OTHER(BOARD_TC_FEEDBACK, 0);
    }
    board_evpe();
    for (int n = 0; n < 10; n++)
        burst();
    board_dvpe();
    uint32_t completed[4];
    for (int tc = 0; tc < 4; tc++) {
        board_select(tc);
        completed[tc] = BOARD_READ_OTHER(BOARD_TC_FEEDBACK);
    }
    for (int tc = 0; tc < 4; tc++)
        printf("%d %u\n", tc, completed[tc]);
    return 0;
}
