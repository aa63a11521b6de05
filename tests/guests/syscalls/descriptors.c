// Opening, duplicating, locking and polling.
#include "check.h"
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

static void opening(void) {
    char long_name[300] = "", path[32];
    CHECK(close(make("file", "text")) == 0 && symlink("loop", "loop") == 0 && symlink("target", "dangling") == 0);
    FAILS(open("missing", O_RDONLY), ENOENT);
    FAILS(open("", O_RDONLY), ENOENT);
    FAILS(open("file", O_RDWR | O_CREAT | O_EXCL, 0600), EEXIST);
    FAILS(open("file/", O_RDONLY), ENOTDIR);
    FAILS(open("file/../file", O_RDONLY), ENOTDIR);
    FAILS(open("file", O_RDONLY | O_DIRECTORY), ENOTDIR);
    FAILS(open(".", O_WRONLY), EISDIR);
    FAILS(open("loop", O_RDONLY), ELOOP);
    FAILS(open("dangling", O_RDONLY | O_NOFOLLOW), ELOOP);
    FAILS(open(memset(long_name, 'x', 299), O_RDONLY), ENAMETOOLONG);
    CHECK(creat("dangling", 0600) >= 0 && access("target", F_OK) == 0);
    FAILS(read(open("file", O_PATH), path, 1), EBADF);

    int nameless = open(".", O_TMPFILE | O_RDWR, 0600);
    sprintf(path, "/proc/self/fd/%d", nameless);
    CHECK(write(nameless, "kept", 4) == 4 && holds(path, "kept"));
    CHECK(linkat(AT_FDCWD, path, AT_FDCWD, "named", AT_SYMLINK_FOLLOW) == 0 && holds("named", "kept"));
}

static void duplicating(void) {
    int fd = open("file", O_RDWR | O_CLOEXEC), copy = dup(fd), available = 0;
    CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC && fcntl(copy, F_GETFD) == 0);
    CHECK(lseek(fd, 1, SEEK_SET) == 1 && ioctl(copy, FIONREAD, &available) == 0 && available == 3);
    CHECK(fcntl(fd, F_SETFL, O_APPEND | O_NONBLOCK) == 0);
    CHECK((fcntl(copy, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC)) == (O_RDWR | O_APPEND | O_NONBLOCK));
    CHECK(fcntl(fd, F_DUPFD, 50) == 50 && dup3(fd, 60, O_CLOEXEC) == 60 && dup2(60, 60) == 60);
    CHECK(close(copy) == 0 && dup(fd) == copy && close_range(50, 59, 0) == 0 && fcntl(60, F_GETFD) == FD_CLOEXEC);
    FAILS(close(50), EBADF);
    FAILS(close(-1), EBADF);
    CHECK(!isatty(fd) && errno == ENOTTY);

    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){61, 61}) == 0);
    FAILS(fcntl(fd, F_DUPFD, 60), EMFILE);
    FAILS(dup2(fd, 61), EBADF);
}

static void locking(void) {
    int first = open("file", O_RDWR), second = open("file", O_RDWR);
    CHECK(flock(first, LOCK_EX) == 0);
    FAILS(flock(second, LOCK_SH | LOCK_NB), EWOULDBLOCK);

    struct flock held = {.l_type = F_WRLCK, .l_start = 0x100000002, .l_len = 3}, asked = {.l_type = F_RDLCK};
    CHECK(fcntl(first, F_OFD_SETLK, &held) == 0 && fcntl(second, F_GETLK, &asked) == 0);
    CHECK(asked.l_type == F_WRLCK && asked.l_start == held.l_start && asked.l_len == 3);
    CHECK(fcntl(second, F_SETLKW, &(struct flock){.l_type = F_RDLCK, .l_len = 5}) == 0);
    FAILS(fcntl(second, F_SETLK, &held), EAGAIN);
}

static void polling(void) {
    int fd = open("file", O_RDONLY);
    struct pollfd asked[] = {{fd, POLLIN}, {-1, POLLIN}, {55, POLLIN}, {STDOUT_FILENO, POLLOUT}};
    CHECK(poll(asked, 4, -1) == 3 && asked[0].revents == POLLIN && asked[1].revents == 0);
    CHECK(asked[2].revents == POLLNVAL && asked[3].revents == POLLOUT);

    fd_set readable, exceptional;
    FD_ZERO(&readable);
    FD_SET(dup2(fd, 37), &readable);
    exceptional = readable;
    CHECK(select(38, &readable, NULL, &exceptional, NULL) == 1 && FD_ISSET(37, &readable));
    CHECK(!FD_ISSET(37, &exceptional));
}

static void run(void) {
    opening();
    duplicating();
    locking();
    polling();
}
