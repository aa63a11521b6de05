// Reads its input and some files, changes and removes them, and sums up in `seen` all that it learns.
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

unsigned seen;

static void note(long value) { seen = seen * 31 + value; }

static void note_rest(int fd) {
    struct stat status;
    note(fstat(fd, &status) ?: status.st_ino + status.st_mode + status.st_mtime + status.st_size);
    for (char byte; read(fd, &byte, 1) == 1;)
        note(byte);
}

static void note_folder(const char *path) {
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        note(entry->d_name[0] + entry->d_ino);
    note_rest(open(path, O_RDONLY));
}

__attribute__((noipa)) void stage(const char *name) {
    FILE *log = fopen("data/log", "a");
    fprintf(log, "%s\n", name);
    note(ftell(log));
    fclose(log);
    dprintf(1, "guest: %s\n", name);
}

int main(void) {
    note_rest(0);
    note_folder("data");
    int input = open("data/input", O_RDONLY);
    note(flock(input, LOCK_EX));
    stage("read");
    note(write(open("data/input", O_WRONLY), "new", 3));
    note_rest(input);
    note_rest(open("data/old/doomed", O_RDONLY));
    note(unlink("data/old/doomed"));
    note(rename("data/old", "data/moved"));
    stage("changed");
    note(mkdir("data/made", 0777));
    note(open("data/made/once", O_WRONLY | O_CREAT | O_EXCL, 0666));
    note_rest(open("data/moved/kept", O_RDONLY));
    note_folder("data");
    stage("made");
    printf("guest: %x\n", seen);
    return 0;
}
