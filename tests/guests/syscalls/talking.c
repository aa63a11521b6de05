// Processes that wait for each other on pipes, sockets and locks.
#include "check.h"
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>

// More than a pipe or a socket holds.
static char sent[1 << 20], received[sizeof sent];

#define IN_CHILD(condition)                                                                                            \
    if (fork() == 0)                                                                                                   \
    _exit(!(condition))

static int child_succeeded(void) {
    int status;
    return wait(&status) > 0 && status == 0;
}

static void one_write_carries_everything(int ends[2]) {
    IN_CHILD(write(ends[1], sent, sizeof sent) == sizeof sent);
    int instance = epoll_create(1);
    struct epoll_event event = {EPOLLIN | EPOLLET};
    close(ends[1]);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    epoll_ctl(instance, EPOLL_CTL_ADD, ends[0], &event);
    size_t done = 0;
    for (ssize_t length; (length = read(ends[0], received + done, sizeof received - done)) != 0;)
        if (length > 0)
            done += length;
        else
            CHECK(errno == EAGAIN && epoll_wait(instance, &event, 1, -1) == 1);
    CHECK(done == sizeof sent && memcmp(sent, received, done) == 0 && child_succeeded());
}

static void locks(void) {
    int fd = make("locked", "");
    struct flock lock = {.l_type = F_WRLCK};
    CHECK(fcntl(fd, F_SETLK, &lock) == 0 && fcntl(open("locked", O_RDWR), F_SETLK, &lock) == 0);
    IN_CHILD(fcntl(fd, F_SETLK, &lock) == -1 && errno == EAGAIN);
    CHECK(child_succeeded());
    IN_CHILD(fcntl(fd, F_SETLKW, &lock) == 0 && holds("locked", "done"));
    // Closing any descriptor of the file lets go.
    CHECK(usleep(10000) == 0 && write(fd, "done", 4) == 4 && close(dup(fd)) == 0 && child_succeeded());

    CHECK(flock(fd, LOCK_EX) == 0);
    IN_CHILD(flock(open("locked", O_RDONLY), LOCK_SH) == 0 && holds("locked", "done!"));
    CHECK(usleep(10000) == 0 && write(fd, "!", 1) == 1 && flock(fd, LOCK_UN) == 0 && child_succeeded());
}

static void run(void) {
    for (size_t i = 0; i < sizeof sent; i += 97)
        sent[i] = i % 251;
    int ends[2];
    CHECK(pipe(ends) == 0);
    one_write_carries_everything(ends);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    one_write_carries_everything(ends);

    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    IN_CHILD(recv(ends[0], received, sizeof sent, MSG_WAITALL) == sizeof sent);
    CHECK(send(ends[1], sent, sizeof sent, 0) == sizeof sent && child_succeeded());

    CHECK(mkfifo("fifo", 0600) == 0);
    IN_CHILD(write(open("fifo", O_WRONLY), "met", 3) == 3);
    CHECK(holds("fifo", "met") && child_succeeded());
    locks();
}
