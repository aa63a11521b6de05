// Branchy: quicksort of random keys, where no predictor can guess the comparisons.

#include "bench.h"

enum { KEYS = 25000 };

static uint32_t keys[KEYS];

// Returns an index below `high` such that no key up to it is greater than any key after it.
static int partition(int low, int high) {
    uint32_t pivot = keys[low + (high - low) / 2];
    for (;; low++, high--) {
        while (keys[low] < pivot)
            low++;
        while (keys[high] > pivot)
            high--;
        if (low >= high)
            return high;
        uint32_t key = keys[low];
        keys[low] = keys[high];
        keys[high] = key;
    }
}

static void quicksort(int low, int high) {
    while (low < high) {
        int middle = partition(low, high);
        quicksort(low, middle);
        low = middle + 1;
    }
}

int main(int argc, char **argv) {
    int size = size_argument(argc, argv);
    uint32_t checksum = 0;
    for (int round = 0; round < size; round++) {
        uint32_t balance = 0;
        for (int i = 0; i < KEYS; i++) {
            keys[i] = next_random();
            balance += keys[i];
        }
        quicksort(0, KEYS - 1);
        for (int i = 0; i < KEYS; i++) {
            check(i == 0 || keys[i - 1] <= keys[i], "the keys are in order");
            balance -= keys[i];
        }
        check(balance == 0, "no key is lost");
        checksum = add_to_checksum(checksum, keys[KEYS / 2]);
    }
    print_checksum(checksum);
}
