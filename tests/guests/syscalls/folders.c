// Names, listings, the working folder, and the status of files.
#include "check.h"
#include <dirent.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <utime.h>

static void names(void) {
    char text[8] = "";
    CHECK(mkdir("a/", 0777) == 0 && close(make("a/file", "one")) == 0 && symlink("a/file", "link") == 0);
    FAILS(mkdir("a", 0777), EEXIST);
    FAILS(rmdir("a"), ENOTEMPTY);
    FAILS(rmdir("link"), ENOTDIR);
    FAILS(unlink("a"), EISDIR);
    FAILS(readlink("a", text, 7), EINVAL);
    CHECK(readlink("link", text, 3) == 3 && strcmp(text, "a/f") == 0);
    CHECK(link("a/file", "hard") == 0 && unlink("link") == 0 && close(make("other", "two")) == 0);
    FAILS(renameat2(AT_FDCWD, "hard", AT_FDCWD, "other", RENAME_NOREPLACE), EEXIST);
    CHECK(renameat2(AT_FDCWD, "hard", AT_FDCWD, "other", RENAME_EXCHANGE) == 0 && holds("other", "one"));
}

static void moving_folders(void) {
    char path[4096];
    int top = open(".", O_RDONLY), folder = open("a", O_RDONLY);
    CHECK(chdir("a") == 0 && renameat(top, "a", top, "b") == 0 && holds("file", "one"));
    CHECK(faccessat(folder, "file", R_OK, 0) == 0 && strcmp(strrchr(getcwd(path, sizeof path), '/'), "/b") == 0);
    CHECK(getcwd(path, 2) == NULL && errno == ERANGE);
    CHECK(unlink("file") == 0 && rmdir("../b") == 0 && mkdirat(top, "b", 0777) == 0);
    FAILS(creat("file", 0666), ENOENT);
    CHECK(getcwd(path, sizeof path) == NULL && errno == ENOENT && fchdir(top) == 0);
}

// Enough entries for several calls.
static void listing(void) {
    char name[256];
    struct stat status;
    for (int i = 0; i < 200; i++) {
        sprintf(name, "b/%0200d", i);
        CHECK(mknod(name, S_IFREG | 0600, 0) == 0);
    }
    int files = 0, folders = 0;
    DIR *folder = opendir("b");
    for (struct dirent *entry; (entry = readdir(folder));) {
        files += entry->d_type == DT_REG && unlinkat(dirfd(folder), entry->d_name, 0) == 0;
        folders += entry->d_type == DT_DIR && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0;
    }
    CHECK(files == 200 && folders == 2);
    rewinddir(folder);
    CHECK(readdir(folder) && readdir(folder) && !readdir(folder));
}

static void status(void) {
    struct stat file, other;
    struct timespec times[] = {{1000, 1}, {2000000000, 123456789}};
    int fd = make("status", "12345");
    CHECK(link("status", "twin") == 0 && futimens(fd, times) == 0 && stat("twin", &file) == 0);
    CHECK(file.st_mode == (S_IFREG | 0644) && file.st_nlink == 2 && file.st_size == 5 && file.st_uid == geteuid());
    CHECK(file.st_atim.tv_sec == 1000 && file.st_mtim.tv_sec == 2000000000 && file.st_mtim.tv_nsec == 123456789);
    CHECK(fstat(fd, &other) == 0 && other.st_ino == file.st_ino && other.st_dev == file.st_dev);
    CHECK(stat("other", &other) == 0 && other.st_ino != file.st_ino);

    // The C library prefers statx, so the older call is made directly.
#ifdef SYS_fstat64
    struct stat64 raw;
    CHECK(syscall(SYS_fstat64, fd, &raw) == 0 && raw.st_ino == file.st_ino && raw.st_mode == file.st_mode);
    CHECK(raw.st_size == 5 && raw.st_nlink == 2 && raw.st_mtime == 2000000000 && raw.st_blksize == file.st_blksize);
#endif

    CHECK(chmod("status", 0751) == 0 && fchown(fd, -1, getegid()) == 0);
    CHECK(utime("status", &(struct utimbuf){3, 4}) == 0 && stat("status", &file) == 0);
    CHECK(file.st_mode == (S_IFREG | 0751) && file.st_atime == 3 && file.st_mtime == 4);
    CHECK(write(fd, "x", 1) == 1 && fstat(fd, &file) == 0 && file.st_mtime > 4);
    CHECK(symlink("status", "link") == 0 && lstat("link", &file) == 0 && S_ISLNK(file.st_mode) && file.st_size == 6);
    CHECK(stat("/dev/null", &file) == 0 && S_ISCHR(file.st_mode) && file.st_rdev == makedev(1, 3));
    FAILS(access("other", X_OK), EACCES);

    struct statfs system;
    CHECK(statfs(".", &system) == 0 && system.f_namelen == 255 && system.f_bavail <= system.f_blocks);
}

static void run(void) {
    names();
    moving_folders();
    listing();
    status();
}
