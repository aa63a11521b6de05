// Pipes, FIFOs, counters and the calls that wait for them, within one thread.
#include "check.h"
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/timerfd.h>

static char buffer[1 << 17];

static int events(int fd) {
    struct pollfd entry = {fd, POLLIN | POLLOUT, 0};
    poll(&entry, 1, 0);
    return entry.revents;
}

static void pipes(void) {
    int ends[2], unread;
    struct stat status;
    CHECK(pipe(ends) == 0 && ends[1] == ends[0] + 1);
    CHECK(fstat(ends[0], &status) == 0 && S_ISFIFO(status.st_mode));
    CHECK(events(ends[0]) == 0 && events(ends[1]) == POLLOUT);
    CHECK(write(ends[1], "abc", 3) == 3 && sendfile(ends[1], make("file", "de"), NULL, 9) == 2);
    CHECK(ioctl(ends[0], FIONREAD, &unread) == 0 && unread == 5);
    FAILS(lseek(ends[0], 0, SEEK_SET), ESPIPE);
    FAILS(write(ends[0], "x", 1), EBADF);
    CHECK(close(ends[1]) == 0 && events(ends[0]) == (POLLIN | POLLHUP));
    CHECK(read(ends[0], buffer, 9) == 5 && memcmp(buffer, "abcde", 5) == 0 && read(ends[0], buffer, 9) == 0);

    CHECK(pipe2(ends, O_NONBLOCK | O_CLOEXEC) == 0 && fcntl(ends[1], F_GETFD) == FD_CLOEXEC);
    FAILS(read(ends[0], buffer, 1), EAGAIN);
    CHECK(fcntl(ends[1], F_SETPIPE_SZ, 10000) == 16384 && write(ends[1], buffer, sizeof buffer) == 16384);
    FAILS(write(ends[1], buffer, 1), EAGAIN);
    CHECK(events(ends[1]) == 0 && close(ends[0]) == 0 && events(ends[1]) == POLLERR);
    signal(SIGPIPE, SIG_IGN);
    FAILS(write(ends[1], buffer, 1), EPIPE);
}

static void fifos(void) {
    CHECK(mkfifo("fifo", 0600) == 0);
    FAILS(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
    int reader = open("fifo", O_RDONLY | O_NONBLOCK);
    CHECK(events(reader) == 0);
    int writer = open("fifo", O_WRONLY | O_TRUNC);
    CHECK(write(writer, "hi", 2) == 2 && close(writer) == 0 && events(reader) == (POLLIN | POLLHUP));
    CHECK(read(reader, buffer, 1) == 1 && close(reader) == 0);
    FAILS(read(open("fifo", O_RDWR | O_NONBLOCK), buffer, 1), EAGAIN);
}

static void counters(void) {
    uint64_t count;
    int fd = eventfd(2, EFD_NONBLOCK);
    CHECK(eventfd_write(fd, 1ull << 40) == 0 && eventfd_read(fd, &count) == 0 && count == (1ull << 40) + 2);
    FAILS(eventfd_read(fd, &count), EAGAIN);
    CHECK(eventfd_read(eventfd(5, EFD_SEMAPHORE), &count) == 0 && count == 1);

    fd = timerfd_create(CLOCK_MONOTONIC, 0);
    struct itimerspec setting = {.it_value = {0, 1000000}};
    fd_set set;
    FD_ZERO(&set);
    FD_SET(fd, &set);
    CHECK(timerfd_settime(fd, 0, &setting, NULL) == 0 && select(fd + 1, &set, NULL, NULL, NULL) == 1);
    CHECK(read(fd, &count, 8) == 8 && count == 1 && events(fd) == 0);
}

static void epoll(void) {
    int instance = epoll_create1(0), ends[2];
    struct epoll_event found[4], wanted = {EPOLLIN, {.u64 = 0x1122334455667788}};
#define READY() epoll_wait(instance, found, 4, 1)
    CHECK(pipe(ends) == 0 && epoll_ctl(instance, EPOLL_CTL_ADD, ends[0], &wanted) == 0 && READY() == 0);
    FAILS(epoll_ctl(instance, EPOLL_CTL_ADD, ends[0], &wanted), EEXIST);
    FAILS(epoll_ctl(instance, EPOLL_CTL_DEL, ends[1], &wanted), ENOENT);
    FAILS(epoll_ctl(instance, EPOLL_CTL_ADD, make("file", ""), &wanted), EPERM);
    CHECK(write(ends[1], "ab", 2) == 2 && events(instance) == POLLIN && READY() == 1 && READY() == 1);
    CHECK(found[0].events == EPOLLIN && found[0].data.u64 == wanted.data.u64);

    wanted.events = EPOLLIN | EPOLLET;
    CHECK(epoll_ctl(instance, EPOLL_CTL_MOD, ends[0], &wanted) == 0 && READY() == 1 && READY() == 0);
    CHECK(read(ends[0], buffer, 1) == 1 && READY() == 0 && write(ends[1], "c", 1) == 1 && READY() == 1);

    wanted.events = EPOLLIN | EPOLLONESHOT;
    CHECK(epoll_ctl(instance, EPOLL_CTL_MOD, ends[0], &wanted) == 0 && READY() == 1);
    CHECK(write(ends[1], "d", 1) == 1 && READY() == 0);

    wanted.events = EPOLLIN | EPOLLOUT;
    CHECK(epoll_ctl(instance, EPOLL_CTL_MOD, ends[0], &wanted) == 0);
    CHECK(epoll_ctl(instance, EPOLL_CTL_ADD, ends[1], &wanted) == 0 && READY() == 2);
    CHECK(found[1].data.u64 == wanted.data.u64 && close(ends[1]) == 0);
    CHECK(READY() == 1 && found[0].events == (EPOLLIN | EPOLLHUP));
}

static void run(void) {
    pipes();
    fifos();
    counters();
    epoll();
}
