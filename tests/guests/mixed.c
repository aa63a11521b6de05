/* A little of everything that the caches, the predictors and the call tree see. */
#include "freestanding.h"

#ifndef SCALE
#define SCALE 1
#endif

static unsigned state = 1;
static int numbers[1500 * SCALE];
static unsigned char bytes[(1 << 17) * SCALE];
static double reals[300 * SCALE];
volatile unsigned sink;

#define COUNT(array) (int)(sizeof array / sizeof *array)

NOINLINE unsigned next(void) {
    state = state * 1664525 + 1013904223;
    return state >> 8;
}

NOINLINE void sort(int *items, int count) {
    if (count < 2)
        return;
    int pivot = items[count / 2], low = 0, high = count - 1;
    while (low <= high) {
        while (items[low] < pivot)
            low++;
        while (items[high] > pivot)
            high--;
        if (low <= high) {
            int swap = items[low];
            items[low++] = items[high];
            items[high--] = swap;
        }
    }
    sort(items, high + 1);
    sort(items + low, count - low);
}

NOINLINE unsigned twice(unsigned x) { return 2 * x; }
NOINLINE unsigned third(unsigned x) { return x / 3 + x % (state | 1); }
NOINLINE unsigned forward(unsigned x) { return third(x + 1); }
static unsigned (*volatile const table[])(unsigned) = {twice, third, forward};

NOINLINE unsigned dispatch(unsigned x) {
    switch (x % 7) {
    case 0:
        return table[x % 3](x);
    case 1:
        return x ^ sink;
    case 2:
        return sink++;
    case 3:
        return x * state;
    case 4:
        return bytes[x % sizeof bytes];
    case 5:
        return bytes[x % sizeof bytes] += 3;
    default:
        return ~x;
    }
}

/* Words at any address, some of which span two lines. */
NOINLINE void scatter(void) {
    struct __attribute__((packed)) loose {
        unsigned word;
    };
    for (int i = 0; i < 2000 * SCALE; i++) {
        struct loose *from = (void *)(bytes + next() % (sizeof bytes - 4));
        ((struct loose *)(bytes + next() % (sizeof bytes - 4)))->word += from->word + i;
    }
}

NOINLINE double smooth(void) {
    double sum = 0;
    for (int i = 0; i < COUNT(reals); i++)
        reals[i] = numbers[i] * 0.25;
    for (int i = 0; i < COUNT(reals); i++)
        sum += reals[i] / (i + 1);
    return sum;
}

NOINLINE void atomics(void) {
    for (int i = 0; i < 50; i++) {
        __sync_val_compare_and_swap(&numbers[i * 17], i, 0);
#ifdef __mips__
        __sync_fetch_and_add(&numbers[i * 16], i);
#endif
    }
}

#ifndef __mips__
NOINLINE void strings(void) {
    for (unsigned long size = 0; size < 200; size += 13) {
        void *to = bytes + 1000, *from = bytes + 5000 + size;
        unsigned long count = size;
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
        to = bytes + 1000, from = bytes + 5000 + size, count = size + size % 2 * 40;
        __asm__ volatile("repe cmpsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory", "cc");
        count = size;
        __asm__ volatile("rep stosl" : "+D"(to), "+c"(count) : "a"(7) : "memory");
        to = bytes, count = size;
        __asm__ volatile("repne scasb" : "+D"(to), "+c"(count) : "a"(3) : "memory", "cc");
    }
}
#endif

int main(void) {
    for (int i = 0; i < COUNT(numbers); i++)
        numbers[i] = next() % 10000;
    sort(numbers, COUNT(numbers));
    for (int i = 1; i < COUNT(numbers); i++)
        if (numbers[i - 1] > numbers[i])
            return 1;
    for (int i = 0; i < 2000 * SCALE; i++)
        sink += dispatch(next());
    scatter();
    atomics();
#ifndef __mips__
    strings();
#endif
    return smooth() > 0 ? 0 : 2;
}
