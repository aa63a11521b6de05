/* Enters and leaves a form, with the registers in `state`. */
.intel_syntax noprefix
.section .note.GNU-stack, "", @progbits

/* xax and so on are the registers at the size of a pointer. */
#ifdef __x86_64__
#define WORD 8
#define POINTER .quad
.irp name, ax, bx, sp, si, di; x\name = r\name; .endr
#define GENERAL rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
#define PRESERVED rbx, rbp, r12, r13, r14, r15
#define PRESERVED_BACKWARDS r15, r14, r13, r12, rbp, rbx
#else
#define WORD 4
#define POINTER .long
.irp name, ax, bx, sp, si, di; x\name = e\name; .endr
#define GENERAL eax, ecx, edx, ebx, esp, ebp, esi, edi
#define PRESERVED ebx, ebp, esi, edi
#define PRESERVED_BACKWARDS edi, esi, ebp, ebx
#endif

.set memory, state + 448
.set flags, state + 512

CF = 1; PF = 4; AF = 0x10; ZF = 0x40; SF = 0x80; OF = 0x800

.lcomm saved_stack, WORD
.lcomm target, WORD

.text
.globl enter
enter:
#ifndef __x86_64__
    mov eax, [esp + 4]
    mov [target], eax
#else
    mov [target], rdi
#endif
    .irp register, PRESERVED; push \register; .endr
    mov [saved_stack], xsp
    fxrstor [state]
    push [flags]
    popf
    place = flags
    .irp register, GENERAL; place = place + WORD; mov \register, [place]; .endr
    jmp [target]
back:
    place = flags
    .irp register, GENERAL; place = place + WORD; mov [place], \register; .endr
    mov xsp, [saved_stack]
    pushf
    pop [flags]
    fxsave [state]
    fninit
    cld
    .irp register, PRESERVED_BACKWARDS; pop \register; .endr
    ret

/* Instructions that are run together, and the flags that they leave undefined. */
.macro form instructions, undefined=0
    .pushsection .rodata
8:  .asciz "\instructions"
    .section forms, "a"
    POINTER 8b, 9f, \undefined
    .popsection
9:  \instructions
    jmp back
.endm
