/* Arithmetic whose results every floating-point ABI must agree on, and a little for the DSP extension. */
#include <math.h>
#include <stdio.h>

static volatile double seed = 1.5;

/* The arguments alternate between the register files, and the last ones go on the stack. */
static __attribute__((noinline)) double mix(float a, double b, int c, float d, double e) { return a * b + c / d - e; }

static int saturating_sum(int a, int b) {
#ifdef __mips_dsp
    return __builtin_mips_addq_s_w(a, b);
#else
    return __builtin_add_overflow(a, b, &a) ? 0x7fffffff : a;
#endif
}

int main(void) {
    double sum = 0;
    float product = 1;
    for (int i = 1; i <= 8; i++) {
        sum += mix(seed, i, i, 4, seed);
        product *= (float)seed;
    }
    printf("%.2f %.8f %.6f %lld ", sum, product, sqrt(seed + 0.5), (long long)(seed * 1e10));
    printf("%d %x\n", isnan((seed - seed) / (seed - seed)) != 0, saturating_sum(0x70000000, seed * 0x20000000));
    return 0;
}
