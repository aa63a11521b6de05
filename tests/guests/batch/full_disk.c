/* For LD_PRELOAD into pwb: the disk is full wherever SQLite would write past the first ROOM bytes of a file. */
#define _GNU_SOURCE
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite64(int descriptor, const void *bytes, size_t length, off64_t offset) {
    if (offset + length > ROOM) {
        errno = ENOSPC;
        return -1;
    }
    return syscall(SYS_pwrite64, descriptor, bytes, length, offset);
}
