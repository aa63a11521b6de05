/* MIPS32r2 with its FPU and DSP. $a0 points to memory. */
#include "mips.inc"

/* Each of the names, with the same operands. */
.macro each operands, names:vararg
    .irp name, \names; form "\name \operands"; .endr
.endm

.macro branches operands, names:vararg
    .irp name, \names; form "\name \operands 1f; addiu $t2, 1; addiu $t3, 1; 1:"; .endr
.endm

each "$t0, $t1, $t2", addu, subu, and, or, xor, nor, slt, sltu, sllv, srlv, srav, rotrv, movn, movz, mul
each "$t0, $t1, 0x7ff3", addiu, slti, sltiu, andi, ori, xori
each "$t0, $t1, -2", addiu, slti, sltiu
each "$t0, $t1, 13", sll, srl, sra, rotr
each "$t0, $t1", clz, clo, seb, seh, wsbh, mult, multu, madd, maddu, msub, msubu
.irp field, "0, 32", "5, 9", "31, 1"; each "$t0, $t1, \field", ext, ins; .endr
.irp name, div, divu; form "ori $t1, 0x10; ori $t0, 1; \name $0, $t0, $t1"; .endr
form "sra $t1, 1; sra $t2, 1; add $t0, $t1, $t2; sub $t3, $t1, $t2; addi $t1, -5"
each "$t0, 4($a0)", lb, lbu, lh, lhu, lw, sb, sh, sw, ll
.irp offset, 4, 5, 6, 7; each "$t0, \offset($a0)", lwl, lwr, swl, swr; .endr
form "ll $t0, ($a0); sc $t1, ($a0); sync; pref 0, ($a0); synci ($a0); ehb; ssnop"
branches "$t0, $t1,", beq, bne, beql, bnel
branches "$t0,", bgez, bgtz, blez, bltz, bgezl, bgtzl, blezl, bltzl, bgezal, bltzal, bgezall, bltzall
branches "$fcc3,", bc1t, bc1f, bc1tl, bc1fl
branches "", bposge32

.irp type, s, d
    each "$f0, $f2, $f4", add.\type, sub.\type, mul.\type, div.\type
    each "$f0, $f2, $f4, $f6", madd.\type, msub.\type, nmadd.\type, nmsub.\type
    each "$f0, $f2", sqrt.\type, abs.\type, neg.\type, mov.\type, recip.\type, rsqrt.\type, cvt.\type\().w
    each "$f0, $f2", cvt.w.\type, round.w.\type, trunc.w.\type, ceil.w.\type, floor.w.\type
#if __mips_fpr == 64
    each "$f0, $f2", cvt.l.\type, round.l.\type, trunc.l.\type, ceil.l.\type, floor.l.\type, cvt.\type\().l
#endif
    each "$f0, $f2, $fcc1", movt.\type, movf.\type
    each "$f0, $f2, $t0", movn.\type, movz.\type
    /* Flags gather, and the causes are those of the last operation alone. */
    form "div.\type $f0, $f2, $f4; add.\type $f6, $f6, $f6"
    form "mul.\type $f0, $f2, $f4; floor.w.\type $f6, $f6"
    form "sqrt.\type $f0, $f2; cfc1 $t0, $26; sub.\type $f6, $f4, $f2; neg.\type $f6, $f6; cfc1 $t1, $31"
    form "div.\type $f0, $f2, $f4; andi $t0, 3; ctc1 $t0, $28; add.\type $f6, $f2, $f4"
    form "div.\type $f0, $f2, $f4; b 1f; ctc1 $0, $26; 1: add.\type $f6, $f6, $f6"
    form "mul.\type $f0, $f2, $f4; li $v0, 4020; move $t9, $a3; syscall; move $a3, $t9"
    /* The rounding mode at a stop does not outlast the next change. */
    form "li $v0, 4020; move $t9, $a3; syscall; move $a3, $t9; ctc1 $0, $31; nmadd.\type $f0, $f2, $f4, $f6"
.endr
.irp test, f, un, eq, ueq, olt, ult, ole, ule, sf, ngle, seq, ngl, lt, nge, le, ngt
    .irp type, s, d
        form "c.\test\().\type $f2, $f4"
        form "mul.\type $f0, $f2, $f4; c.\test\().\type $fcc5, $f4, $f6; movt $t0, $t1, $fcc5"
    .endr
.endr
#if __mips_fpr == 64
form "li $t0, 13; luxc1 $f0, $t0($a0); suxc1 $f2, $t0($a0)"
#endif
form "cvt.s.d $f0, $f2"
form "cvt.d.s $f0, $f2"
form "mtc1 $t0, $f0; mthc1 $t1, $f0; mfc1 $t2, $f2; mfhc1 $t3, $f2"
form "andi $t0, 0xff; ctc1 $t0, $25; cfc1 $t1, $25; cfc1 $t2, $28; movf $t3, $t0, $fcc2"
form "lwc1 $f0, 4($a0); ldc1 $f2, 8($a0); swc1 $f4, 16($a0); sdc1 $f6, 24($a0)"
form "li $t0, 8; lwxc1 $f0, $t0($a0); ldxc1 $f2, $t0($a0); swxc1 $f4, $0($a0); sdxc1 $f6, $t0($a0)"

each "$t0, $t1, $t2", addq.ph, addq_s.ph, addq_s.w, addu.qb, addu_s.qb, subq.ph, subq_s.ph, subq_s.w, subu.qb, \
    subu_s.qb, addsc, addwc, modsub, precrq.qb.ph, precrq.ph.w, precrq_rs.ph.w, precrqu_s.qb.ph, precr.qb.ph, \
    shllv.qb, shllv.ph, shllv_s.ph, shllv_s.w, shrlv.qb, shrlv.ph, shrav.ph, shrav_r.ph, shrav_r.w, shrav.qb, \
    shrav_r.qb, muleu_s.ph.qbl, muleu_s.ph.qbr, mulq_rs.ph, muleq_s.w.phl, muleq_s.w.phr, mul.ph, mul_s.ph, \
    mulq_s.ph, mulq_s.w, mulq_rs.w, cmpgu.eq.qb, cmpgu.lt.qb, cmpgu.le.qb, cmpgdu.eq.qb, cmpgdu.lt.qb, cmpgdu.le.qb, \
    pick.qb, pick.ph, packrl.ph, addu.ph, addu_s.ph, adduh.qb, adduh_r.qb, subu.ph, subu_s.ph, subuh.qb, subuh_r.qb, \
    addqh.ph, addqh_r.ph, addqh.w, addqh_r.w, subqh.ph, subqh_r.ph, subqh.w, subqh_r.w
each "$t0, $t1", raddu.w.qb, absq_s.ph, absq_s.w, absq_s.qb, preceq.w.phl, preceq.w.phr, bitrev, insv, replv.qb, \
    replv.ph, precequ.ph.qbl, precequ.ph.qbr, precequ.ph.qbla, precequ.ph.qbra, preceu.ph.qbl, preceu.ph.qbr, \
    preceu.ph.qbla, preceu.ph.qbra, cmpu.eq.qb, cmpu.lt.qb, cmpu.le.qb, cmp.eq.ph, cmp.lt.ph, cmp.le.ph
.irp count, 0, 3
    each "$t0, $t1, \count", shll.qb, shll.ph, shll_s.ph, shll_s.w, shrl.qb, shrl.ph, shra.ph, shra_r.ph, shra_r.w, \
        shra.qb, shra_r.qb, precr_sra.ph.w, precr_sra_r.ph.w, append, prepend, balign
.endr
each "$ac2, $t1, $t2", mult, multu, madd, maddu, msub, msubu, dpau.h.qbl, dpau.h.qbr, dpsu.h.qbl, dpsu.h.qbr, \
    dpaq_s.w.ph, dpsq_s.w.ph, dpaq_sa.l.w, dpsq_sa.l.w, mulsaq_s.w.ph, maq_s.w.phl, maq_s.w.phr, maq_sa.w.phl, \
    maq_sa.w.phr, dpa.w.ph, dps.w.ph, dpax.w.ph, dpsx.w.ph, dpaqx_s.w.ph, dpaqx_sa.w.ph, dpsqx_s.w.ph, dpsqx_sa.w.ph, \
    mulsa.w.ph
.irp count, 0, 17; each "$t0, $ac1, \count", extr.w, extr_r.w, extr_rs.w, extr_s.h, extp, extpdp; .endr
each "$t0, $ac1, $t1", extrv.w, extrv_r.w, extrv_rs.w, extrv_s.h, extpv, extpdpv
form "shilo $ac1, -7; shilo $ac2, 9; shilov $ac3, $t0; mthlip $t1, $ac0"
form "repl.qb $t0, 0x93; repl.ph $t1, -300; wrdsp $t2, 0x15; rddsp $t3, 0x2b"
form "li $t0, 4; lbux $t1, $t0($a0); lhx $t2, $t0($a0); lwx $t3, $t0($a0)"

/* This comes last, since it changes how all that follows is translated. The first trap is enabled in a delay slot,
 * after a division whose flags are still to be gathered. */
form "div.d $f0, $f2, $f4; cfc1 $t0, $31; li $t1, 0x80; beq $t2, $t3, 1f; ctc1 $t1, $31; addiu $t2, 1; 1: ctc1 $t0, $31"
