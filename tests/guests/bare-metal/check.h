#include <board.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

static volatile struct board_frame caught;

// Notes an exception, and goes on after the instruction.
static __attribute__((unused)) void skip(struct board_frame *frame) {
    caught = *frame;
    frame->epc += frame->cause >> 31 ? 8 : 4;
}

#define RAISES(code, text)                                                                                             \
    do {                                                                                                               \
        uint32_t at;                                                                                                   \
        caught.cause = 0;                                                                                              \
        __asm__ volatile(".set push; .set noreorder; .set mt; lui %0, %%hi(1f); addiu %0, %%lo(1f); " text             \
                         "; .set pop"                                                                                  \
                         : "=&r"(at)                                                                                   \
                         :                                                                                             \
                         : "$8", "memory");                                                                            \
        CHECK((caught.cause >> 2 & 31) == code && caught.epc == at);                                                   \
    } while (0)
