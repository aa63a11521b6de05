// Start-up: nearly all of its instructions are the dynamic loader's.

#include <stdio.h>

int main(void) { puts("Hello, world"); }
