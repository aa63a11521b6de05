// Integer mixing: a toy cipher of additions, rotations and exclusive ors, and a CRC-32 of what it produces.

#include "bench.h"

enum { BLOCKS = 8192, KEYS = 24 };

static struct block { uint32_t left, right; } blocks[BLOCKS];
static uint32_t keys[KEYS], crc_table[256];

static uint32_t rotate(uint32_t word, int bits) { return word << bits | word >> (32 - bits); }

static uint32_t scramble(uint32_t word, uint32_t key) { return (rotate(word, 7) + key) ^ (rotate(word, 21) + word); }

static struct block encipher(struct block block) {
    for (int i = 0; i < KEYS; i += 2) {
        block.left += scramble(block.right, keys[i]);
        block.right += scramble(block.left, keys[i + 1]);
    }
    return block;
}

static struct block decipher(struct block block) {
    for (int i = KEYS - 2; i >= 0; i -= 2) {
        block.right -= scramble(block.left, keys[i + 1]);
        block.left -= scramble(block.right, keys[i]);
    }
    return block;
}

static void fill_crc_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
        crc_table[byte] = crc;
    }
}

// Takes the low byte first, whatever the target's byte order.
static uint32_t add_to_crc(uint32_t crc, uint32_t word) {
    crc ^= word;
    for (int byte = 0; byte < 4; byte++)
        crc = crc >> 8 ^ crc_table[crc & 0xff];
    return crc;
}

int main(int argc, char **argv) {
    int size = size_argument(argc, argv);
    fill_crc_table();
    uint32_t crc = UINT32_MAX;
    for (int round = 0; round < size; round++) {
        for (int i = 0; i < KEYS; i++)
            keys[i] = next_random();
        for (uint32_t i = 0; i < BLOCKS; i++) {
            blocks[i] = encipher((struct block){i, ~i});
            crc = add_to_crc(add_to_crc(crc, blocks[i].left), blocks[i].right);
        }
        for (uint32_t i = 0; i < BLOCKS; i++) {
            struct block plain = decipher(blocks[i]);
            check(plain.left == i && plain.right == ~i, "deciphering undoes enciphering");
        }
    }
    print_checksum(~crc);
}
