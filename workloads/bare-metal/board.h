// board.h: the runtime of `pwb run --bare-metal`. SPDX-License-Identifier: MIT
//
// The macros hold instructions that MIPS16 lacks; use them in functions that are compiled as 32-bit code.

#ifndef PWB_BOARD_H
#define PWB_BOARD_H

#include <pwb.h>
#include <stddef.h>

#define BOARD_NOT_MIPS16 __attribute__((nomips16))

#ifdef __cplusplus
extern "C" {
#endif

// The part of the C library that there is. printf has d, i, u, x, p, c and s, with l, ll or z, a width, - and 0.

int printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
int puts(const char *text);
int putchar(int character);
void exit(int status) __attribute__((noreturn));
void abort(void) __attribute__((noreturn));
void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *left, const void *right, size_t size);
int strcmp(const char *left, const char *right);
size_t strlen(const char *text);

// Devices.

#define BOARD_UNCACHED(pointer) ((__typeof__(&*(pointer)))((uintptr_t)(pointer) | 0xa0000000))
#define BOARD_UART ((volatile uint8_t *)0xb80003f8)
// Writing N lowers input 0 of `yield`, and raises it N cycles later.
#define BOARD_YIELD_TIMER (*(volatile uint32_t *)0xbf100000)
#define BOARD_YIELD_INPUTS (*(volatile uint32_t *)0xbf100004)
// Cells 0 to 7 are queues of four words, and 8 to 15 are semaphores.
#define BOARD_ITC(cell, view) (*(volatile uint32_t *)(0xbe000000 + 128 * (cell) + 8 * (view)))
enum { BOARD_BYPASS, BOARD_CONTROL, BOARD_QUEUE, BOARD_TRY_QUEUE, BOARD_SEMAPHORE, BOARD_TRY_SEMAPHORE };
enum { BOARD_TIMER_INPUT = 1 };

// A semaphore. Unlike a plain BOARD_ITC, these also stop the compiler from moving other accesses across them.
static inline void board_signal(int cell) {
    __asm__ volatile("" : : : "memory");
    BOARD_ITC(cell, BOARD_SEMAPHORE) = 1;
}
static inline void board_await(int cell) {
    (void)BOARD_ITC(cell, BOARD_SEMAPHORE);
    __asm__ volatile("" : : : "memory");
}

// CP0 registers, as a number and a select.

#define BOARD_MVP_CONTROL 0, 1
#define BOARD_MVP_CONF0 0, 2
#define BOARD_VPE_CONTROL 1, 1
#define BOARD_VPE_CONF0 1, 2
#define BOARD_YQ_MASK 1, 4
#define BOARD_VPE_SCHEDULE 1, 5
#define BOARD_TC_STATUS 2, 1
#define BOARD_TC_BIND 2, 2
#define BOARD_TC_RESTART 2, 3
#define BOARD_TC_HALT 2, 4
#define BOARD_TC_SCHEDULE 2, 6
#define BOARD_TC_FEEDBACK 2, 7
#define BOARD_COUNT 9, 0
#define BOARD_COMPARE 11, 0
#define BOARD_STATUS 12, 0
#define BOARD_CAUSE 13, 0
#define BOARD_PERF_CONTROL(n) 25, 2 * (n)
#define BOARD_PERF_COUNT(n) 25, 2 * (n) + 1

#define BOARD_READ(...) BOARD_MFC0(__VA_ARGS__)
#define BOARD_WRITE(...) BOARD_MTC0(__VA_ARGS__)
#define BOARD_MFC0(number, select) PWB_MFC0(number, select)
#define BOARD_MTC0(number, select, value) PWB_MTC0(number, select, value)

// Fields of PerfCtl.
enum { BOARD_IN_EXCEPTION = 1, BOARD_IN_KERNEL = 2, BOARD_IN_USER = 8, BOARD_IN_ALL = 15, BOARD_INTERRUPT = 16 };
#define BOARD_EVENT(number) ((number) << 5)
#define BOARD_ONLY_VPE(vpe) (1 << 20 | (vpe) << 16)
#define BOARD_ONLY_TC(tc) (2 << 20 | (tc) << 22)

// Exceptions and interrupts. A handler runs in exception mode on the stack of what it interrupted, and may change the
// frame. Floating-point and DSP registers are not saved.

struct board_frame {
    uint32_t r[32], hi, lo, epc, cause, bad_address;
};
typedef void board_handler(struct board_frame *frame);
enum { BOARD_COUNTER_LINE = 6, BOARD_TIMER_LINE = 7 };

// For a value of Cause.ExcCode. An exception with no handler ends the run with a message.
void board_on_exception(int code, board_handler *handler);
// Also unmasks the line and enables interrupts. A null handler masks the line.
BOARD_NOT_MIPS16 void board_on_interrupt(int line, board_handler *handler);
void board_call_as_user(void (*function)(void));

PWB_ASSEMBLY void board_wait(void) { __asm__ volatile("wait" : : : "memory"); }

// Thread contexts, on mips34k and interaptiv.

// The number of TCs.
BOARD_NOT_MIPS16 int board_tcs(void);
// Runs a function on a halted TC, which halts again when that returns.
BOARD_NOT_MIPS16 void board_start(int tc, void (*function)(void *), void *argument);
// Binds a halted TC to a VPE, as the first of that VPE.
BOARD_NOT_MIPS16 void board_bind(int tc, int vpe);
// Hands the TCs that have not been started to board_fork.
BOARD_NOT_MIPS16 void board_allow_forks(void);
// Runs a function on a free TC, which is free again when that returns.
BOARD_NOT_MIPS16 void board_fork(void (*function)(void));

#define BOARD_MT(text) ".set push; .set mt; .set noat; " text "; .set pop"

// The CP0 registers of the TC that board_select has chosen.
#define BOARD_READ_OTHER(...) BOARD_MFTR(0, __VA_ARGS__)
#define BOARD_WRITE_OTHER(...) BOARD_MTTR(0, __VA_ARGS__)
// With `user` as 1 and `select` as 0, these reach its general registers.
#define BOARD_MFTR(user, number, select)                                                                               \
    __extension__({                                                                                                    \
        uint32_t board_value;                                                                                          \
        __asm__ volatile(BOARD_MT("mftr %0, $%1, %2, %3, 0")                                                           \
                         : "=r"(board_value)                                                                           \
                         : "i"(number), "i"(user), "i"(select)                                                         \
                         : "memory");                                                                                  \
        board_value;                                                                                                   \
    })
#define BOARD_MTTR(user, number, select, value)                                                                        \
    __asm__ volatile(BOARD_MT("mttr %z0, $%1, %2, %3, 0")                                                              \
                     :                                                                                                 \
                     : "Jr"(value), "i"(number), "i"(user), "i"(select)                                                \
                     : "memory")

PWB_ASSEMBLY int board_tc(void) { return BOARD_READ(BOARD_TC_BIND) >> 21 & 0xff; }
// The choice belongs to the VPE, so stop the other TCs first if they make one too.
PWB_ASSEMBLY void board_select(int tc) { BOARD_WRITE(BOARD_VPE_CONTROL, (BOARD_READ(BOARD_VPE_CONTROL) & ~0xff) | tc); }
PWB_ASSEMBLY void board_dvpe(void) { __asm__ volatile(BOARD_MT("dvpe") : : : "memory"); }
PWB_ASSEMBLY void board_evpe(void) { __asm__ volatile(BOARD_MT("evpe") : : : "memory"); }
PWB_ASSEMBLY void board_dmt(void) { __asm__ volatile(BOARD_MT("dmt") : : : "memory"); }
PWB_ASSEMBLY void board_emt(void) { __asm__ volatile(BOARD_MT("emt") : : : "memory"); }

// Waits until one of these inputs is high, and returns all that are. With -2 it only looks.
PWB_ASSEMBLY uint32_t board_yield(int32_t inputs) {
    uint32_t high;
    __asm__ volatile(BOARD_MT("yield %0, %1") : "=r"(high) : "r"(inputs) : "memory");
    return high;
}

#ifdef __cplusplus
}
#endif

#endif
