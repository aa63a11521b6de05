// For gprof: nearly all the time goes to one function, which is called ten times.
static volatile unsigned sink = 1;

__attribute__((noipa)) void heavy(void) {
    for (int i = 0; i < 600000; i++)
        sink = sink * 3 + 1;
}

int main(void) {
    for (int i = 0; i < 10; i++)
        heavy();
}
