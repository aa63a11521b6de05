/* Joins a driver of forms, with --wrap=enter, to run random sequences. It prints what each leaves in the arena, and
 * what a handler sees of each fault. The sequence then goes on after the instructions that failed. */
#define _GNU_SOURCE
#include "operands.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096, WORDS_IN_PAGE = PAGE / 8 };

/* A page that can only be read, two that can be written, and one that cannot be used. */
uint64_t arena[4 * WORDS_IN_PAGE] __attribute__((aligned(PAGE)));
uint64_t *middle = &arena[2 * WORDS_IN_PAGE];
static uint64_t fresh[3 * WORDS_IN_PAGE];

struct site {
    uintptr_t start, end, undefined_flags;
};
extern const struct site __start_sites[], __stop_sites[];

static unsigned hash(const void *bytes, size_t size) {
    unsigned sum = 0;
    for (const uint32_t __attribute__((may_alias)) *word = bytes; size; size -= 4)
        sum = (sum << 5 | sum >> 27) * 0x2545f491 + *word++;
    return sum;
}

#if defined(__mips__)
#define PC(machine) (machine)->pc
static void show(const mcontext_t *machine, uintptr_t undefined_flags) {
    /* $26 and $27 are the kernel's. */
    for (int i = 1; i < 32; i++)
        printf(" %x", i / 2 == 13 ? 0 : (unsigned)machine->gregs[i]);
    printf(" %x %x\n", (unsigned)machine->mdhi, (unsigned)machine->mdlo);
}
#else
#ifdef __x86_64__
enum { FIRST = REG_R8, LAST = REG_RSP, VECTORS = 160, VECTORS_SIZE = 256 };
#define PC(machine) (machine)->gregs[REG_RIP]
#else
enum { FIRST = REG_EDI, LAST = REG_EAX, VECTORS = 272, VECTORS_SIZE = 128 };
#define PC(machine) (machine)->gregs[REG_EIP]
#endif
static void show(const mcontext_t *machine, uintptr_t undefined_flags) {
    for (int i = FIRST; i <= LAST; i++)
        printf(" %zx", (size_t)machine->gregs[i]);
    printf(" flags %zx", (size_t)machine->gregs[REG_EFL] & 0xcd5 & ~undefined_flags);
    printf(" xmm %x\n", hash((char *)machine->fpregs + VECTORS, VECTORS_SIZE));
}
#endif

static void skip(int number, siginfo_t *info, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    uintptr_t pc = PC(machine);
    const struct site *site = __start_sites;
    while (pc < site->start || pc >= site->end)
        if (++site == __stop_sites)
            abort();
    printf("signal %d at %zx for %p:", number, (size_t)pc, number == SIGSEGV ? info->si_addr : NULL);
    show(machine, site->undefined_flags);
    PC(machine) = site->end;
    /* pwb may have carried out the part of a store that is on the page before. */
    memset(&arena[3 * WORDS_IN_PAGE - 2], 0, 16);
}

static __attribute__((constructor)) void prepare(void) {
    static char stack[1 << 16];
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < COUNT(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_sigaction = skip, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    for (size_t i = 0; i < COUNT(fresh); i++)
        arena[i] = fresh[i] = edgy_lanes(below(KINDS));
    mprotect(arena, PAGE, PROT_READ);
    mprotect(&arena[3 * WORDS_IN_PAGE], PAGE, PROT_NONE);
}

void __real_enter(void *code);

void __wrap_enter(void *code) {
    memcpy(&arena[WORDS_IN_PAGE], &fresh[WORDS_IN_PAGE], 2 * PAGE);
    __real_enter(code);
    printf("arena after %p: %x\n", code, hash(&arena[WORDS_IN_PAGE], 2 * PAGE));
}
