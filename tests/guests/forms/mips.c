/* The state that MIPS forms work on. In MODE 1, a trap has been enabled once, and some states flush to zero. */
#include <stdint.h>

struct state {
    /* $f0 to $f6, and $t0 to $t3. */
    uint64_t floats[4];
    uint32_t general[4], accumulators[4][2], fcsr, dsp_control;
    uint64_t memory[4];
};

#include "forms.h"

void enter(void *code);

static void invent(struct state *state, int mode) {
    enum kind floats = below(8) ? SINGLES + below(2) : WORDS, integers = below(3);
    for (int i = 0; i < 4; i++) {
        state->floats[i] = i && below(8) == 0 ? state->floats[i - 1] : edgy_lanes(floats);
        state->general[i] = i && below(8) == 0 ? state->general[i - 1] : edgy_lanes(integers);
        uint64_t accumulator = edgy_integer(64);
        memcpy(state->accumulators[i], &accumulator, sizeof accumulator);
        state->memory[i] = edgy_lanes(floats);
    }
    state->fcsr = below(2) ? 0 : random_word() & (0xfe81f07f | mode << 24);
    state->dsp_control = random_word() & 0x0fff7fbf;
    if (mode)
        __asm__("ctc1 %0, $31; ctc1 $0, $31" : : "r"(0x400));
}

/* A quiet NaN among the operands is also the result, but some versions of QEMU give the default NaN instead. */
static void forget_quiet_nan(uint64_t *bits) {
    if ((*bits >> 51 & 0xfff) == 0xffe && *bits << 13)
        *bits = 0x7ff7ffffffffffff;
    else if ((*bits >> 22 & 0x1ff) == 0x1fe && (uint32_t)*bits << 10)
        *bits = *bits >> 32 << 32 | 0x7fbfffff;
}

static void run(const struct form *form) {
    enter(form->code);
    for (int i = 0; i < 4; i++)
        forget_quiet_nan(&state.floats[i]);
}
