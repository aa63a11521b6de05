// Built twice, into libraries that differ in one name and one number.
static __attribute__((noipa)) int NAME(void) { return VALUE; }

int entry(void) { return NAME() + 1; }
