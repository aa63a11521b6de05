// What /proc and /sys say must agree with what the process knows by other means. So it does on Linux.
#include "check.h"
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/wait.h>

static char text[1 << 16];
static pthread_t first_thread;

static const char *contents(const char *format, int id) {
    char path[64];
    snprintf(path, sizeof path, format, id);
    FILE *file = fopen(path, "r");
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = 0;
    return text;
}

static int count(const char *whole, const char *part) {
    return (whole = strstr(whole, part)) ? 1 + count(whole + 1, part) : 0;
}

static int is_mapped_as(const void *address, const char *rights, const char *name) {
    unsigned long start, end;
    contents("/proc/self/maps", 0);
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
        if (sscanf(line, "%lx-%lx", &start, &end) == 2 && (unsigned long)address - start < end - start)
            return strstr(line, rights) && strstr(line, name);
    return 0;
}

static void *in_thread(void *unused) {
    CHECK(atoi(contents("/proc/thread-self/stat", 0)) == gettid());
    CHECK(strstr(contents("/proc/self/task/%d/status", gettid()), "\nThreads:\t2\n"));
    CHECK(pthread_setname_np(first_thread, "renamed") == 0);
    CHECK(strcmp(contents("/proc/self/comm", 0), "renamed\n") == 0);
    CHECK(strcmp(contents("/proc/thread-self/comm", 0), "renamed\n") != 0);
    return unused;
}

static void run(void) {
    first_thread = pthread_self();
    CHECK(strcmp(contents("/proc/self/cmdline", 0), program_invocation_name) == 0);
    CHECK(strcmp(contents("/proc/self/environ", 0), environ[0]) == 0);
    const unsigned long *auxiliary = (const void *)contents("/proc/self/auxv", 0);
    while (*auxiliary && *auxiliary != AT_ENTRY)
        auxiliary += 2;
    CHECK(auxiliary[1] == getauxval(AT_ENTRY));

    int local = 0;
    CHECK(is_mapped_as(run, " r-xp ", program_invocation_short_name) && is_mapped_as(&local, " rw", "[stack]"));
    CHECK(is_mapped_as(malloc(1), " rw", "[heap]"));

    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);

    int ends[2], parent;
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(read(ends[0], &local, 1));
    CHECK(sscanf(contents("/proc/%d/stat", child), "%*d %*s %*c %d", &parent) == 1 && parent == getpid());
    CHECK(count(text, " ") == 51 && write(ends[1], "", 1) == 1 && wait(NULL) == child);
    CHECK(*contents("/proc/%d/stat", child) == 0);

    int processors = sysconf(_SC_NPROCESSORS_ONLN);
    CHECK(count(contents("/proc/cpuinfo", 0), "processor\t") == processors &&
          access("/sys/devices/system/cpu/cpu0", F_OK) == 0);
    CHECK(atoll(contents("/proc/meminfo", 0) + strlen("MemTotal:")) == sysconf(_SC_PHYS_PAGES) * 4ll);
}
