// A checksum over a chain of pointers, with branches that depend on the data. It is the exit status.
#include "../freestanding.h"

static struct node {
    struct node *next;
    unsigned value;
} nodes[61];

static __attribute__((noipa)) unsigned mix(unsigned sum, unsigned value) {
    return value & 1 ? sum * 3 + value : value & 2 ? sum ^ value << 3 : sum - value;
}

int main(void) {
    for (unsigned i = 0; i < 61; i++)
        nodes[i] = (struct node){&nodes[(i * 17 + 5) % 61], i * i};
    unsigned sum = 0;
    struct node *node = nodes;
    for (int step = 0; step < 300; step++, node = node->next)
        sum = sum % 5 < 2 ? mix(sum, node->value) : sum + step;
    return sum % 101;
}
