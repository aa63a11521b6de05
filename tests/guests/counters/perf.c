// Checks perf_event_open against its manual page, through the kernel's own header.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define INSTRUCTIONS .config = PERF_COUNT_HW_INSTRUCTIONS
#define BRANCH_MISSES .config = PERF_COUNT_HW_BRANCH_MISSES
#define ATTRIBUTES(...) (&(struct perf_event_attr){.size = sizeof(struct perf_event_attr), __VA_ARGS__})
#define OPEN(leader, ...) open_event(ATTRIBUTES(__VA_ARGS__), 0, -1, leader, 0)

// How many counters can count mispredicted branches on the default cores.
#ifdef __mips__
enum { ROOM = 1 };
#else
enum { ROOM = 4 };
#endif

static int open_event(struct perf_event_attr *attributes, int pid, int cpu, int leader, unsigned long flags) {
    int fd = syscall(SYS_perf_event_open, attributes, pid, cpu, leader, flags);
    return fd < 0 ? -errno : fd;
}

static uint64_t words[16];

static int read_words(int fd) { return read(fd, words, sizeof words) / 8; }

static uint64_t count(int fd) {
    assert(read_words(fd) > 0);
    return words[0];
}

static void spin(void) {
    for (volatile int i = 0; i < 1000; i++)
        ;
}

static void enabling_and_resetting(void) {
    int fd = OPEN(-1, INSTRUCTIONS, .disabled = 1, .exclude_kernel = 1, .read_format = TIMES);
    spin();
    assert(read_words(fd) == 3 && words[0] == 0 && words[1] == 0 && words[2] == 0);
    assert(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0);
    spin();
    assert(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) == 0);
    uint64_t first = count(fd), time = words[1];
    spin();
    assert(first > 3000 && count(fd) == first && time > 0 && words[1] == time && words[2] == time);
    assert(ioctl(fd, PERF_EVENT_IOC_RESET, 0) == 0 && count(fd) == 0 && words[1] == time);

    assert(prctl(PR_TASK_PERF_EVENTS_ENABLE) == 0 && prctl(PR_TASK_PERF_EVENTS_DISABLE) == 0);
    first = count(fd);
    int copy = dup(fd);
    assert(close(fd) == 0 && first > 0 && count(copy) == first);
    assert(read(copy, words, 16) == -1 && errno == ENOSPC);
    assert(ioctl(copy, PERF_EVENT_IOC_REFRESH, 1) == -1 && errno == EINVAL);
    assert(mmap(0, 4096, PROT_READ, MAP_SHARED, copy, 0) == MAP_FAILED);
    close(copy);
}

static void groups(void) {
    uint64_t format = TIMES | PERF_FORMAT_GROUP | PERF_FORMAT_ID, ids[2];
    int leader = OPEN(-1, INSTRUCTIONS, .disabled = 1, .read_format = format);
    int member = OPEN(leader, INSTRUCTIONS, .read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST);
    assert(ioctl(leader, PERF_EVENT_IOC_ID, &ids[0]) == 0 && ioctl(member, PERF_EVENT_IOC_ID, &ids[1]) == 0);
    assert(ids[0] != ids[1] && read_words(member) == 3 && words[0] == 0 && words[1] == ids[1] && words[2] == 0);
    ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
    spin();
    assert(read_words(leader) == 7 && words[0] == 2 && words[1] == words[2]);
    assert(words[3] > 3000 && words[4] == ids[0] && words[5] == words[3] && words[6] == ids[1]);

    ioctl(leader, PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP);
    ioctl(leader, PERF_EVENT_IOC_RESET, 0);
    assert(count(member) > 3000);
    ioctl(member, PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP);
    ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
    assert(read_words(leader) == 7 && words[3] > 0 && words[5] == 0);

    assert(OPEN(member, INSTRUCTIONS) == -EINVAL && OPEN(leader, .pinned = 1) == -EINVAL);
    assert(OPEN(1, INSTRUCTIONS) == -EBADF && OPEN(99, INSTRUCTIONS) == -EBADF);
    close(leader);
    ioctl(member, PERF_EVENT_IOC_ENABLE, 0);
    assert(count(member) > 0);
    close(member);
}

static void too_few_counters(void) {
    int first = OPEN(-1, BRANCH_MISSES, .pinned = 1);
    for (int i = 1; i < ROOM; i++)
        assert(OPEN(first, BRANCH_MISSES) > 0);
    assert(OPEN(first, BRANCH_MISSES) == -EINVAL);
    int failed = OPEN(-1, BRANCH_MISSES, .pinned = 1), waiting = OPEN(-1, BRANCH_MISSES, .read_format = TIMES);
    spin();
    assert(read_words(failed) == 0);
    assert(read_words(waiting) == 3 && words[0] == 0 && words[1] > 0 && words[2] == 0);
    ioctl(first, PERF_EVENT_IOC_DISABLE, 0);
    assert(read_words(waiting) == 3 && words[2] > 0 && words[2] < words[1]);
    ioctl(failed, PERF_EVENT_IOC_ENABLE, 0);
    assert(read_words(failed) == 1);
    for (int fd = first; fd <= waiting; fd++)
        close(fd);
}

// The test sets the clock to 500 MHz.
static void clocks(void) {
    int cycles = OPEN(-1, .disabled = 1, .read_format = TIMES);
    int clock = OPEN(cycles, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK);
    ioctl(cycles, PERF_EVENT_IOC_ENABLE, 0);
    nanosleep(&(struct timespec){.tv_sec = 1}, 0);
    ioctl(cycles, PERF_EVENT_IOC_DISABLE, 0);
    uint64_t nanoseconds = count(clock);
    assert(2 * count(cycles) == nanoseconds && words[1] == nanoseconds && nanoseconds > 0 && nanoseconds < 1000000);
    close(clock);
    close(cycles);
}

static void refusals(void) {
    assert(OPEN(-1, .sample_period = 1000) == -EOPNOTSUPP && OPEN(-1, .freq = 1, .sample_freq = 99) == -EOPNOTSUPP);
    assert(OPEN(-1, .config = PERF_COUNT_HW_STALLED_CYCLES_BACKEND) == -ENOENT);
    assert(OPEN(-1, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS) == -ENOENT);
    assert(OPEN(-1, .type = PERF_TYPE_TRACEPOINT) == -ENOENT && OPEN(-1, .config = 1ull << 32) == -ENOENT);
    assert(OPEN(-1, .type = PERF_TYPE_RAW, .config = 9) == -ENOENT);
    assert(OPEN(-1, .read_format = 1 << 20) == -EINVAL && open_event(0, 0, -1, -1, 0) == -EFAULT);
    struct perf_event_attr *plain = ATTRIBUTES(INSTRUCTIONS);
    assert(open_event(plain, -1, 0, -1, 0) == -EACCES && open_event(plain, -1, -1, -1, 0) == -EINVAL);
    assert(open_event(plain, 7, -1, -1, 0) == -ESRCH && open_event(plain, 0, 99, -1, 0) == -EINVAL);
    assert(open_event(plain, 0, -1, -1, 1 << 10) == -EINVAL);
    plain->size = 8;
    assert(open_event(plain, 0, -1, -1, 0) == -E2BIG && plain->size == PERF_ATTR_SIZE_VER7);

    int own = open_event(plain, getpid(), -1, -1, PERF_FLAG_FD_CLOEXEC);
    int kernel = OPEN(-1, INSTRUCTIONS, .exclude_user = 1);
    assert(fcntl(own, F_GETFD) == FD_CLOEXEC && count(own) > 0 && count(kernel) == 0);
}

int main(void) {
    enabling_and_resetting();
    groups();
    too_few_counters();
    clocks();
    refusals();
}
