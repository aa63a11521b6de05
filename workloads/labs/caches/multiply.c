// Multiplies two matrices of 128 by 128 words. Every order does the same multiplications.
//
//   multiply ijk | ikj | jki | TILE ...      where TILE is a power of two, up to 128

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Keeps a function and every call to it, so that it shows in a profile.
#define SEPARATE __attribute__((noipa))

// Unused words at the end of each row.
#ifndef PAD
#define PAD 0
#endif

enum { N = 128 };

static _Alignas(4096) unsigned a[N][N + PAD], b[N][N + PAD], c[N][N + PAD];

SEPARATE static void ijk(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                c[i][j] += a[i][k] * b[k][j];
}

SEPARATE static void ikj(void) {
    for (int i = 0; i < N; i++)
        for (int k = 0; k < N; k++)
            for (int j = 0; j < N; j++)
                c[i][j] += a[i][k] * b[k][j];
}

SEPARATE static void jki(void) {
    for (int j = 0; j < N; j++)
        for (int k = 0; k < N; k++)
            for (int i = 0; i < N; i++)
                c[i][j] += a[i][k] * b[k][j];
}

// As ikj, but it does all that needs one square of b before it goes on to the next.
SEPARATE static void blocked(int tile) {
    for (int top = 0; top < N; top += tile)
        for (int left = 0; left < N; left += tile)
            for (int i = 0; i < N; i++)
                for (int k = top; k < top + tile; k++)
                    for (int j = left; j < left + tile; j++)
                        c[i][j] += a[i][k] * b[k][j];
}

SEPARATE static void fill(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            a[i][j] = i + j, b[i][j] = i ^ j, c[i][j] = 0;
}

SEPARATE static unsigned checksum(void) {
    unsigned sum = 0;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            sum = sum % 65521 * 251 + c[i][j];
    return sum;
}

static int usage(void) {
    fprintf(stderr, "usage: multiply ijk | ikj | jki | TILE ..., where TILE is a power of two, up to %d\n", N);
    return 2;
}

int main(int argc, char **argv) {
    if (argc < 2)
        return usage();
    for (char **order = argv + 1; *order; order++) {
        int tile = atoi(*order);
        fill();
        if (strcmp(*order, "ijk") == 0)
            ijk();
        else if (strcmp(*order, "ikj") == 0)
            ikj();
        else if (strcmp(*order, "jki") == 0)
            jki();
        else if (tile > 0 && N % tile == 0)
            blocked(tile);
        else
            return usage();
        printf("%s: checksum %08x\n", *order, checksum());
    }
    return 0;
}
