// Calls that uClibc and other old C libraries make on 32-bit systems.
#include "check.h"
#include <sys/resource.h>
#include <sys/socket.h>

static void run(void) {
#ifndef __x86_64__
    int fd = make("file", "0123456789"), ends[2];
    long long position;
    char bytes[512];
    CHECK(syscall(SYS__llseek, fd, 1, 2, &position, SEEK_SET) == 0 && position == (1ll << 32) + 2);
    CHECK(syscall(SYS_getdents, open(".", O_RDONLY), bytes, sizeof bytes) == 3 * 16);
    CHECK(syscall(SYS_nice, 0) == 0);

    enum { SOCKETPAIR = 8, SEND, RECV };
    CHECK(syscall(SYS_socketcall, SOCKETPAIR, (long[]){AF_UNIX, SOCK_DGRAM, 0, (long)ends}) == 0);
    CHECK(syscall(SYS_socketcall, SEND, (long[]){ends[0], (long)"abc", 3, 0}) == 3);
    CHECK(syscall(SYS_socketcall, RECV, (long[]){ends[1], (long)bytes, 9, MSG_PEEK}) == 3 && bytes[2] == 'c');
#endif
#ifdef __i386__
    unsigned long set = 1ul << ends[1], limit[2];
    unsigned short ids[4] = {1, 1, 1, 1};
    CHECK(syscall(SYS_select, (long[]){ends[1] + 1, (long)&set, 0, 0, 0}) == 1);
    CHECK(syscall(SYS_getresuid, ids, ids + 1, ids + 2) == 0 && ids[0] == getuid() && ids[2] == getuid() &&
          ids[3] == 1);
    CHECK(syscall(SYS_setreuid, 0xffff, 0xffff) == 0 && syscall(SYS_fchown, fd, 0xffff, 0xffff) == 0);
    CHECK(syscall(SYS_getrlimit, RLIMIT_FSIZE, limit) == 0 && limit[1] >= 0x7fffffff);
    char *page = (char *)syscall(SYS_mmap, (long[]){0, 4096, 1, 2, fd, 0});
    CHECK(page[9] == '9');
#endif
#ifdef __mips__
    CHECK(syscall(SYS_cacheflush, bytes, sizeof bytes, 3) == 0);
#endif
}
