/* The start of a program with no C library. It has a stack of its own, so its addresses are the same under any tool. */
#define NOINLINE __attribute__((noinline, noclone))

__attribute__((aligned(4096), used)) static char stack[1 << 20];

#if defined(__mips__)
__asm__(".pushsection .text\n.set push\n.set nomips16\n.globl _start\n.type _start, @function\n"
        "_start: la $sp, stack + (1 << 20) - 32\n jal main\n move $a0, $v0\n li $v0, 4001\n syscall\n"
        ".size _start, . - _start\n.set pop\n.popsection");
#elif defined(__x86_64__)
__asm__(".pushsection .text\n.globl _start\n.type _start, @function\n"
        "_start: mov $stack + (1 << 20), %esp\n call main\n mov %eax, %edi\n mov $60, %eax\n syscall\n"
        ".size _start, . - _start\n.popsection");
#else
__asm__(".pushsection .text\n.globl _start\n.type _start, @function\n"
        "_start: mov $stack + (1 << 20), %esp\n call main\n mov %eax, %ebx\n mov $1, %eax\n int $0x80\n"
        ".size _start, . - _start\n.popsection");
#endif
