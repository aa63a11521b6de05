/* Seeded operands that favour the edges. */
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static uint64_t random_word(void) {
    static uint64_t seed = 0x9e3779b97f4a7c15;
    seed ^= seed << 13;
    seed ^= seed >> 7;
    return seed ^= seed << 17;
}

static unsigned below(unsigned limit) { return (random_word() >> 32) % limit; }

/* Of so many bits: one at or next to a power of two, a small one, or any. */
static uint64_t edgy_integer(int bits) {
    uint64_t value = random_word(), edge = 1ull << (below(2) ? (8 << below(4)) - 1 : below(64)) % bits;
    switch (below(6)) {
    case 0:
        value = below(3) - 1ull;
        break;
    case 1:
        value = edge + below(3) - 1;
        break;
    case 2:
        value = -edge;
        break;
    case 3:
        value = below(80) - 10ull;
        break;
    }
    return value & -1ull >> (64 - bits);
}

/* A biased exponent at or near the limits of this format, of a narrower one, or of the integers. */
static unsigned edgy_exponent(int bits) {
    static const int edges[] = {0, 0, 0, 0, -1, 15, 23, 31, 52, 63, 127, -126, -149, 1023, -1022};
    unsigned most = (1u << bits) - 1, edge = most / 2 + edges[below(COUNT(edges))] + below(5) - 2;
    switch (below(12)) {
    case 0:
        return 0;
    case 1:
        return most;
    case 2:
        return below(2) ? 1 + below(2) : most - 1;
    case 3:
        return below(most);
    default:
        return edge & most;
    }
}

static uint64_t edgy_fraction(int bits) { return below(4) ? edgy_integer(bits) : (uint64_t)below(4) << (bits - 2); }
static uint32_t edgy_single(void) { return below(2) << 31 | edgy_exponent(8) << 23 | edgy_fraction(23); }
static uint64_t edgy_double(void) { return (uint64_t)(below(2) << 11 | edgy_exponent(11)) << 52 | edgy_fraction(52); }

static void edgy_extended(uint64_t value[2]) {
    unsigned exponent = edgy_exponent(15);
    value[0] = (uint64_t)((exponent != 0) ^ (below(40) == 0)) << 63 | edgy_fraction(63);
    value[1] = below(2) << 15 | exponent;
}

enum kind { BYTES, HALVES, WORDS, LONGS, SINGLES, DOUBLES, LETTERS, KINDS };

static uint64_t edgy_lanes(enum kind kind) {
    if (kind == SINGLES)
        return (uint64_t)edgy_single() << 32 | edgy_single();
    if (kind == DOUBLES)
        return edgy_double();
    uint64_t lanes = 0;
    for (int bits = kind == LETTERS ? 8 : 8 << kind, at = 0; at < 64; at += bits)
        lanes |= (kind == LETTERS ? below(12) ? 'a' + below(2) : 0 : edgy_integer(bits)) << at;
    return lanes;
}
