// Calls a function as often as argv[1] says.
#include <stdlib.h>

__attribute__((noipa)) int step(int value) { return value + 1; }

int main(int argc, char **argv) {
    int calls = atoi(argv[1]), value = 0;
    while (value < calls)
        value = step(value);
    return 0;
}
