// Reading, writing and seeking, with offsets that need all 64 bits.
#include "check.h"
#include <sys/sendfile.h>
#include <sys/uio.h>

static void plain(void) {
    char buffer[16] = "";
    int fd = make("file", "hello world");
    CHECK(read(fd, buffer, 5) == 5 && strcmp(buffer, "hello") == 0);
    FAILS(syscall(SYS_read, fd, 8, 1), EFAULT);
    CHECK(lseek(fd, 1, SEEK_CUR) == 6 && write(fd, "there", 5) == 5 && read(fd, buffer, 1) == 0);
    CHECK(lseek(fd, -5, SEEK_END) == 6 && lseek(fd, 0, SEEK_HOLE) == 11);
    FAILS(lseek(fd, -1, SEEK_SET), EINVAL);
    FAILS(lseek(fd, 11, SEEK_DATA), ENXIO);
    FAILS(pread(fd, buffer, 1, -1), EINVAL);
    FAILS(write(open("file", O_RDONLY), "x", 1), EBADF);
    FAILS(read(open(".", O_RDONLY), buffer, 1), EISDIR);

    int appender = open("file", O_WRONLY | O_APPEND);
    CHECK(write(appender, "!", 1) == 1 && lseek(appender, 0, SEEK_CUR) == 12 && holds("file", "hello there!"));
    CHECK(truncate("file", 4) == 0 && holds("file", "hell"));
    CHECK(posix_fallocate(fd, 2, 8) == 0 && lseek(fd, 0, SEEK_END) == 10);
}

static void far(void) {
    const off_t offset = 0x123456789;
    char first[3] = "", second[3] = "";
    struct iovec out[] = {{"ab", 2}, {NULL, 0}, {"cd", 2}}, in[] = {{first, 1}, {second, 2}};
    struct stat status;
    int fd = make("sparse", "");
    CHECK(pwritev(fd, out, 3, offset) == 4 && pread(fd, first, 2, offset + 2) == 2 && strcmp(first, "cd") == 0);
    CHECK(lseek(fd, offset, SEEK_SET) == offset && readv(fd, in, 2) == 3 && *first == 'a' && !strcmp(second, "bc"));
    CHECK(ftruncate(fd, offset + 1) == 0 && fstat(fd, &status) == 0 && status.st_size == offset + 1);
    CHECK(preadv(fd, in, 2, offset) == 1 && unlink("sparse") == 0);
}

// More than the kernel moves in one piece.
static void large(void) {
    static unsigned sent[200000], received[200001];
    for (unsigned i = 0; i < 200000; i++)
        sent[i] = i * 2654435761u;
    int from = make("from", ""), to = make("to", "");
    off_t offset = 4;
    CHECK(write(from, sent, sizeof sent) == sizeof sent && lseek(from, 0, SEEK_SET) == 0);
    CHECK(copy_file_range(from, NULL, to, NULL, 4, 0) == 4 && lseek(from, 0, SEEK_CUR) == 4);
    CHECK(sendfile(to, from, &offset, 1 << 30) == sizeof sent - 4 && offset == sizeof sent);
    CHECK(pread(to, received, sizeof received, 0) == sizeof sent && memcmp(sent, received, sizeof sent) == 0);
}

static void devices(void) {
    char buffer[2] = "x";
    CHECK(write(open("/dev/null", O_WRONLY | O_CREAT | O_TRUNC, 0666), "abc", 3) == 3 && holds("/dev/null", ""));
    CHECK(read(open("/dev/zero", O_RDONLY), buffer, 1) == 1 && *buffer == 0);
    CHECK(read(open("/dev/urandom", O_RDONLY), buffer, 2) == 2);
    FAILS(write(open("/dev/full", O_WRONLY), "x", 1), ENOSPC);
    FAILS(lseek(STDOUT_FILENO, 0, SEEK_CUR), ESPIPE);
}

static void run(void) {
    plain();
    far();
    large();
    devices();
}
