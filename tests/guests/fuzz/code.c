// Runs the bytes of /code for good. After each fault, and each tick of a timer, it starts somewhere else among them.
#define _GNU_SOURCE
#include "random.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

enum { CODE_SIZE = 1 << 15, DATA_SIZE = 1 << 18, TRAP_FLAG = 0x100 };

static char *code, *data;

static unsigned long value(void) {
    switch (below(16)) {
    case 0:
        return (unsigned long)code + below(CODE_SIZE);
    case 1:
        return any_word();
    case 2:
    case 3:
        return below(40) - 4ul;
    case 4:
        return (unsigned long)data + DATA_SIZE - below(20);
    default:
        return (unsigned long)data + DATA_SIZE / 2 + 16 * below(512);
    }
}

static void start_again(int number, siginfo_t *info, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    unsigned long pc = (unsigned long)code + below(CODE_SIZE);
#ifdef __mips__
    machine->fpc_csr = below(8) ? machine->fpc_csr : any_word();
    machine->fpregs.fp_r.fp_dregs[below(32)] = below(100) - 50.5;
#else
    // The control words of the floating-point units come first.
    ((char *)machine->fpregs)[below(4) ? 32 + below(400) : below(26)] = below(256);
    machine->gregs[REG_EFL] = any_word() & ~TRAP_FLAG;
#endif
#if defined(__mips__)
    for (int i = 1; i < 32; i++)
        machine->gregs[i] = (long)value();
    // The first half is MIPS32 and the second MIPS16.
    machine->pc = pc < (unsigned long)code + CODE_SIZE / 2 ? pc & -4 : pc | 1;
#elif defined(__x86_64__)
    for (int i = REG_R8; i <= REG_RSP; i++)
        machine->gregs[i] = value();
    machine->gregs[REG_RIP] = pc;
#else
    for (int i = REG_EDI; i <= REG_EAX; i++)
        machine->gregs[i] = value();
    machine->gregs[REG_EIP] = pc;
#endif
}

static void *await_tick(void *unused) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    for (;;)
        pause();
}

int main(int argc, char **argv) {
    pthread_t thread;
    seed = atol(argv[1]);
    code = mmap((void *)0x20000000, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE, open("/code", 0), 0);
    data = mmap((void *)0x30000000, DATA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_sigaction = start_again, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (int number = 1; number < 32; number++)
        sigaction(number, &action, NULL);
    while (below(3) == 0) {
        pthread_create(&thread, NULL, await_tick, NULL);
        usleep(1000);
        pthread_kill(thread, SIGALRM);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20}, {0, 200}}, NULL);
    await_tick(NULL);
}
