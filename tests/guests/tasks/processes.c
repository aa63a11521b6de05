// fork, vfork, exec and wait, with process groups and job control.
#include "tasks.h"
#include <spawn.h>
#include <sys/resource.h>

static siginfo_t last;
static volatile int variable = 1;
static char self[4096];

static void record(int number, siginfo_t *info, void *context) { last = *info; }

// The program runs itself, and then its status says what it has found.
static __attribute__((constructor)) void act_as_child(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "inherits") == 0) {
        int descriptors = fcntl(40, F_GETFD) == 0 && fcntl(41, F_GETFD) == -1;
        int actions = signal(SIGUSR1, SIG_DFL) == SIG_DFL && signal(SIGUSR2, SIG_DFL) == SIG_IGN;
        _exit(descriptors && actions && is_blocked(SIGHUP) && getenv("MARK") && gettid() == getpid() ? 21 : 1);
    }
    if (argc == 4)
        _exit(!strcmp(argv[1], "two  words") && !strcmp(argv[2], "./script") && !strcmp(argv[3], "last") ? 22 : 1);
}

static void *exec_self(void *unused) {
    execle(self, "self", "inherits", NULL, (char *[]){"MARK=1", NULL});
    _exit(2);
}

static void *outlive_main(void *main_thread) { _exit(pthread_join((pthread_t)main_thread, NULL) + 23); }

static void programs_are_replaced(void) {
    CHECK(readlink("/proc/self/exe", self, sizeof self) > 0);
    dup2(1, 40);
    dup3(1, 41, O_CLOEXEC);
    handle(SIGUSR1, record, 0);
    signal(SIGUSR2, SIG_IGN);
    mask(SIG_BLOCK, SIGHUP);
    pid_t child = fork();
    if (child == 0)
        join(start(exec_self, 0));
    CHECK(status_of(child) == 21 << 8);

    if ((child = vfork()) == 0) {
        usleep(1000);
        variable = 3;
        exec_self(NULL);
    }
    CHECK(variable == 3 && status_of(child) == 21 << 8);

    CHECK(symlink(self, "interpreter") == 0);
    close(make("script", "#! ./interpreter  two  words \nignored"));
    FAILS(execl("./script", "script", NULL), EACCES);
    chmod("script", 0755);
    CHECK(posix_spawn(&child, "./script", NULL, NULL, (char *[]){"script", "last", NULL}, environ) == 0);
    CHECK(status_of(child) == 22 << 8);
    CHECK(posix_spawn(&child, "missing", NULL, NULL, (char *[]){"missing", NULL}, environ) == ENOENT);
    close(make("script", "#!./script\n"));
    FAILS(execl("./script", "script", NULL), ELOOP);
    close(make("script", "echo"));
    FAILS(execl("./script", "script", NULL), ENOEXEC);
    FAILS(execl(".", "folder", NULL), EACCES);

    if ((child = fork()) == 0) {
        start(outlive_main, pthread_self());
        pthread_exit(NULL);
    }
    CHECK(status_of(child) == 23 << 8);
}

static pid_t start_waiter(pid_t group) {
    pid_t child = fork();
    while (child == 0)
        pause();
    CHECK(setpgid(child, group) == 0);
    return child;
}

static void jobs_are_controlled(void) {
    int status;
    pid_t leader = start_waiter(0), member = start_waiter(leader);
    CHECK(getpgid(member) == leader && waitpid(-leader, &status, WNOHANG) == 0);
    CHECK(kill(member, SIGSTOP) == 0 && waitpid(member, &status, WUNTRACED) == member && WSTOPSIG(status) == SIGSTOP);
    CHECK(kill(member, SIGCONT) == 0 && waitpid(member, &status, WCONTINUED) == member && WIFCONTINUED(status));
    CHECK(kill(-leader, SIGTERM) == 0 && status_of(leader) == SIGTERM && status_of(member) == SIGTERM);
    FAILS(kill(leader, 0), ESRCH);

    pid_t child = fork();
    if (child == 0)
        _exit(setsid() == getpid() && getsid(0) == getpid() && setpgid(0, 0) == -1);
    CHECK(status_of(child) == 1 << 8);
}

static void run(void) {
    FAILS(wait(NULL), ECHILD);
    handle(SIGCHLD, record, SA_RESTART);
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        variable = 2;
        while (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) < MILLISECOND) {
        }
        _exit(getppid() == parent && getpid() != parent ? 7 : 1);
    }
    siginfo_t info;
    CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0 && info.si_pid == child && info.si_status == 7);
    int status;
    struct rusage usage;
    CHECK(kill(child, 0) == 0 && wait4(-1, &status, 0, &usage) == child && status == 7 << 8 && variable == 1);
    CHECK(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec >= 999);
    CHECK(last.si_pid == child && last.si_code == CLD_EXITED);

    if ((child = fork()) == 0)
        raise(SIGUSR1);
    CHECK(status_of(child) == SIGUSR1);

    jobs_are_controlled();
    if (!under_qemu())
        programs_are_replaced();

    signal(SIGCHLD, SIG_IGN);
    if (fork() == 0)
        _exit(0);
    FAILS(wait(NULL), ECHILD);
}
