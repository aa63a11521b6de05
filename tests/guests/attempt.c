// Takes the steps in $STEPS, one a line, and prints each with its outcome. Paths among the arguments would be writable.
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

// The descriptor that `read` leaves open.
enum { KEPT = 9 };

static long map_and_write(void) {
    char *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, KEPT, 0);
    return page == MAP_FAILED || mprotect(page, 1, PROT_WRITE) ? -1 : (*page = '!');
}

static long connect_to_port(const char *port) {
    struct sockaddr_in address = {AF_INET, htons(atoi(port)), {htonl(INADDR_LOOPBACK)}};
    return connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address);
}

static long use_path(const char *path, int binds) {
    struct sockaddr_un address = {AF_UNIX};
    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    return (binds ? bind : connect)(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address);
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
    STEP("bind", use_path(a, 1));
    STEP("connect", use_path(a, 0));
    STEP("connect-port", connect_to_port(a));
    STEP("kill", kill(atoi(a), SIGTERM));
    abort();
}

int main(int count, char **words) {
    // With $IN_CHILD, the steps are taken by a child that has started this program afresh.
    if (getenv("IN_CHILD") && unsetenv("IN_CHILD") == 0) {
        int status;
        return fork() == 0 ? execv("/proc/self/exe", words) : wait(&status) < 0 || status != 0;
    }
    for (char *line = strtok(getenv("STEPS"), "\n"); line; line = strtok(NULL, "\n")) {
        static char step[16], a[4096], b[4096];
        sscanf(line, "%s %s %s", step, a, b);
        printf("%s -> %s\n", line, take(step, a, b) < 0 ? strerrorname_np(errno) : "ok");
    }
    return 0;
}
