// Prints what raw system calls give, where architectures differ in layout, numbering or convention.
#define _GNU_SOURCE
#include <asm/stat.h>
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHOW(call)                                                                                                     \
    do {                                                                                                               \
        long result = call;                                                                                            \
        printf("%s = %ld, errno %d\n", #call, result, result < 0 ? errno : 0);                                         \
    } while (0)

#define SHOW_STATUS(type, number)                                                                                      \
    do {                                                                                                               \
        struct type status;                                                                                            \
        SHOW(syscall(number, "text", &status));                                                                        \
        printf("mode %o, %d link, %lld bytes, modified %lld\n", (int)status.st_mode, (int)status.st_nlink,             \
               (long long)status.st_size, (long long)status.st_mtime);                                                 \
    } while (0)

int main(void) {
    SHOW_STATUS(stat, SYS_stat);
#ifdef SYS_stat64
    SHOW_STATUS(stat64, SYS_stat64);
#endif
    int ends[2] = {0, 0};
#ifdef __mips__
    register long first __asm__("$2") = SYS_pipe, second __asm__("$3");
    __asm__ volatile("syscall"
                     : "+r"(first), "=r"(second)
                     :
                     : "$7", "$8", "$9", "$10", "$11", "$12", "$13", "$14", "$15", "$24", "$25", "hi", "lo", "memory");
    ends[0] = first, ends[1] = second;
#else
    syscall(SYS_pipe, ends);
#endif
    char byte = 0;
    SHOW(ends[1] - ends[0]);
    SHOW(write(ends[1], "x", 1) + read(ends[0], &byte, 1) + byte);
    SHOW(access("missing", F_OK));
    SHOW(syscall(SYS_getpeername, ends[0], NULL, &(int){0}));
    SHOW(symlink("loop", "loop") + access("loop", F_OK));
    SHOW(syscall(SYS_exit + 990));
    return unlink("loop");
}
