// Pointer-chasing: walks a ring that is scattered over 16 MiB, so that every step misses every modelled cache.

#include "bench.h"

enum { NODES = 1 << 18, NODE_BYTES = 64, LAPS_A_ROUND = 2 };

static struct node {
    _Alignas(NODE_BYTES) struct node *next;
    uint32_t value;
} nodes[NODES];

// Inserts each node after a random earlier one.
static void link_ring(void) {
    nodes[0].next = &nodes[0];
    for (uint32_t i = 1; i < NODES; i++) {
        struct node *before = &nodes[next_random() % i];
        nodes[i].next = before->next;
        nodes[i].value = next_random();
        before->next = &nodes[i];
    }
}

static uint32_t walk_ring(uint32_t checksum) {
    const struct node *node = nodes;
    int steps = 0;
    do {
        checksum = add_to_checksum(checksum, node->value);
        node = node->next;
        steps++;
    } while (node != nodes);
    check(steps == NODES, "a lap visits every node");
    return checksum;
}

int main(int argc, char **argv) {
    int size = size_argument(argc, argv);
    uint32_t checksum = 0;
    link_ring();
    for (int lap = 0; lap < size * LAPS_A_ROUND; lap++)
        checksum = walk_ring(checksum);
    print_checksum(checksum);
}
