// Fills two vectors once, and works out their dot product again and again.
//
//   dotprod SIZE REPEATS [THREADS]

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

// Keeps a function and every call to it, so that it shows in a profile.
#define SEPARATE __attribute__((noipa))

enum { MOST_THREADS = 16 };

// One thread's part of the vectors.
struct slice {
    const unsigned *a, *b;
    int size, repeats;
    unsigned sum;
};

// Each element is made from the one before it.
SEPARATE static void fill(unsigned *vector, int size, unsigned value) {
    for (int i = 0; i < size; i++) {
        value = value * 31 % 1009;
        vector[i] = value;
    }
}

// Unsigned sums wrap round, so they come out the same in any order.
SEPARATE static unsigned dot(const unsigned *a, const unsigned *b, int size) {
    unsigned sum = 0;
    for (int i = 0; i < size; i++)
        sum += a[i] * b[i];
    return sum;
}

SEPARATE static void *repeat(void *argument) {
    struct slice *slice = argument;
    for (int i = 0; i < slice->repeats; i++)
        slice->sum = dot(slice->a, slice->b, slice->size);
    return NULL;
}

int main(int argc, char **argv) {
    int size = argc > 2 ? atoi(argv[1]) : 0, repeats = argc > 2 ? atoi(argv[2]) : 0;
    int threads = argc > 3 ? atoi(argv[3]) : 1;
    if (argc > 4 || size < 1 || size > 10000000 || repeats < 1 || threads < 1 || threads > MOST_THREADS) {
        fprintf(stderr, "usage: dotprod SIZE REPEATS [THREADS], with at most 10000000 elements and 16 threads\n");
        return 2;
    }
    unsigned *a = malloc(size * sizeof *a), *b = malloc(size * sizeof *b);
    fill(a, size, 1);
    fill(b, size, 2);

    struct slice slices[MOST_THREADS];
    for (int i = 0; i < threads; i++) {
        int start = size * i / threads, end = size * (i + 1) / threads;
        slices[i] = (struct slice){a + start, b + start, end - start, repeats, 0};
    }

    // The main thread takes the first slice.
    pthread_t others[MOST_THREADS];
    for (int i = 1; i < threads; i++)
        pthread_create(&others[i], NULL, repeat, &slices[i]);
    repeat(&slices[0]);
    unsigned sum = slices[0].sum;
    for (int i = 1; i < threads; i++) {
        pthread_join(others[i], NULL);
        sum += slices[i].sum;
    }
    printf("%u\n", sum);
    return 0;
}
