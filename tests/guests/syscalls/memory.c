// The heap and mappings, private and shared.
#include "check.h"
#include <sys/mman.h>

enum { PAGE = 4096, READ_WRITE = PROT_READ | PROT_WRITE };

static char *anonymous(void *address, size_t length, int flags) {
    return mmap(address, length, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static void heap(void) {
    char *start = sbrk(3 * PAGE);
    start[2 * PAGE] = 1;
    CHECK(brk(start) == 0 && sbrk(3 * PAGE) == start && start[2 * PAGE] == 0);
}

static void private(void) {
    char *pages = anonymous(NULL, 4 * PAGE, 0);
    memset(pages, 7, 4 * PAGE);
    CHECK(anonymous(pages, PAGE, MAP_FIXED) == pages && pages[0] == 0 && pages[PAGE] == 7);
    CHECK(madvise(pages + PAGE, PAGE, MADV_DONTNEED) == 0 && pages[PAGE] == 0 && pages[2 * PAGE] == 7);
    CHECK(mprotect(pages, PAGE, PROT_READ) == 0);
    FAILS(syscall(SYS_getcwd, pages, PAGE), EFAULT);
    FAILS(anonymous(NULL, 0, 0), EINVAL);
    FAILS(anonymous(NULL, -PAGE, 0), ENOMEM);
    FAILS(munmap(pages + 1, PAGE), EINVAL);

    FAILS(mremap(pages + 2 * PAGE, PAGE, 2 * PAGE, 0), ENOMEM);
    char *moved = mremap(pages + 2 * PAGE, PAGE, 64 * PAGE, MREMAP_MAYMOVE);
    CHECK(moved != MAP_FAILED && moved[PAGE - 1] == 7 && moved[64 * PAGE - 1] == 0 && pages[3 * PAGE] == 7);
#ifdef __x86_64__
    // qemu-user 7.2 gets these wrong, so they are checked only where the oracle is Linux itself.
    FAILS(mprotect(pages, 4 * PAGE, PROT_READ), ENOMEM);
    CHECK(mremap(moved, 64 * PAGE, PAGE, 0) == moved && mremap(moved, PAGE, 2 * PAGE, 0) == moved);
#endif
    CHECK(mremap(moved, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, pages) == pages && pages[0] == 7);
}

static void of_files(void) {
    int fd = make("file", "first"), read_only = open("file", O_RDONLY);
    CHECK(pwrite(fd, "second", 6, PAGE) == 6);
    char *copy = mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE, read_only, PAGE);
    CHECK(strcmp(copy, "second") == 0 && ftruncate(fd, 5) == 0);
    copy = mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE, read_only, 0);
    *copy = 'F';
    CHECK(munmap(copy, PAGE) == 0 && holds("file", "first"));

    FAILS(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, read_only, 0), EACCES);
    volatile char *view = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, read_only, 0);
    volatile char *shared = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0);
    FAILS(mprotect((void *)view, PAGE, READ_WRITE), EACCES);
    CHECK(view[0] == 'f' && shared[0] == 'f');
    shared[0] = 'b';
    CHECK(view[0] == 'b' && holds("file", "birst"));
    CHECK(pwrite(fd, "u", 1, 1) == 1 && shared[1] == 'u' && msync((void *)shared, PAGE, MS_SYNC) == 0);
    CHECK(ftruncate(fd, 3) == 0 && ftruncate(fd, 4) == 0 && shared[3] == 0);
    shared[3] = 'n';
    CHECK(munmap((void *)shared, PAGE) == 0 && munmap((void *)view, PAGE) == 0 && holds("file", "burn"));

    // The test reads this file afterwards.
    memcpy(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, make("at-exit", "----"), 0), "kept", 4);
}

static void two_views(void) {
    int fd = memfd_create("views", 0);
    CHECK(ftruncate(fd, PAGE) == 0);
    volatile char *one = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0);
    volatile char *other = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0);
    one[9] = 1;
    CHECK(close(fd) == 0 && one != other && other[9] == 1);
}

static void run(void) {
    heap();
    private();
    of_files();
    two_views();
}
