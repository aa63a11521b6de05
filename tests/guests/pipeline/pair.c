// Two TCs that use each load at once. With an argument, TC 1 adds floats instead.
#include <board.h>

static int cell;

static void use_loads(void *unused) {
    for (;;)
        __asm__ volatile(".rept 1000; lw $8, 0(%0); addu $9, $8, $8; .endr" : : "r"(&cell) : "$8", "$9");
}

static void add_floats(void *unused) {
    for (;;)
        __asm__ volatile(".rept 1000; add.s $f0, $f2, $f4; .endr" : : : "$f0");
}

int main(int argc, char **argv) {
    board_start(1, argc > 1 ? add_floats : use_loads, NULL);
    use_loads(NULL);
}
