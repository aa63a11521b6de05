// The seeded numbers of the guests that misbehave.
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PICK(array) (array)[below(COUNT(array))]

static uint64_t seed;

static unsigned below(unsigned limit) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 33) % limit;
}

static unsigned long any_word(void) {
    below(1);
    return seed ^ seed >> 32;
}
