#include <board.h>

static int constructed;
static __attribute__((constructor)) void construct(void) { constructed = 40; }

int main(int argc, char **argv) {
    static volatile uint32_t word = 5;
    char letters[12] = {0};
    memset(letters + 1, 'x', 10);
    memcpy(letters, "abcdefg", 7);
    memmove(letters + 1, letters, 3);
    memmove(letters + 4, letters + 5, 3);
    if (strcmp(letters, "aabcfgxxxxx") != 0 || strcmp(letters, "b") >= 0)
        return 1;
    printf("%s|%5d|%-5d|%05d|%x|%llu|%c%%\n", argv[argc - 1], -42, 42, -42, 0xbeef, 1ull << 40, 'z');
    for (const char *text = "uart\n"; *text; text++) {
        while (!(BOARD_UART[5] & 0x20)) {
        }
        BOARD_UART[0] = *text;
    }
    *BOARD_UNCACHED(&word) += 1;
    return constructed + argc + *(volatile uint32_t *)((uintptr_t)&word & 0x1fffffff);
}
