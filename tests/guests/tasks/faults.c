// A handler sees exactly the instruction that failed, and the interrupted code keeps every register.
#include "tasks.h"
#include <fenv.h>
#include <ucontext.h>

#if defined(__mips__)
#define PC(context) (context)->uc_mcontext.pc
#define RESULT(context) (context)->uc_mcontext.gregs[2]
#define PROBE                                                                                                          \
    ".globl failing, resumed; .set push; .set noreorder; li $2, 1; failing: lw $2, 0($0); resumed: move %0, $2; .set " \
    "pop"
#define CLOBBERED "$2"
#define ILLEGAL ".word 0x0000003f"
#else
#ifdef __x86_64__
#define PC(context) (context)->uc_mcontext.gregs[REG_RIP]
#define RESULT(context) (context)->uc_mcontext.gregs[REG_RAX]
#else
#define PC(context) (context)->uc_mcontext.gregs[REG_EIP]
#define RESULT(context) (context)->uc_mcontext.gregs[REG_EAX]
#endif
#define PROBE ".globl failing, resumed; movl $1, %%eax; failing: movl 0, %%eax; resumed: movl %%eax, %0"
#define CLOBBERED "eax"
#define ILLEGAL "ud2"
#endif

extern char failing[], resumed[];
static sigjmp_buf escape;
static siginfo_t last;
static volatile int count;

static void skip(int number, siginfo_t *info, void *pointer) {
    ucontext_t *context = pointer;
    CHECK((unsigned long)PC(context) == (unsigned long)failing && RESULT(context) == 1);
    CHECK(info->si_addr == NULL && info->si_code == SEGV_MAPERR);
    PC(context) = (unsigned long)resumed;
    RESULT(context) = 42;
}

static void unprotect(int number, siginfo_t *info, void *context) {
    last = *info;
    count++;
    mprotect((void *)((unsigned long)info->si_addr & -4096), 4096, PROT_READ | PROT_WRITE);
}

static void leave(int number, siginfo_t *info, void *context) {
    last = *info;
    siglongjmp(escape, number);
}

static __attribute__((noinline)) int store(volatile int *place) {
#ifdef __mips__
    int skipped = 0;
    asm volatile(".set push; .set noreorder; b 1f; sw %2, 0(%1); addiu %0, %0, 1; 1: .set pop"
                 : "+r"(skipped)
                 : "r"(place), "r"(9)
                 : "memory");
    return skipped;
#else
    *place = 9;
    return 0;
#endif
}

static __attribute__((noinline)) int descend(int depth) {
    volatile char room[2000];
    room[0] = depth;
    return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

static void *overflow(void *unused) {
    static char alternate[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    return (void *)(long)(sigsetjmp(escape, 1) ?: descend(0));
}

static __attribute__((noinline)) double compute(double seed) {
    long double wide = seed;
    double narrow = seed;
    unsigned long long product = seed;
    for (unsigned i = 1; i < 3000; i++) {
        wide = wide * 0.999L + 1.0L / i;
        narrow = narrow * 1.0001 - 1.0 / i;
        product += (unsigned long long)(unsigned)product * i;
#ifdef __mips_dsp
        __builtin_mips_wrdsp(i, 1);
        product = __builtin_mips_maddu(product, i, 77) + __builtin_mips_rddsp(1);
#endif
    }
    return wide + narrow + product % 1000;
}

static void disturb(int number) {
    static volatile double sink = 3;
    // qemu-mips 7.2 leaves FCSR out of its frames.
    if (!under_qemu())
        fesetround(FE_DOWNWARD);
    sink = (long double)sink / 7 + (long long)(sink * count) * count % 5;
#ifdef __mips_dsp
    __builtin_mips_wrdsp(0, 1);
#endif
    if (++count == 30)
        tick_every(ITIMER_REAL, 0);
}

static void registers_survive_interruptions(void) {
    static volatile double seed = 1.5;
    fesetround(FE_UPWARD);
    volatile double expected = compute(seed);
    count = 0;
    signal(SIGSEGV, SIG_DFL);
    signal(SIGALRM, disturb);
    tick_every(ITIMER_REAL, 100);
    while (count < 30) {
        volatile double result = compute(seed);
        CHECK(result == expected);
    }
    CHECK(fegetround() == FE_UPWARD);
}

static void run(void) {
    int result;
    handle(SIGSEGV, skip, 0);
    asm volatile(PROBE : "=r"(result) : : CLOBBERED, "memory");
    CHECK(result == 42);

    volatile int *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, unprotect, 0);
    CHECK(store(page + 3) == 0 && page[3] == 9 && count == 1);
    CHECK(last.si_addr == page + 3 && last.si_code == SEGV_ACCERR);

    static volatile int zero, ten = 10;
    handle(SIGFPE, leave, 0);
    // qemu-mips 7.2 takes the compiler's check for a breakpoint.
    if (!under_qemu())
        CHECK((sigsetjmp(escape, 1) ?: ten / zero) == SIGFPE && last.si_code == FPE_INTDIV && !is_blocked(SIGFPE));
    handle(SIGILL, leave, 0);
    if (!sigsetjmp(escape, 1))
        asm volatile(ILLEGAL ::: "memory");
    CHECK(last.si_signo == SIGILL);
    handle(SIGBUS, leave, 0);
    page = mmap(NULL, 8192, PROT_READ, MAP_SHARED, make("short", "x"), 0);
    CHECK((sigsetjmp(escape, 1) ?: page[1024]) == SIGBUS);
    CHECK(last.si_addr == page + 1024 || under_qemu());
    handle(SIGSEGV, leave, SA_ONSTACK);
    CHECK(join(start(overflow, 0)) == SIGSEGV);

    registers_survive_interruptions();
}
