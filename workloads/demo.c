// A first profile. The two sums run nearly the same instructions on the same matrix, but one takes many times the
// cycles, and the data cache misses say why. fibonacci shows how recursion is counted.

#include <stdio.h>

// Keeps a function whole and every call to it, so that it has a row of its own in the profile.
#define SEPARATE __attribute__((noipa))

enum { SIDE = 512, PASSES = 8 };

// 1 MiB, far more than the data cache holds.
static int matrix[SIDE][SIDE];

SEPARATE static void fill_matrix(void) {
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            matrix[row][column] = row ^ column;
}

// Reads memory in order, so each cache line serves several loads.
SEPARATE static int sum_by_rows(void) {
    int sum = 0;
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            sum += matrix[row][column];
    return sum;
}

// Takes one number from each cache line, which is gone by the time that the next column needs it.
SEPARATE static int sum_by_columns(void) {
    int sum = 0;
    for (int column = 0; column < SIDE; column++)
        for (int row = 0; row < SIDE; row++)
            sum += matrix[row][column];
    return sum;
}

SEPARATE static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

int main(void) {
    int by_rows = 0, by_columns = 0;
    fill_matrix();
    for (int pass = 0; pass < PASSES; pass++) {
        by_rows += sum_by_rows();
        by_columns += sum_by_columns();
    }
    printf("sum by rows:    %d\n", by_rows);
    printf("sum by columns: %d\n", by_columns);
    printf("fibonacci(27):  %d\n", fibonacci(27));
    return by_rows != by_columns;
}
