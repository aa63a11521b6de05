// Makes random system calls with random arguments, in children that are killed when they get stuck.
#define _GNU_SOURCE
#include "random.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, CHILDREN = 12, CALLS = 400, DESCRIPTORS = 20, NUMBERS = 456 };

#ifdef __mips__
enum { FIRST = 4000 };
#else
enum { FIRST = 0 };
#endif

static const char *const PATHS[] = {
    "",  "file", "folder",  "folder/a",  "link",         "loop",           "new",       "new/",   ".",
    "/", "..",   "/dev/fd", "/dev/zero", "/proc/self/.", "/proc/self/exe", "/dev/fd/4", "/guest", "/proc/self/maps"};

// Requests and options that are too sparse to be met by chance.
static const long REQUESTS[] = {0x5401, 0x5402, 0x5413, 0x541b,     0x5421,  0x467f,  0x667e,
                                0x2400, 0x2401, 0x2403, 0x20002400, 1030,    1031,    1032,
                                1033,   0xffff, 0x1001, 0x1002,     0x10f00, 0x50f00, 0x4111};

static struct sockaddr_in port = {AF_INET};
static struct sockaddr_un name = {AF_UNIX, "socket"};
static long *blocks, results[8];
static volatile int ticks;

static long value(void) {
    const unsigned long top = ~0ul / 2 + 1;
    const long edges[] = {-1,      -1,         -2,         AT_FDCWD,   -PAGE,     top,
                          top - 1, top - PAGE, 0x7fffffff, 0x80000000, 999999999, 1000};
    const long others[] = {(long)&port, (long)&name, sizeof port, sizeof name, (long)blocks + 4 * PAGE - below(16)};
    switch (below(16)) {
    case 0 ... 2:
        return 0;
    case 3 ... 5:
        return below(DESCRIPTORS);
    case 6:
        return below(3) ? below(4) : below(140);
    case 7:
        return PICK(edges);
    case 8:
        return (1ul << below(below(4) ? 20 : 8 * sizeof(long))) | (below(2) ? 0 : below(64));
    case 9:
        return (long)PICK(PATHS);
    case 10:
        return PICK(results);
    case 11:
        return below(2) ? PICK(REQUESTS) : below(4) ? PICK(others) : (long)any_word();
    case 12:
        return (long)blocks + PAGE * below(4);
    default:
        return (long)&blocks[8 * below(4)];
    }
}

static void tick(int number) {
    if (++ticks > 300)
        _exit(0);
}

static void open_some_of_everything(void) {
    int pair[2];
    struct perf_event_attr counter = {
        .size = sizeof counter, .config = PERF_COUNT_HW_INSTRUCTIONS, .exclude_kernel = 1};
    sigset_t all;
    sigfillset(&all);
    mkdir("folder", 0700);
    symlink("file", "link");
    symlink("loop", "loop");
    write(open("file", O_RDWR | O_CREAT, 0600), PATHS, sizeof PATHS);
    open("folder", O_RDONLY);
    pipe(pair);
    socketpair(AF_UNIX, below(2) ? SOCK_STREAM : SOCK_DGRAM, 0, pair);
    write(pair[0], "hello", 5);
    port = (struct sockaddr_in){AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    bind(server, (void *)&port, sizeof port);
    listen(server, 2);
    connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&port, sizeof port);
    socket(below(2) ? AF_INET : AF_UNIX, SOCK_DGRAM, 0);
    epoll_create1(0);
    eventfd(1, 0);
    timerfd_create(CLOCK_MONOTONIC, 0);
    signalfd(-1, &all, 0);
    memfd_create("memory", MFD_ALLOW_SEALING);
    syscall(SYS_perf_event_open, &counter, 0, -1, -1, 0);
    open(PICK(PATHS), O_RDONLY);
}

static void *make_calls(void *unused) {
    // A few calls again and again build on each other's work.
    long favourites[12], self = getpid();
    for (size_t i = 0; i < COUNT(favourites); i++)
        favourites[i] = below(NUMBERS);
    for (int round = 0; round < CALLS; round++) {
        for (int i = 0; i < 32; i += 1 + below(3))
            blocks[i] = value();
        long *number = &PICK(favourites);
        long result = syscall(FIRST + *number, value(), value(), value(), value(), value(), value());
        if (below(16) == 0 || (result < 0 && errno == ENOSYS))
            *number = below(NUMBERS);
        if (result > 0)
            PICK(results) = result;
        if (result == 0 && getpid() != self)
            break;
    }
    _exit(0);
}

static void misbehave(void) {
    signal(SIGALRM, tick);
    siginterrupt(SIGALRM, 1);
    signal(SIGPIPE, SIG_IGN);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    open_some_of_everything();
    pthread_t thread;
    while (below(3) == 0)
        pthread_create(&thread, NULL, make_calls, NULL);
    make_calls(NULL);
}

int main(int argc, char **argv) {
    if (argc != 2 || atol(argv[1]) == 0)
        return 1;
    blocks = mmap(NULL, 5 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap((char *)blocks + 4 * PAGE, PAGE);
    for (int child = 0; child < CHILDREN; child++) {
        seed = atol(argv[1]) * (uint64_t)CHILDREN + child;
        pid_t pid = fork();
        if (pid == 0) {
            setsid();
            misbehave();
        }
        sleep(5);
        kill(-1, SIGKILL);
        while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
            ;
    }
}
