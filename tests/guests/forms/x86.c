/* The state that x86 forms work on. In MODE 1, an exception has been unmasked once. */
#include <stdint.h>

struct state {
    /* As fxsave has them. */
    uint16_t control, status, tags, last_opcode;
    uint64_t last_addresses[2];
    uint32_t mxcsr, valid_mxcsr;
    uint64_t stack[8][2], xmm[16][2];
    /* fxsave leaves the rest of its 512 bytes alone. The operand in memory is in the middle of these. */
    uint64_t memory[12];
    uintptr_t flags, general[16];
} __attribute__((aligned(16)));

#include "forms.h"

void enter(void *code);

static void invent(struct state *state, int mode) {
    static const uint16_t precisions[] = {0, 0x200, 0x300, 0x300};
    static const uint32_t zero_divide_unmasked = 0x1d80, masked = 0x1f80;
    if (mode)
        __asm__("ldmxcsr %0; ldmxcsr %1" : : "m"(zero_divide_unmasked), "m"(masked));
    int is_usual = below(2), top = below(8), depth = below(8) ? 3 + below(4) : below(9);
    state->control = is_usual ? 0x37f : 0x7f | precisions[below(4)] | below(4) << 10;
    state->status = top << 11 | (is_usual ? 0 : random_word() & 0x473f);
    state->tags = (((1 << depth) - 1) * 0x101 << top >> 8) & 0xff;
    state->mxcsr = masked | (is_usual ? 0 : random_word() & 0xe07f);
    state->flags = 0x202 | (random_word() & 0x8d5);

    enum kind kind = below(3) ? below(KINDS) : SINGLES + below(2);
    for (int i = 0; i < 8; i++)
        edgy_extended(state->stack[i]);
    for (int i = 0; i < 32; i++)
        state->xmm[i / 2][i % 2] = edgy_lanes(kind);
    for (int i = 0; i < 12; i++)
        state->memory[i] = edgy_lanes(kind);
    if (below(6) == 0)
        edgy_extended(&state->memory[4]);
    /* Equal operands are otherwise rare. */
    for (int i = 0; i < 16; i++)
        state->general[i] = below(4) ? edgy_integer(64) : state->memory[4];
}

static void run(const struct form *form) {
    state.general[4] = (uintptr_t)&state.memory[8];
    enter(form->code);
    state.flags &= ~form->undefined_flags;
    /* Processors differ in these. */
    state.last_opcode = state.last_addresses[0] = state.last_addresses[1] = state.valid_mxcsr = 0;
}
