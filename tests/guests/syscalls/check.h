// What the self-checking guests share. Each runs in an empty folder, and prints "ok" if all its checks hold.
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int failures;

static void check(int holds, int line, const char *text) {
    if (!holds) {
        printf("line %d: %s (errno %d)\n", line, text, errno);
        failures++;
    }
}

#define CHECK(condition) check((condition) != 0, __LINE__, #condition)
#define FAILS(call, error) check((long)(call) == -1 && errno == (error), __LINE__, #call " fails with " #error)

// Makes a file, and leaves it open for reading and writing at its start.
static inline int make(const char *path, const char *text) {
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
    CHECK(pwrite(fd, text, strlen(text), 0) == (ssize_t)strlen(text));
    return fd;
}

static inline int holds(const char *path, const char *text) {
    char buffer[64] = "";
    int fd = open(path, O_RDONLY);
    ssize_t length = read(fd, buffer, sizeof buffer);
    close(fd);
    return length == (ssize_t)strlen(text) && memcmp(buffer, text, length) == 0;
}

static void run(void);

int main(void) {
    umask(022);
    run();
    puts(failures ? "failed" : "ok");
    return failures != 0;
}
