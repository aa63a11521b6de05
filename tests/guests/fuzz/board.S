/* Runs the bytes of the file `code` with no operating system. Each exception starts somewhere else among them, with
 * registers from the file `values`. The vectors are copied to those that apply after a reset. */
.set noreorder
.set noat

.section .vectors, "ax"
.rept 32
    la $26, again; jr $26; nop
    .balign 128
.endr

.text
.globl _start
_start:
    lui $8, 0x8000; lui $9, 0xbfc0; addiu $10, $8, 4096
1:  lw $11, ($8); addiu $8, 4; sw $11, ($9); bne $8, $10, 1b; addiu $9, 4
again:
    lui $26, %hi(turn)
    lw $27, %lo(turn)($26)
    addiu $27, 124
    andi $27, 0x3ffc
    sw $27, %lo(turn)($26)
    la $26, values
    addu $26, $27
    .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 28, 29, 30, 31
    lw $\n, 4 * \n($26)
    .endr
    la $26, code
    addu $26, $27
    mtc0 $26, $14
    mtc0 $26, $30
    eret

.balign 4096
code: .incbin "code"

.data
turn: .word 0
values: .incbin "values"
