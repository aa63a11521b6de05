// Goes round and round KIB kibibytes of memory, loading a word every STRIDE bytes, 100,000 times in all.
//
//   walk KIB STRIDE

#include <stdio.h>
#include <stdlib.h>

enum { LOADS = 100000, MOST_KIB = 1024 };

static _Alignas(4096) void *memory[MOST_KIB * 1024 / sizeof(void *)];

// Each word holds the address of the next, so one load cannot start before the last has ended.
__attribute__((noipa)) static void *walk(void **at) {
    for (int i = 0; i < LOADS; i++)
        at = *at;
    return at;
}

int main(int argc, char **argv) {
    int word = sizeof(void *), kib = argc == 3 ? atoi(argv[1]) : 0, stride = argc == 3 ? atoi(argv[2]) : 0;
    if (kib < 1 || kib > MOST_KIB || stride < 1 || stride > kib * 1024 || stride % word != 0) {
        fprintf(stderr, "usage: walk KIB STRIDE, with up to %d KiB and a stride of whole words within it\n", MOST_KIB);
        return 2;
    }
    int words = kib * 1024 / word, step = stride / word;
    for (int i = 0; i < words; i += step)
        memory[i] = &memory[i + step < words ? i + step : 0];
    walk(memory);
    return 0;
}
