// Uses its standard streams in the way that its argument names.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char buffer[8];
    if (strcmp(argv[1], "reads") == 0) {
        dprintf(1, "terminals %d%d%d\n", isatty(0), isatty(1), isatty(2));
        for (ssize_t length; (length = read(0, buffer, sizeof buffer)) > 0;)
            dprintf(1, "%zd\n", length);
    } else if (strcmp(argv[1], "floods") == 0) {
        while (puts("y") >= 0)
            ;
    } else if (strcmp(argv[1], "pauses") == 0) {
        pause();
    } else if (strcmp(argv[1], "raises") == 0) {
        raise(SIGUSR1);
    }
    return 0;
}
