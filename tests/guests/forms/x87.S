/* The x87, less the functions whose results differ between processors. */
#include "x86.inc"

.irp name, add, sub, subr, mul, div, divr
    form "f\name st, st(2)"
    form "f\name st(2), st"
    form "f\name\()p st(1), st"
.endr
.irp name, add, sub, subr, mul, div, divr, com, comp, ld, st, stp
    .irp size, dword, qword; form "f\name \size ptr [memory]"; .endr
    .irp size, word, dword; form "fi\name \size ptr [memory]"; .endr
.endr
.irp size, word, dword, qword; form "fisttp \size ptr [memory + 1]"; .endr
.irp name, fild, fistp; form "\name qword ptr [memory]"; .endr
.irp name, fld, fstp, fbld, fbstp; form "\name tbyte ptr [memory]"; .endr
.irp name, fld, fst, fstp, fxch, fcom, fcomp, fucom, fucomp, ffree, ffreep; form "\name st(2)"; .endr
.irp name, fcomi, fcomip, fucomi, fucomip; form "\name st, st(1)"; .endr
.irp condition, b, e, be, u, nb, ne, nbe, nu
    form "fcmov\condition st, st(1)"
    form "fldz; fld1; cmp eax, ebx; fcmov\condition st, st(1)"
.endr
.irp name, chs, abs, tst, xam, ld1, ldl2t, ldl2e, ldpi, ldlg2, ldln2, ldz, xtract, prem, prem1, sqrt, scale, rndint, \
    decstp, incstp, compp, ucompp, nop, wait, nclex, ninit
    form "f\name"
.endr
form "fnstsw ax"
/* Both units leave the host's registers at a system call, and come back. */
#ifdef __x86_64__
form "fdiv st, st(1); divps xmm1, xmm2; mov eax, 39; syscall; mov eax, 0; fmul st, st(2); mulps xmm1, xmm2"
#else
form "fdiv st, st(1); divps xmm1, xmm2; mov eax, 20; int 0x80; mov eax, 0; fmul st, st(2); mulps xmm1, xmm2"
form "1: fld1; fnstenv [memory]; mov eax, [memory + 12]; movups [memory + 12], xmm0"
#endif
form "fnstsw [memory]; fnstcw [memory + 2]"
form "or byte ptr [memory], 0x3f; fldcw [memory]; fdiv st, st(1)", AF
form "fnstenv [memory]; movups [memory + 12], xmm0"
form "fnstenv [memory]; movups [memory + 12], xmm0; fldenv [memory]; fadd st, st(1)"
form "fnsave [state + 160]; mov eax, [state + 160]; mov ebx, [state + 168]; movups xmm0, [state + 252]"
form "fnsave [state + 160]; fld1; frstor [state + 160]; fmul st, st(1)"
form "xor eax, eax; fcmove st, st(1); fcmovne st, st(2)", AF

/* These come last, since unmasking an exception changes how all that follows is translated. */
form "fldcw [memory]; fnstsw [memory + 2]; fnstcw [memory + 4]"
form "fldenv [memory]; fnstsw ax"
