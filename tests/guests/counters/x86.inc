// Regions for the counter tests, for both i386 and x86-64. mips.inc describes them.

.macro function name
    .type \name, @function
\name:
.endm

// The arguments are in EBX, ECX, EDX, ESI and EDI, as on i386. It is 2 instructions there, and 6 on x86-64.
.macro system on_i386, on_x86_64
#ifdef __i386__
    mov eax, \on_i386; int 0x80
#else
    mov r8d, edi; mov r10d, esi; mov edi, ebx; mov esi, ecx; mov eax, \on_x86_64; syscall
#endif
.endm

// Makes every modelled event happen. The comments count instructions.
.macro work
    mov eax, offset data; mov ecx, 4096                 // 2
2:  mov [eax], ecx; add eax, 64; dec ecx; jnz 2b        // 4 * 4096
    mov eax, offset data; mov ecx, [eax]                // 2
    mov eax, offset 3f                                  // 1
#ifdef __i386__
    call eax                                            // 1, and 1 in the callee
#else
    call rax
#endif
    call 3f                                             // 1, and 1 in the callee
    jmp 4f                                              // 1
3:  ret
    .balign 128
4:
.endm

.macro end_region name
    .size \name, . - \name
    function after_\name
.endm

.macro begin
    .lcomm data, 1 << 18
    .lcomm result, 8
    mov ecx, 0x38f; mov eax, 15; mov edx, 7; wrmsr
    mov ecx, 0x38d; mov eax, 0x222; mov edx, 0; wrmsr
.endm

.macro print
    mov ebx, 1; mov ecx, offset result; mov edx, 8; system 4, 1
.endm

.macro by_registers name, counter, code
    .if \counter < 4
    mov ecx, 0x186 + \counter; mov eax, \code | 0x410000; mov edx, 0; wrmsr
    .endif
    mov ecx, \counter
    function \name
    rdpmc; mov ebp, eax                                 // 2
    work
    mov ecx, \counter                                   // 1
    end_region \name
    rdpmc; sub eax, ebp; mov [result], eax
    print
.endm

.macro by_perf name, type, config
    .data
9:  .long \type, 64; .quad \config, 0, 0, 0, 1, 0, 0
    .text
    mov ebx, offset 9b; mov ecx, 0; mov edx, -1; mov esi, -1; mov edi, 0; system 336, 298
    test eax, eax; jns 8f; ud2
8:  mov ebx, eax; mov ecx, 0x2400; mov edx, 0; system 54, 16
    function \name
    work
    mov ecx, 0x2401; system 54, 16                      // 1, and the system call
    end_region \name
    mov ecx, offset result; mov edx, 8; system 3, 0
    system 6, 3
    print
.endm
