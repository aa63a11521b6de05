/* A function for each form of an instruction, named after it, to be counted by Callgrind and by pwb.
 *
 * Each is called with its operand at each place in a line of 64 bytes. That line is in the cache and the next is not,
 * so an access of n bytes misses n - 1 times. With ARTEFACTS, the forms are those that Callgrind counts oddly. */
.intel_syntax noprefix

#ifdef __x86_64__
#define POINTER .quad
#define WORD 8
.irp name, ax, bx, cx, dx, sp, bp, si, di; x\name = r\name; .endr
#else
#define POINTER .long
#define WORD 4
.irp name, ax, bx, cx, dx, sp, bp, si, di; x\name = e\name; .endr
#endif

.bss
.balign 4096
other: .skip 64
.skip 448
stack: .skip 512
lines: .skip 16 << 20

.data
entry: POINTER table
line: POINTER lines
place: POINTER 0
table:

.text
.globl _start
.type _start, @function
_start:
1:  mov xsi, [line]
    add xsi, [place]
    mov byte ptr [xsi], 1
    mov edi, offset other
    mov esp, offset stack
    mov ebp, esp
    mov eax, 1
    mov ecx, 1
    mov edx, 0
    fninit
    fld1
    fld1
    pcmpeqb xmm1, xmm1
    mov xbx, [entry]
    call [xbx]
    mov xbx, [entry]
    mov xax, [xbx + WORD]
    imul ecx, eax, 256
    add [line], xcx
    add [place], xax
    and dword ptr [place], 63
    jnz 1b
    add xbx, 2 * WORD
    mov [entry], xbx
    cmp dword ptr [xbx], 0
    jnz 1b
    jmp finish
.size _start, . - _start

.type finish, @function
finish:
#ifdef __x86_64__
    mov edi, 0; mov eax, 60; syscall
#else
    mov ebx, 0; mov eax, 1; int 0x80
#endif
.size finish, . - finish

/* The operand is at xsi, which moves on by `step`. */
.macro form instructions, step=1
    .data
    POINTER 9f, \step
    .text
    .type "\instructions", @function
"\instructions":
9:  \instructions
    mov esp, offset stack - WORD
    ret
    .att_syntax
    .size "\instructions", . - 9b
    .intel_syntax noprefix
.endm

.macro each operands, step, names:vararg
    .irp name, \names; form "\name \operands", \step; .endr
.endm

.macro sized size, register
    each "\register, \size ptr [xsi]", 1, mov, add, adc, cmp
    each "\size ptr [xsi], \register", 1, mov, add, sbb, xor, cmp, test, xadd, cmpxchg, "lock cmpxchg"
    each "\size ptr [xsi]", 1, inc, neg, not, mul, imul, div, idiv
    each "\size ptr [xsi], 3", 1, mov, or, cmp, test, shl, sar, rol, rcl
    each "\size ptr [xsi], cl", 1, shr, ror, rcr
    each "\size ptr [xsi], 0", 1, shl, and
    each "\size ptr [xsi], -1", 1, or
.endm

.macro wider size, register
    sized \size, \register
    each "\register, \size ptr [xsi]", 1, imul, bsf, bsr, lzcnt, tzcnt, cmove, cmovne, movbe
    each "\size ptr [xsi], \register", 1, movbe
    each "\size ptr [xsi], 9", 1, bt, btc
    each "\size ptr [xsi], \register, 3", 1, shld, shrd
    each "\register, 3", 1, bt, bts
.endm

#ifdef ARTEFACTS
each "ecx, ecx", 1, bt, bts
each "[xsi], ecx", 1, bt, xchg, "lock add", "lock xadd"
each "dword ptr [xsi]", 1, "lock neg"
each "xmm1, [xsi]", 1, cvtps2pd
each "mm1, [xsi]", 1, cvtps2pi, cvttps2pi, punpcklbw, punpcklwd, punpckldq
#ifdef __x86_64__
each "xmm1, [xsi], 1", 16, roundps, roundpd
form "rep lodsb"
#else
form "psllw mm1, [xsi]"
form "mov eax, offset 1f; jmp eax; 1:"
form "call 1f; 1: pop eax"
#endif
#else

.irp name, movs, lods, "rep movs", "repe cmps"
    .irp size, b, d; form "\name\size"; .endr
.endr
.irp name, movs, stos, scas, "rep stos", "repe scas", "repne scas"
    .irp size, w, d; form "xchg xsi, xdi; \name\size"; .endr
.endr
form "mov ecx, 5; rep movsb"
form "mov ecx, 0; rep stosb"
form "mov ecx, 5; repe cmpsb"
form "mov ecx, 5; repne scasb"

sized byte, cl
wider word, cx
wider dword, ecx
#ifdef __x86_64__
wider qword, rcx
each "[xsi]", 16, cmpxchg16b, "lock cmpxchg16b", fxsave64
each "rax, dword ptr [xsi]", 1, movsxd
each "[xsi], xmm1, 1", 1, pextrq
each "xmm1, qword ptr [xsi]", 1, cvtsi2sd
form "lea rsp, [rsi + 8]; enter 8, 0"
form "mov eax, offset 1f; jmp rax; 1:"
/* Valgrind has no SSE4 on i386. */
.irp size, word, dword; each "\size ptr [xsi]", 1, "crc32 ecx,"; .endr
each "ecx, [xsi]", 1, popcnt
each "xmm1, [xsi]", 1, pmovsxbw, pmovzxbd, pmovsxbq, pmovzxwd, pmovsxwq, pmovzxdq
each "xmm1, [xsi], 1", 1, pinsrb, pinsrd, insertps
each "xmm1, [xsi], 0x0c", 1, pcmpistri, pcmpestri
each "xmm1, [xsi], 0x40", 1, pcmpistrm
each "[xsi], xmm1, 1", 1, pextrb, pextrw, pextrd, extractps
each "xmm1, [xsi]", 16, movntdqa, pmulld, ptest, pblendvb, aesenc
each "xmm1, [xsi], 1", 16, dpps, blendps, mpsadbw, pclmulqdq
each "mm1, [xsi]", 1, psllw
#else
/* Nor has it these on x86-64. */
.irp name, cmpsb, cmpsd, "repne cmpsb", "rep lodsd", "lea ebx, [esi - 1]; xlatb", "ficomp word ptr [esi]"
    form "\name"
.endr
form "lea esp, [esi + 32]; pushad"
form "mov esp, esi; popad"
#endif
each "ecx, byte ptr [xsi]", 1, movzx, movsx
each "ecx, word ptr [xsi]", 1, movzx, movsx
each "[xsi]", 1, sete, setp, push, cmpxchg8b, "lock cmpxchg8b", prefetcht0, prefetchnta, prefetchw, clflush
each "[xsi], ecx", 1, movnti
each "ecx, [xsi]", 1, lea
form "nop dword ptr [xsi]"
form "push xax; pop [xsi]"
form "push xax; push xax; pop [xsp]"
form "push [xsp]"
form "lea xsp, [xsi + WORD]; push xax"
form "lea xsp, [xsi + WORD]; pushf"
form "mov xsp, xsi; pop xax"
form "pushf; popf"
form "mov xbp, xsi; leave"
form "mov dword ptr [xsi], offset 1f; jmp [xsi]; 1:"
.irp name, loop, loope, loopne, jecxz, jp; form "mov ecx, esi; and ecx, 3; \name 1f; nop; 1:"; .endr
.irp name, mfence, lfence, pause, cpuid, rdtsc, lahf, emms, fwait; form "\name"; .endr

.irp size, dword, qword; each "\size ptr [xsi]", 1, fld, fst, fstp, fadd, fdivr, fcom, fild, fistp, fisttp; .endr
each "word ptr [xsi]", 1, fild, fist, fisttp, fiadd
each "tbyte ptr [xsi]", 1, fld, fstp
each "[xsi]", 1, fnstcw, fnstsw, fnstenv, fnsave, stmxcsr
form "mov word ptr [xsi], 0x37f; fldcw [xsi]"
form "mov word ptr [xsi], 0x1f80; ldmxcsr [xsi]"
form "mov word ptr [xsi], 0x37f; fldenv [xsi]"
form "mov word ptr [xsi], 0x37f; frstor [xsi]"
each "[xsi]", 16, fxsave
form "mov word ptr [xsi], 0x37f; mov word ptr [xsi + 24], 0x1f80; fxrstor [xsi]", 16
.irp name, fsin, fcos, fptan, fprem, fxam; form "\name"; .endr
form "fcmove st, st(1)"

each "mm1, [xsi]", 1, movd, movq, paddb, punpckhbw, pshufb, pavgb
each "[xsi], mm1", 1, movd, movq, movntq
each "xmm1, [xsi]", 1, movss, movsd, movd, movq, movups, movupd, movdqu, lddqu, movlps, movhpd, movddup, addss, \
    divsd, sqrtss, rcpss, minsd, cmpltss, cmpeqsd, comiss, ucomisd, cvtss2sd, cvtsd2ss, cvtdq2pd, cvtpi2ps, cvtpi2pd
each "[xsi], xmm1", 1, movss, movsd, movd, movq, movups, movupd, movdqu, movlpd, movhps
each "ecx, [xsi]", 1, cvtss2si, cvttsd2si
each "xmm1, dword ptr [xsi]", 1, cvtsi2ss
each "xmm1, [xsi], 1", 1, roundss, roundsd, pinsrw
each "xmm1, [xsi]", 16, movaps, movdqa, movsldup, movshdup, addps, mulpd, sqrtpd, andps, unpcklps, unpckhpd, haddps, \
    addsubpd, cvtpd2ps, cvtdq2ps, cvttpd2dq, cvtps2dq, paddb, pmuludq, punpcklbw, psllw, psrad, pcmpeqb, pshufb, \
    pabsw, phaddw
each "xmm1, [xsi], 1", 16, pshufd, pshufhw, shufps, palignr
each "[xsi], xmm1", 16, movaps, movdqa, movntps, movntdq
form "mov xdi, xsi; maskmovdqu xmm2, xmm1"
form "mov xdi, xsi; pcmpeqb mm1, mm1; maskmovq mm2, mm1"
#endif

.data
POINTER 0
