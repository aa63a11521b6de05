/* Checks the instructions that processors only approximate against the compiler's correctly rounded constants. */
#include <assert.h>
#include <xmmintrin.h>

#define FOUR(check, n) check(4 * (n)) check(4 * (n) + 1) check(4 * (n) + 2) check(4 * (n) + 3)
#define SIXTEEN(check, n)                                                                                              \
    FOUR(check, 4 * (n)) FOUR(check, 4 * (n) + 1) FOUR(check, 4 * (n) + 2) FOUR(check, 4 * (n) + 3)
#define MANY(check) SIXTEEN(check, 0) SIXTEEN(check, 1) SIXTEEN(check, 2) SIXTEEN(check, 3)

/* Below a quarter of pi, where no angle is reduced. */
#define X(n) (((n) + 1) / 83.0L)

#define OF_ONE(code, x)                                                                                                \
    ({                                                                                                                 \
        long double result;                                                                                            \
        __asm__(code : "=t"(result) : "0"(x));                                                                         \
        result;                                                                                                        \
    })
#define OF_TWO(code, y, x)                                                                                             \
    ({                                                                                                                 \
        long double result;                                                                                            \
        __asm__(code : "=t"(result) : "0"(x), "u"(y) : "st(1)");                                                       \
        result;                                                                                                        \
    })
#define EQUAL(found, expected)                                                                                         \
    {                                                                                                                  \
        static const long double constant = expected;                                                                  \
        assert(found == constant);                                                                                     \
    }

#define FUNCTIONS(n)                                                                                                   \
    EQUAL(OF_ONE("fsin", X(n)), __builtin_sinl(X(n)))                                                                  \
    EQUAL(OF_ONE("fcos", X(n)), __builtin_cosl(X(n)))                                                                  \
    EQUAL(OF_ONE("fptan; fstp %%st(0)", X(n)), __builtin_tanl(X(n)))                                                   \
    EQUAL(OF_TWO("fyl2x", 1.0L, 7 * X(n)), __builtin_log2l(7 * X(n)))                                                  \
    EQUAL(OF_TWO("fpatan", X(n), -0.3L), __builtin_atan2l(X(n), -0.3L))

/* The rounding mode is toward zero, which these ignore. */
#define ESTIMATES(n)                                                                                                   \
    EQUAL(_mm_rcp_ps(_mm_set1_ps(n + 1))[3], 1.0f / (n + 1))                                                           \
    EQUAL(_mm_rsqrt_ss(_mm_set_ss(n + 1))[0], 1 / __builtin_sqrtf(n + 1))

int main(void) {
    MANY(FUNCTIONS)
    _mm_setcsr(0x7f80);
    MANY(ESTIMATES)
    /* Denormals count as zero, going in and coming out. No flag is raised, and the other lanes stay. */
    __m128 edges = _mm_rcp_ps((__m128){1e-39, 3e38, -0.0, 2}), low = _mm_rsqrt_ss((__m128){4, 5, 6, 7});
    __asm__ volatile("" : "+x"(edges), "+x"(low));
    assert(_mm_getcsr() == 0x7f80);
    assert(edges[0] == __builtin_inff() && edges[1] == 0 && edges[2] == -__builtin_inff());
    assert(low[0] == 0.5 && low[1] == 5 && low[3] == 7);
}
