// Eight ways to the nth Fibonacci number. Each is called 1,000 times, and all get the same inputs.
//
//   fibonacci upto N      n is random, from 0 to N
//   fibonacci always N    n is N

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "generator.h"

using Number = std::uint64_t;

// F(93) is the last that fits in a Number.
constexpr unsigned CALLS = 1000, LAST = 93, LAST_BY_RECURSION = 20;

// Keeps a function whole, under its plain name, so that it is one row of a profile.
#define WAY extern "C" __attribute__((noipa)) Number

WAY by_recursion(unsigned n) { return n < 2 ? n : by_recursion(n - 1) + by_recursion(n - 2); }

WAY by_table(unsigned n) {
    std::vector<Number> table(n + 2);
    table[1] = 1;
    for (unsigned i = 2; i <= n; i++)
        table[i] = table[i - 1] + table[i - 2];
    return table[n];
}

WAY by_loop(unsigned n) {
    Number now = 0, next = 1;
    for (; n > 0; n--) {
        Number sum = now + next;
        now = next;
        next = sum;
    }
    return now;
}

// Two steps in each turn, so that no number has to be moved.
WAY by_pairs(unsigned n) {
    Number even = 0, odd = 1;
    for (unsigned turns = n / 2; turns > 0; turns--) {
        even += odd;
        odd += even;
    }
    return n % 2 ? odd : even;
}

struct Matrix {
    Number a, b, c, d;

    Matrix operator*(const Matrix &m) const {
        return {a * m.a + b * m.c, a * m.b + b * m.d, c * m.a + d * m.c, c * m.b + d * m.d};
    }
};

// The nth power of (1 1, 1 0) has F(n) off its diagonal. Squaring gives a factor for each bit of n.
WAY by_matrix(unsigned n) {
    Matrix power{1, 0, 0, 1};
    for (Matrix square{1, 1, 1, 0}; n > 0; n /= 2, square = square * square)
        if (n % 2)
            power = power * square;
    return power.b;
}

// Binet's formula, without the term that rounding takes care of.
WAY by_binet(unsigned n) {
    double root = std::sqrt(5.0);
    return Number(std::pow((1 + root) / 2, n) / root + 0.5);
}

// F(k) and F(k + 1) give F(2k) and F(2k + 1), so k can take on the bits of n from the top.
WAY by_doubling(unsigned n) {
    Number now = 0, next = 1;
    for (unsigned bit = std::bit_floor(n); bit > 0; bit /= 2) {
        Number even = now * (2 * next - now), odd = now * now + next * next;
        now = n & bit ? odd : even;
        next = n & bit ? even + odd : odd;
    }
    return now;
}

static Generator<Number> sequence() {
    for (Number now = 0, next = 1;; next += now, now = next - now)
        co_yield now;
}

WAY by_coroutine(unsigned n) {
    Generator<Number> numbers = sequence();
    for (; n > 0; n--)
        numbers.next();
    return numbers.next();
}

static const struct {
    const char *name;
    Number (*function)(unsigned);
} WAYS[] = {{"recursion", by_recursion}, {"table", by_table}, {"loop", by_loop},         {"pairs", by_pairs},
            {"matrix", by_matrix},       {"binet", by_binet}, {"doubling", by_doubling}, {"coroutine", by_coroutine}};

int main(int argc, char **argv) {
    unsigned most = argc == 3 ? atoi(argv[2]) : LAST + 1;
    if (most > LAST || (strcmp(argv[1], "upto") != 0 && strcmp(argv[1], "always") != 0)) {
        fprintf(stderr, "usage: fibonacci upto|always N, with N from 0 to %u\n", LAST);
        return 2;
    }
    Number right[LAST + 1] = {0, 1};
    for (unsigned n = 2; n <= LAST; n++)
        right[n] = right[n - 1] + right[n - 2];
    unsigned inputs[CALLS];
    for (unsigned &n : inputs)
        n = strcmp(argv[1], "upto") == 0 ? rand() % (most + 1) : most;

    for (auto way : WAYS) {
        if (way.function == by_recursion && most > LAST_BY_RECURSION)
            continue;
        unsigned first_wrong = LAST + 1;
        for (unsigned n : inputs)
            if (way.function(n) != right[n])
                first_wrong = std::min(first_wrong, n);
        if (first_wrong <= LAST)
            printf("%s is first wrong at n = %u\n", way.name, first_wrong);
    }
}
