// What docs/guests.md promises beyond Linux, so this runs only in pwb.
#include "check.h"
#include <dirent.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

static int descend(int megabytes) {
    volatile char frame[1 << 20];
    frame[0] = 1;
    return megabytes == 0 ? 0 : descend(megabytes - 1) + frame[0];
}

static void run(void) {
    struct stat status;
    CHECK(time(NULL) == 1893456000 && sleep(86400) == 0 && time(NULL) == 1893456000 + 86400 && clock() < 100000);
    CHECK(fstat(make("b", ""), &status) == 0 && status.st_mtime == 1893456000 + 86400 && status.st_blksize == 4096);
    CHECK(getpid() == 1000 && getuid() == 1000 && status.st_uid == 1000);
    CHECK(fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode));
    FAILS(kill(1, 0), ESRCH);
    FAILS(access("/proc/1", F_OK), ENOENT);
    for (int fd = 4; fd < 64; fd++)
        FAILS(fcntl(fd, F_GETFD), EBADF);

    char names[16] = "";
    CHECK(mkdir("c", 0777) == 0 && mkdir("B", 0777) == 0 && mkdir("a", 0777) == 0);
    DIR *folder = opendir(".");
    for (struct dirent *entry; (entry = readdir(folder));)
        strcat(names, entry->d_name);
    CHECK(strcmp(names, "...Babc") == 0);

    CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){64 << 20, RLIM_INFINITY}) == 0 && descend(40) == 40);

    // Each mapping stays apart from its neighbours, so a search through them all would take minutes.
    for (int i = 0; i < 100000; i++)
        CHECK(mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);

    for (int i = 0; i < 2; i++) {
        FAILS(syscall(SYS_io_setup, 0, 0), ENOSYS);
        FAILS(syscall(9999), ENOSYS);
    }
}
