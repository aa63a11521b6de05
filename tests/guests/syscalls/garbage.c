// Makes every system call with hostile arguments. The calls may do anything, but pwb must survive them.
#include "check.h"
#include <signal.h>

#ifdef __mips__
enum { FIRST = 4000 };
#else
enum { FIRST = 0 };
#endif

// These would end the guest, take away its memory, or wait for good.
static const long AVOIDED[] = {
    SYS_exit,
    SYS_exit_group,
    SYS_kill,
    SYS_tkill,
    SYS_tgkill,
    SYS_pause,
    SYS_poll,
    SYS_ppoll,
    SYS_pselect6,
    SYS_futex,
    SYS_nanosleep,
    SYS_clock_nanosleep,
    SYS_set_thread_area,
    SYS_prctl,
    SYS_fork,
    SYS_clone,
    SYS_clone3,
    SYS_rt_sigreturn,
    SYS_rt_sigsuspend,
    SYS_rt_sigtimedwait,
    SYS_alarm,
    SYS_setitimer,
    SYS_timer_settime,
    SYS_close_range,
    SYS_munmap,
    SYS_mprotect,
    SYS_mmap,
    SYS_mremap,
    SYS_madvise,
    SYS_brk,
    SYS_epoll_wait,
    SYS_epoll_pwait,
    SYS_epoll_pwait2,
#ifdef __x86_64__
    SYS_select,
    SYS_arch_prctl,
#else
    SYS__newselect,
    SYS_sigreturn,
    SYS_rt_sigtimedwait_time64,
    SYS_timer_settime64,
    SYS_ppoll_time64,
    SYS_pselect6_time64,
    SYS_futex_time64,
    SYS_clock_nanosleep_time64,
    SYS_mmap2,
#endif
#ifdef __mips__
    SYS_syscall,
#else
    SYS_vfork,
#endif
};

static unsigned next(void) {
    static unsigned state = 1;
    return (state = state * 1664525 + 1013904223) >> 8;
}

static long value(long *scratch) {
    const unsigned long top = ~0ul / 2 + 1;
    const long values[] = {0,
                           0,
                           1,
                           2,
                           3,
                           4,
                           5,
                           8,
                           16,
                           0x100,
                           0x1000,
                           AT_FDCWD,
                           -1,
                           -4096,
                           top,
                           top - 1,
                           top - 4096,
                           (long)scratch,
                           (long)scratch,
                           (long)scratch,
                           (long)"file",
                           (long)"folder",
                           (long)""};
    return values[next() % (sizeof values / sizeof *values)];
}

static void run(void) {
    long *scratch = (long *)syscall(SYS_brk, 0);
    sbrk(1 << 16);
    int output = fcntl(STDOUT_FILENO, F_DUPFD, 900);
    for (long number = FIRST; number < FIRST + 460; number++) {
        int rounds = 40;
        for (size_t i = 0; i < sizeof AVOIDED / sizeof *AVOIDED; i++)
            rounds = number == AVOIDED[i] ? 0 : rounds;
        close_range(0, 899, 0);
        unlink("file");
        mkdir("folder", 0700);
        for (int i = 0; i < 3; i++)
            open("file", O_RDWR | O_CREAT, 0600);
        open("folder", O_RDONLY);
        while (rounds--) {
            for (int i = 0; i < 8; i++)
                scratch[i] = value(scratch);
            syscall(number, value(scratch), value(scratch), value(scratch), value(scratch), value(scratch),
                    value(scratch));
        }
    }
    write(output, "ok\n", 3);
    _exit(0);
}
