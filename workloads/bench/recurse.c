// Call-heavy: counts the ways to write a number as a sum by plain recursion, and checks them against a table.

#include "bench.h"

enum { SMALLEST = 38, LARGEST = 41 };

// The ways to write `total` as a sum of parts no greater than `limit`. The attributes keep both calls real calls.
__attribute__((noipa, optimize("no-optimize-sibling-calls"))) static uint32_t partitions(int total, int limit) {
    if (limit > total)
        limit = total;
    if (limit <= 1)
        return 1;
    return partitions(total - limit, limit) + partitions(total, limit - 1);
}

int main(int argc, char **argv) {
    int size = size_argument(argc, argv);
    uint32_t expected[LARGEST + 1] = {1};
    for (int part = 1; part <= LARGEST; part++)
        for (int total = part; total <= LARGEST; total++)
            expected[total] += expected[total - part];

    uint32_t checksum = 0;
    for (int round = 0; round < size; round++) {
        for (int total = SMALLEST; total <= LARGEST; total++) {
            uint32_t ways = partitions(total, total);
            check(ways == expected[total], "the recursion agrees with the table");
            checksum = add_to_checksum(checksum, ways);
        }
    }
    print_checksum(checksum);
}
