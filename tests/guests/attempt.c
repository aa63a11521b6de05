// Takes the steps in $STEPS, one a line, and prints each with its outcome. Paths among the arguments would be writable.
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

// The descriptor that `read` leaves open.
enum { KEPT = 9 };

static long map_and_write(void) {
    char *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, KEPT, 0);
    return page == MAP_FAILED || mprotect(page, 1, PROT_WRITE) ? -1 : (*page = '!');
}

static long take(const char *step, const char *a, const char *b) {
    struct stat status;
    int fd;
#define STEP(name, call)                                                                                               \
    if (strcmp(step, name) == 0)                                                                                       \
    return call
    STEP("read", (fd = open(a, O_RDONLY)) < 0 ? -1 : dup2(fd, KEPT));
    STEP("write", (fd = open(a, O_WRONLY | O_CREAT, 0666)) < 0 ? -1 : write(fd, "!", 1));
    STEP("write-at", openat(KEPT, a, O_WRONLY | O_CREAT, 0666));
    STEP("update", open(a, O_RDWR));
    STEP("empty", open(a, O_RDONLY | O_TRUNC));
    STEP("tmpfile", open(a, O_TMPFILE | O_RDWR, 0600));
    STEP("stat", stat(a, &status));
    STEP("truncate", truncate(a, 0));
    STEP("chmod", chmod(a, strtol(b, NULL, 8)));
    STEP("fchmod", fchmod(KEPT, 0));
    STEP("touch", utimensat(AT_FDCWD, a, NULL, 0));
    STEP("ftouch", futimens(KEPT, NULL));
    STEP("map", map_and_write());
    STEP("mkdir", mkdir(a, 0777));
    STEP("mkfifo", mkfifo(a, 0666));
    STEP("mknod", mknod(a, S_IFCHR | 0666, makedev(1, 3)));
    STEP("chdir", chdir(a));
    STEP("remove", remove(a));
    STEP("symlink", symlink(a, b));
    STEP("link", linkat(AT_FDCWD, a, AT_FDCWD, b, AT_SYMLINK_FOLLOW));
    STEP("flink", linkat(KEPT, "", AT_FDCWD, a, AT_EMPTY_PATH));
    STEP("rename", rename(a, b));
    STEP("exchange", renameat2(AT_FDCWD, a, AT_FDCWD, b, RENAME_EXCHANGE));
    abort();
}

int main(void) {
    for (char *line = strtok(getenv("STEPS"), "\n"); line; line = strtok(NULL, "\n")) {
        static char step[16], a[4096], b[4096];
        sscanf(line, "%s %s %s", step, a, b);
        printf("%s -> %s\n", line, take(step, a, b) < 0 ? strerrorname_np(errno) : "ok");
    }
    return 0;
}
