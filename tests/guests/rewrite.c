/* Writes code, runs it, and rewrites it: in place, through mprotect, and in a new mapping at the same address. */
#include <string.h>
#include <sys/mman.h>

static void emit(void *page, int value) {
#ifdef __mips__
    unsigned code[] = {0x03e00008, 0x24020000 | value}; /* jr $31; li $2, value */
#else
    unsigned char code[] = {0xb8, value, 0, 0, 0, 0xc3}; /* mov eax, value; ret */
#endif
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, (char *)page + sizeof code);
}

/* Several calls, so that the jump to the code is cached. */
static int returns(void *page, int value) {
    for (int i = 0; i < 3; i++)
        if (((int (*volatile)(void))page)() != value)
            return 0;
    return 1;
}

int main(void) {
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    void *page = mmap(0, 4096, all, flags, -1, 0);
    for (int value = 1; value < 30; value += 3) {
        mprotect(page, 4096, all);
        emit(page, value);
        if (!returns(page, value))
            return 1;
        mprotect(page, 4096, PROT_READ | PROT_WRITE);
        emit(page, value + 1);
        mprotect(page, 4096, PROT_READ | PROT_EXEC);
        if (!returns(page, value + 1))
            return 2;
        mmap(page, 4096, all, flags | MAP_FIXED, -1, 0);
        emit(page, value + 2);
        if (!returns(page, value + 2))
            return 3;
    }
    return 0;
}
