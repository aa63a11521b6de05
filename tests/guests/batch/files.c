/* Takes pairs of arguments, each a verb and a path, and prints what it finds. */
#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void copy_out(FILE *file) {
    for (int byte; file && (byte = getc(file)) != EOF;)
        putchar(byte);
}

int main(int argc, char **argv) {
    for (int index = 1; index + 1 < argc; index += 2) {
        const char *verb = argv[index], *path = argv[index + 1];
        struct stat status;
        char folder[4096];
        if (!strcmp(verb, "read")) {
            copy_out(strcmp(path, "-") ? fopen(path, "r") : stdin);
        } else if (!strcmp(verb, "append")) {
            FILE *file = fopen(path, "a");
            if (!file || fputs("more\n", file) < 0 || fclose(file))
                return 1;
        } else if (!strcmp(verb, "remove")) {
            if (unlink(path))
                return 1;
        } else if (!strcmp(verb, "size")) {
            printf("%ld\n", stat(path, &status) ? -1L : (long)status.st_size);
        } else if (!strcmp(verb, "list")) {
            DIR *names = opendir(path);
            for (struct dirent *entry; names && (entry = readdir(names));)
                printf("%s ", entry->d_name);
        } else if (!strcmp(verb, "where")) {
            puts(getcwd(folder, sizeof folder));
        }
    }
    return 0;
}
