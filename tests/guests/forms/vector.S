/* MMX and SSE. */
#include "x86.inc"

/* With another register, the same one, and memory. */
.macro sse name, last
    form "\name xmm3, xmm6\last"
    form "\name xmm4, xmm4\last"
    form "\name xmm7, [memory]\last"
.endm

.macro mmx name, last
    form "\name mm1, mm2\last"
    form "\name mm0, [memory]\last"
.endm

.irp name, add, sub, mul, div, sqrt, min, max, cmpeq, cmplt, cmple, cmpunord, cmpneq, cmpnlt, cmpnle, cmpord
    .irp type, ps, pd, ss, sd; sse \name\type; .endr
.endr
.irp name, roundps, roundpd, roundss, roundsd
    .irp mode, 0, 9, 2, 11, 4; sse \name, ", \mode"; .endr
.endr
.irp name, and, andn, or, xor, unpckl, unpckh, hadd, hsub, addsub, blendv, mova, movu
    sse \name\()ps; sse \name\()pd
.endr
.irp name, shufps, shufpd, blendps, blendpd, dpps, dppd; sse \name, ", 0x1b"; sse \name, ", 0xf6"; .endr
.irp name, mova, movu, movl, movh, movnt; form "\name\()ps [memory], xmm2"; form "\name\()pd [memory], xmm2"; .endr
.irp type, ps, pd
    form "movl\type xmm1, [memory + 1]"
    form "movh\type xmm1, [memory + 1]"
    form "movmsk\type edx, xmm1"
.endr
.irp name, comiss, comisd, ucomiss, ucomisd, ptest, movss, movsd, movq, movdqa, movdqu, movddup, movsldup, movshdup
    sse \name
.endr
.irp name, ps2pd, pd2ps, ss2sd, sd2ss, dq2ps, ps2dq, tps2dq, dq2pd, pd2dq, tpd2dq; sse cvt\name; .endr
.irp name, ss2si, sd2si, tss2si, tsd2si
    form "cvt\name ebx, xmm1"
    form "cvt\name eax, [memory]"
.endr
.irp name, ps2pi, pd2pi, tps2pi, tpd2pi; form "cvt\name mm3, xmm1"; form "cvt\name mm3, [memory]"; .endr
.irp name, pi2ps, pi2pd; form "cvt\name xmm3, mm1"; form "cvt\name xmm3, [memory]"; .endr
.irp name, si2ss, si2sd; form "cvt\name xmm3, esi"; form "cvt\name xmm3, dword ptr [memory]"; .endr

.irp name, addb, addw, addd, addq, addsb, addsw, addusb, addusw, subb, subw, subd, subq, subsb, subsw, subusb, \
    subusw, mullw, mulhw, mulhuw, muludq, maddwd, sadbw, avgb, avgw, minub, maxub, minsw, maxsw, and, andn, or, xor, \
    cmpeqb, cmpeqw, cmpeqd, cmpgtb, cmpgtw, cmpgtd, acksswb, ackuswb, ackssdw, unpcklbw, unpcklwd, unpckldq, \
    unpckhbw, unpckhwd, unpckhdq, shufb, haddw, haddd, haddsw, hsubw, hsubd, hsubsw, maddubsw, signb, signw, signd, \
    mulhrsw, absb, absw, absd
    sse p\name
    mmx p\name
.endr
.irp name, sllw, slld, sllq, srlw, srld, srlq, sraw, srad
    sse p\name
    mmx p\name
    form "p\name xmm5, 7"
    form "p\name mm5, 17"
.endr
.irp name, unpcklqdq, unpckhqdq, blendvb, muldq, mulld, cmpeqq, cmpgtq, ackusdw, hminposuw, minsb, minsd, minuw, \
    minud, maxsb, maxsd, maxuw, maxud
    sse p\name
.endr
.irp sizes, bw, bd, bq, wd, wq, dq; sse pmovsx\sizes; sse pmovzx\sizes; .endr
.irp name, pshufd, pshuflw, pshufhw, pblendw, mpsadbw, insertps, pclmulqdq, aeskeygenassist; sse \name, ", 0x95"; .endr
.irp name, aesenc, aesenclast, aesdec, aesdeclast, aesimc; sse \name; .endr
.irp count, 0, 5, 16, 21, 40
    sse palignr, ", \count"
    mmx palignr, ", \count"
    form "pslldq xmm1, \count; psrldq xmm2, \count"
.endr
mmx pshufw, ", 0x72"
mmx movq

.irp control, 0x00, 0x45, 0x1a, 0x0c, 0x4c, 0x3d, 0x76, 0x63
    .irp name, estri, estrm, istri, istrm
        form "pcmp\name xmm1, xmm2, \control"
        form "pcmp\name xmm0, [memory + 1], \control"
    .endr
.endr

.irp name, pextrb, pextrw, pextrd, extractps; form "\name edi, xmm2, 3"; form "\name [memory + 1], xmm2, 2"; .endr
.irp name, pinsrb, pinsrw, pinsrd; form "\name xmm2, edi, 3"; form "\name xmm2, [memory + 1], 2"; .endr
.irp register, mm6, xmm6
    form "movd \register, ecx"
    form "movd ecx, \register"
    form "movd \register, [memory + 1]"
    form "movd [memory + 1], \register"
    form "movq [memory + 1], \register"
    form "pmovmskb ebp, \register"
.endr
.irp name, movss, movsd, movups, movdqu; form "\name [memory + 1], xmm5"; form "{store} \name xmm1, xmm5"; .endr
.irp name, movdqa, movntdq; form "\name [memory], xmm5"; .endr
form "{store} movq xmm1, xmm5; {store} movq mm1, mm5"
form "lddqu xmm1, [memory + 1]; movntdqa xmm2, [memory]"
form "movhlps xmm1, xmm2; movlhps xmm3, xmm4"
form "movq2dq xmm1, mm2"
form "movdq2q mm1, xmm2"
form "movntq [memory], mm2"
form "pextrw eax, mm1, 2; pinsrw mm2, ebx, 1; pinsrw mm3, [memory], 3"
form "mov edi, offset memory + 1; maskmovq mm1, mm2"
form "mov edi, offset memory + 1; maskmovdqu xmm1, xmm2"
form "emms"
form "stmxcsr [memory]"
form "and dword ptr [memory], 0xffff; or dword ptr [memory], 0x1f80; ldmxcsr [memory]; divps xmm1, xmm2", AF
/* The lazy flags of integer instructions on either side. */
form "cmp eax, ebx; addsd xmm1, xmm2; adc ecx, edx; comisd xmm1, [memory]; sbb esi, edi"

#ifdef __x86_64__
form "addps xmm9, xmm15; movaps xmm8, [memory]; movups [memory + 1], xmm12; psllw xmm13, 3; blendvps xmm8, xmm10"
form "cvtsi2sd xmm9, r10; cvtsi2ss xmm1, qword ptr [memory]; cvttsd2si r11, xmm12; cvtss2si r12d, xmm8"
form "movq xmm9, r10; movq r11, xmm12; movq mm1, r13; movq r14, mm2; pmovmskb r15, xmm10"
form "pextrq r9, xmm10, 1; pinsrq xmm11, r12, 1; pinsrq xmm1, [memory], 0; pextrq [memory + 9], xmm2, 1"
form "pextrb r9, xmm10, 1; extractps r10, xmm3, 2; pextrw r11, xmm9, 5"
form "pshufd xmm1, [rip + memory], 0x1b; roundsd xmm2, [rip + memory], 1; cmpltps xmm3, [rip + memory]"
form "pcmpestriq xmm9, xmm10, 0x0c"
form "rex.RB paddb mm1, mm2; rex.R pshufb mm3, mm4"
#endif

/* This comes last, since unmasking an exception changes how all that follows is translated. */
form "and dword ptr [memory], 0xffff; ldmxcsr [memory]; stmxcsr [memory + 4]; mov word ptr [memory], 0x1f80; \
    ldmxcsr [memory]", AF
