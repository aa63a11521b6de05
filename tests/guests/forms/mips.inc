/* Enters and leaves a form, with the registers in `state`. */
.set noreorder
.set dspr2
.section .note.GNU-stack, "", @progbits

.macro registers word, double
    .irp n, 0, 1, 2, 3; \word $t\n, 32 + 4 * \n($a1); .endr
    .irp n, 0, 2, 4, 6; \double $f\n, 4 * \n($a1); .endr
.endm

.text
.globl enter
enter:
    move $v1, $a0
    move $a3, $ra
    la $a1, state
    addiu $a0, $a1, 88
    .irp n, 0, 1, 2, 3
        lw $t0, 48 + 8 * \n($a1); mthi $t0, $ac\n
        lw $t0, 52 + 8 * \n($a1); mtlo $t0, $ac\n
    .endr
    lw $t0, 80($a1); ctc1 $t0, $31
    lw $t0, 84($a1); wrdsp $t0
    registers lw, ldc1
    jr $v1; nop
back:
    registers sw, sdc1
    .irp n, 0, 1, 2, 3
        mfhi $t0, $ac\n; sw $t0, 48 + 8 * \n($a1)
        mflo $t0, $ac\n; sw $t0, 52 + 8 * \n($a1)
    .endr
    cfc1 $t0, $31; sw $t0, 80($a1)
    rddsp $t0; sw $t0, 84($a1)
    jr $a3; ctc1 $0, $31

/* Instructions that are run together. */
.macro form instructions
    .pushsection .rodata
8:  .asciz "\instructions"
    .section forms, "a"
    .word 8b, 9f, 0
    .popsection
9:  \instructions
    j back; nop
.endm
