/* The integer instructions. */
#include "x86.inc"

ALL = CF | PF | AF | ZF | SF | OF

/* Everything that comes in each size: `a`, `c` and `d` are those registers, and `m` is memory. */
.macro sized bits, a, b, c, d, m
    .irp name, add, adc, sub, sbb, cmp, and, or, xor, test, mov, xchg, xadd, cmpxchg
        undefined = 0
        .irp logic, and, or, xor, test; .ifc \name, \logic; undefined = AF; .endif; .endr
        form "\name \b, \d", undefined
        form "\name \a, \d", undefined
        form "\name \d, \d", undefined
        form "\name \m, \d", undefined
    .endr
    .irp name, add, adc, sub, sbb, cmp; form "\name \d, \m"; form "\name \m, -3"; form "\name \a, 0x7f"; .endr
    .irp name, add, adc, sub, sbb, xadd, cmpxchg; form "lock \name \m, \d"; .endr
    .irp name, and, or, xor; form "lock \name \m, \d", AF; .endr
    .irp name, inc, dec, neg, not; form "\name \d"; form "\name \m"; form "lock \name \m"; .endr
    .irp to, "\d", "\m"
        .irp name, rol, ror, rcl, rcr
            form "\name \to, 1"
            .irp count, cl, 0, 8, 17; form "\name \to, \count", OF; .endr
        .endr
        .irp name, shl, shr, sar
            form "\name \to, 1", AF
            form "\name \to, 7", AF | OF
            form "\name \to, 0"
            form "\name \to, cl", AF | OF | (CF & (\bits < 32))
        .endr
    .endr
    .irp from, "\b", "\m"
        .irp name, mul, imul; form "\name \from", ALL & ~(CF | OF); .endr
        /* The dividend is made small enough. */
        form "or \from, 0x40; and edx, 0x3f; and ah, 0x3f; div \from", ALL
        form "or \from, 0x40; sar \a, 1; .if \bits == 8; cbw; .else; mov \d, \a; sar \d, \bits - 1; .endif; \
            idiv \from", ALL
    .endr
    /* Each way of testing lazy flags. */
    .irp first, "cmp \b, \d", "add \b, \d", "sbb \b, \d", "adc \b, \d", "test \b, \d", "inc \b", "dec \b", "neg \b", \
        "shl \b, 1", "sar \b, 1", "rol \b, 1"
        form "\first; seto [memory]; setb [memory + 1]; sete [memory + 2]; setbe [memory + 3]; sets [memory + 4]; \
            setnp [memory + 5]; setl [memory + 6]; setg [memory + 7]", AF
    .endr
    .if \bits > 8
        .irp from, "\b", "\m"
            form "imul \d, \from", ALL & ~(CF | OF)
            form "imul \d, \from, -1000", ALL & ~(CF | OF)
            .irp name, bsf, bsr
                form "or \from, 0x100; \name \d, \from", ALL & ~ZF; form "\name \d, \from; mov edx, 0", ALL & ~ZF
            .endr
            .irp name, lzcnt, tzcnt; form "\name \d, \from", ALL & ~(ZF | CF); .endr
            form "popcnt \d, \from"
            .irp condition, o, ae, e, a, s, p, ge, le; form "cmov\condition \d, \from"; .endr
            .irp name, shld, shrd
                form "\name \from, \d, 1", AF
                form "\name \from, \d, 13", AF | OF
                form ".if \bits == 16; and cl, 15; .endif; \name \from, \d, cl", AF | OF
            .endr
        .endr
        .irp name, bt, bts, btr, btc
            form "\name \b, \d", ALL & ~(CF | ZF)
            form "\name \b, 77", ALL & ~(CF | ZF)
            form "\name \m, 77", ALL & ~(CF | ZF)
            form "movsx \d, dl; \name \m, \d", ALL & ~(CF | ZF)
            form "cmp \a, \c; \name \b, \d", ALL & ~(CF | ZF)
        .endr
        .irp name, bts, btr, btc; form "movsx \d, dl; lock \name \m, \d", ALL & ~(CF | ZF); .endr
        .irp name, movsx, movzx; form "\name \d, bl"; form "\name \d, byte ptr [memory]"; .endr
        form "movbe \d, \m; movbe \m, \b"
        form "lea \d, [ebx + 4 * ecx - 5]; lea \a, [xsi + 8 * xdi + 0x7fffffff]"
        form "xchg \a, \a"
    .endif
.endm

sized 8, al, bl, cl, dl, "byte ptr [memory]"
sized 16, ax, bx, cx, dx, "word ptr [memory]"
sized 32, eax, ebx, ecx, edx, "dword ptr [memory]"

.macro string name, size
    .irp direction, cld, std
        form "mov esi, offset memory; mov edi, offset memory + 8; and ecx, 3; \direction; \name\size", AF
    .endr
.endm
.macro strings size
    .irp name, movs, stos, lods, cmps, scas, "rep movs", "rep stos", "rep lods", "repe cmps", "repne cmps", \
        "repe scas", "repne scas"
        string "\name", \size
    .endr
.endm
.irp size, b, w, d; strings \size; .endr

.irp name, cbw, cwde, cwd, cdq, clc, stc, cmc, lahf, sahf, nop, pause, lfence, sfence, mfence, endbr32, endbr64
    form "\name"
.endr
.irp name, prefetchnta, prefetcht0, prefetcht1, prefetcht2, prefetchw, clflush; form "\name [memory]"; .endr
.irp from, bl, bh, bx, ebx, "byte ptr [memory]", "word ptr [memory]", "dword ptr [memory]"
    form "crc32 edx, \from"
.endr
.irp name, loop, loope, loopne, jecxz; form "cmp esi, edi; \name 1f; not eax; 1:"; .endr
.irp prefix, , lock
    form "\prefix cmpxchg8b [memory]"
    form "sub ebx, ecx; \prefix cmpxchg8b [memory]"
    form "mov eax, [memory]; mov edx, [memory + 4]; \prefix cmpxchg8b [memory]"
.endr
form "add ah, bh; xchg ch, dl; movzx esi, dh; movsx edi, ah; cmpxchg bh, ch; xadd dh, dl"
form "movsx eax, bx; movzx ecx, word ptr [memory]; bswap edx; movnti [memory], esi"
form "mov ebx, offset memory - 128; and al, 31; or al, 128; xlatb", AF
form "push xax; push xsp; push -2; push [memory]; pop xbx; pop [memory]; pop [xsp]; push cx; pushw 5; pop dx"
form "push xax; pop xsp"
form "pushf; pushfw; and eax, 0x200cd5; push xax; popf; pushf; and dword ptr [xsp], 0x200cd5; push 0; popf"
form "mov ebp, offset memory; enter 8, 0; enter 0, 1"
form "mov ebp, offset memory; enter 4, 3; leave"
form "call 1f; jmp 2f; 1: ret 8; 2:"
form "mov ax, ss; mov bx, cs; mov ecx, ds; mov [memory], es; mov edx, fs"
form "nop dword ptr [eax]; rdsspd ebx; bnd jmp 1f; 1:"

#ifdef __x86_64__
sized 64, rax, rbx, rcx, rdx, "qword ptr [memory]"
strings q
form "cdqe; cqo; movsxd r8, r9d; movsxd r10, dword ptr [memory]; bswap r11; xchg rax, r8; xchg eax, r12d"
form "add sil, r9b; xchg dil, r10b; sete bpl; movzx r11, sil"
form "crc32 r8, r9; crc32 r10, qword ptr [memory]; crc32 r11, sil"
form "movabs rax, [memory]; movabs [memory + 8], eax; movabs rbx, 0x123456789abcdef0"
form "jrcxz 1f; not eax; 1: addr32 loop 2f; not ebx; 2:"
.irp prefix, , lock
    form "\prefix cmpxchg16b [memory]"
    form "sub ebx, ecx; \prefix cmpxchg16b [memory]"
    form "mov rax, [memory]; mov rdx, [memory + 8]; \prefix cmpxchg16b [memory]"
.endr
#else
.irp name, daa, das; form "\name", OF; .endr
.irp name, aaa, aas; form "\name", ALL & ~(AF | CF); .endr
.irp name, aam, aad, "aam 7", "aad 7"; form "\name", AF | CF | OF; .endr
form "pushad; add eax, ebx; pop ecx; push edx; popad; pushaw; popaw"
form "lea eax, [bx + si + 5]; jcxz 1f; not eax; 1:"
form ".byte 0xd6"
form "arpl ax, bx; arpl [memory], cx"
#endif
