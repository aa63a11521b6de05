// What runs before main, exception handlers, and threads. SPDX-License-Identifier: MIT

#include <board.h>

enum { UHI_EXIT = 1, UHI_WRITE = 5, UHI_ARGC = 9, UHI_ARGNLEN, UHI_ARGN, UHI_EXCEPTION = 15 };
enum { INTERRUPT = 0, SYSCALL = 8 };
enum { STATUS_IE = 1, STATUS_MODE = 3 << 3, STATUS_FR = 1 << 26, STATUS_UNITS = 0x21000000 };
enum { TC_ACTIVE = 1 << 13, TC_DYNAMIC = 1 << 15, TC_UNITS = 0x28000000 };

// From start.S and board.ld.
extern void (*const board_constructors[])(void), (*const board_constructors_end[])(void);
extern const uint32_t board_user_exit;
void board_forked(void), board_started(void);

int main(int argc, char **argv);

static board_handler *exception_handlers[32], *interrupt_handlers[8];

BOARD_NOT_MIPS16 static int call_host(int operation, uintptr_t first, uintptr_t second, uintptr_t third) {
    register uintptr_t t9 __asm__("$25") = operation, v0 __asm__("$2") = 1;
    register uintptr_t a0 __asm__("$4") = first, a1 __asm__("$5") = second, a2 __asm__("$6") = third;
    __asm__ volatile("sdbbp 1" : "+r"(v0), "+r"(a0), "+r"(a1) : "r"(t9), "r"(a2) : "$3", "memory");
    return v0;
}

void board_write(const char *bytes, size_t size) { call_host(UHI_WRITE, 1, (uintptr_t)bytes, size); }

__attribute__((weak)) void exit(int status) {
    for (;;)
        call_host(UHI_EXIT, status, 0, 0);
}

BOARD_NOT_MIPS16 void board_main(void) {
    int argc = call_host(UHI_ARGC, 0, 0, 0);
    char *argv[argc + 1];
    for (int n = 0; n < argc; n++) {
        argv[n] = __builtin_alloca(call_host(UHI_ARGNLEN, n, 0, 0) + 1);
        call_host(UHI_ARGN, n, (uintptr_t)argv[n], 0);
    }
    argv[argc] = NULL;
    for (void (*const *constructor)(void) = board_constructors; constructor < board_constructors_end; constructor++)
        (*constructor)();
    exit(main(argc, argv));
}

BOARD_NOT_MIPS16 void board_dispatch(struct board_frame *frame) {
    uint32_t code = frame->cause >> 2 & 31, status = BOARD_READ(BOARD_STATUS);
    uint32_t lines = (frame->cause & status) >> 8 & 0xff;
    board_handler *handler = exception_handlers[code];
    if (code == INTERRUPT) {
        if (lines == 0)
            return;
        handler = interrupt_handlers[31 - __builtin_clz(lines)];
    }
    if (code == SYSCALL && frame->epc == board_user_exit) {
        BOARD_WRITE(BOARD_STATUS, status & ~STATUS_MODE);
        frame->epc += 4;
    } else if (handler) {
        handler(frame);
    } else {
        call_host(UHI_EXCEPTION, (uintptr_t)frame, 0, 0);
    }
}

void board_on_exception(int code, board_handler *handler) { exception_handlers[code] = handler; }

BOARD_NOT_MIPS16 void board_on_interrupt(int line, board_handler *handler) {
    uint32_t status = BOARD_READ(BOARD_STATUS) & ~(0x100 << line);
    BOARD_WRITE(BOARD_STATUS, status);
    interrupt_handlers[line] = handler;
    if (handler)
        BOARD_WRITE(BOARD_STATUS, status | 0x100 << line | STATUS_IE);
}

BOARD_NOT_MIPS16 int board_tcs(void) {
    int has_threads = BOARD_READ(16, 3) >> 2 & 1;
    return has_threads ? (BOARD_READ(BOARD_MVP_CONF0) & 0xff) + 1 : 1;
}

BOARD_NOT_MIPS16 void board_start(int tc, void (*function)(void *), void *argument) {
    board_dvpe();
    board_select(tc);
    BOARD_WRITE_OTHER(BOARD_TC_RESTART, board_started);
    BOARD_MTTR(1, 4, 0, argument);
    BOARD_MTTR(1, 25, 0, function);
    BOARD_WRITE_OTHER(BOARD_TC_STATUS, TC_ACTIVE | TC_UNITS);
    BOARD_WRITE_OTHER(BOARD_TC_HALT, 0);
    board_emt();
    board_evpe();
}

BOARD_NOT_MIPS16 void board_bind(int tc, int vpe) {
    enum { ENABLED = 1, CONFIGURING = 2, ACTIVE_MASTER = 3, THREADS_ENABLED = 1 << 15 };
    BOARD_WRITE(BOARD_MVP_CONTROL, CONFIGURING);
    board_select(tc);
    BOARD_WRITE_OTHER(BOARD_TC_BIND, vpe);
    BOARD_WRITE_OTHER(BOARD_VPE_CONF0, tc << 21 | ACTIVE_MASTER);
    BOARD_WRITE_OTHER(BOARD_VPE_CONTROL, THREADS_ENABLED);
    BOARD_WRITE_OTHER(BOARD_STATUS, (BOARD_READ(BOARD_STATUS) & STATUS_FR) | STATUS_UNITS);
    BOARD_WRITE(BOARD_MVP_CONTROL, ENABLED);
}

BOARD_NOT_MIPS16 void board_allow_forks(void) {
    board_dvpe();
    for (int tc = board_tcs() - 1; tc >= 0; tc--) {
        board_select(tc);
        uint32_t status = BOARD_READ_OTHER(BOARD_TC_STATUS);
        if (tc == board_tc() || !(status & TC_ACTIVE)) {
            BOARD_WRITE_OTHER(BOARD_TC_STATUS, status | TC_DYNAMIC | TC_UNITS);
            BOARD_WRITE_OTHER(BOARD_TC_HALT, 0);
        }
    }
    board_emt();
    board_evpe();
}

BOARD_NOT_MIPS16 void board_fork(void (*function)(void)) {
    __asm__ volatile(BOARD_MT("fork $4, %0, %1") : : "r"(board_forked), "r"(function) : "memory");
}
