// An x86-64 program with no C library, which calls each of COUNT functions once. They are f0, f1 and so on.

    .macro call_another
    call f\@
    .subsection 1
    .type f\@, @function
f\@:
    lea 1(%rbx), %rbx
    ret
    .size f\@, . - f\@
    .subsection 0
    .endm

    .text
    .globl _start
    .type _start, @function
_start:
    .rept COUNT
    call_another
    .endr
    xor %edi, %edi
    mov $60, %eax
    syscall
    .size _start, . - _start
