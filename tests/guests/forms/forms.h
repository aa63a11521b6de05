/* Runs each form of an instruction from the same seeded states, and prints a hash of the states that it leaves.
 *
 *     PROGRAM ROUNDS MODE [FORM]
 *
 * With FORM, it prints each state before and after that form instead. The including file says what a state is, and
 * what MODE means. */
#include "operands.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct form {
    const char *text;
    void *code;
    uintptr_t undefined_flags;
};
extern const struct form __start_forms[], __stop_forms[];

typedef uintptr_t __attribute__((may_alias)) any_word;

struct state state;
static void invent(struct state *state, int mode);
static void run(const struct form *form);

static void show(const char *title) {
    const unsigned char *bytes = (void *)&state;
    for (size_t at = 0; at < sizeof state; at++) {
        if (at % 16 == 0)
            printf("%s%s %03zx:", at ? "\n" : "", title, at);
        printf(" %02x", bytes[at]);
    }
    putchar('\n');
}

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]);
    struct state *states = calloc(rounds, sizeof state);
    for (int round = 0; round < rounds; round++)
        invent(&states[round], atoi(argv[2]));
    for (const struct form *form = __start_forms; form < __stop_forms; form++) {
        if (argc > 3 && strcmp(form->text, argv[3]) != 0)
            continue;
        uintptr_t hash = 0;
        for (int round = 0; round < rounds; round++) {
            state = states[round];
            if (argc > 3)
                show("before");
            run(form);
            if (argc > 3)
                show("after ");
            for (const any_word *word = (void *)&state; word < (any_word *)(&state + 1); word++)
                hash = (hash << 5 | hash >> (8 * sizeof hash - 5)) * 0x2545f491 + *word;
        }
        printf("%s: %zx\n", form->text, (size_t)hash);
    }
}
