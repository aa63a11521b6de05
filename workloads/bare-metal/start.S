// Where a program, its exceptions and its threads start on pwb's board. SPDX-License-Identifier: MIT

#define STATUS $12
#define CAUSE $13
#define EPC $14
#define STATUS_EXL 0x02
#define STATUS_USER 0x10
// The FPU and the DSP extension.
#define STATUS_UNITS 0x21000000
#define STATUS_FR 0x04000000

// struct board_frame, above the four words that a callee may use.
#define REGISTER(n) (16 + 4 * (n))($sp)
#define FRAME_SIZE 168

        .set    nomips16
        .set    mips32r2
        .set    mt
        .set    noreorder

        .macro  function name
        .globl  \name
        .type   \name, @function
\name:
        .endm

        .macro  end name
        .size   \name, . - \name
        .endm

        .macro  address register, symbol
        lui     \register, %hi(\symbol)
        addiu   \register, %lo(\symbol)
        .endm

// Takes the stack for the TC whose number is in a register. Each starts a little lower within its megabyte, so that
// the stacks do not compete for the same cache sets.
        .macro  take_stack tc
        address $gp, _gp
        address $sp, board_stacks - 16
        sll     $t1, \tc, 20
        subu    $sp, $t1
        sll     $t1, \tc, 9
        subu    $sp, $t1
        .endm

        .macro  take_own_stack
        mfc0    $t0, $2, 2
        ext     $t0, $t0, 21, 8
        take_stack $t0
        .endm

        .macro  each_register instruction
        .irp    n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,28,30,31
        \instruction $\n, REGISTER(\n)
        .endr
        .endm

        .section .vectors, "ax"
function board_refill_vector
        b       board_exception
        nop
end board_refill_vector

        .org    0x180
function board_exception
        b       1f
        addiu   $sp, -FRAME_SIZE
        // With Cause.IV, interrupts come in at 0x200 and above: eight lines, from 32 to 512 bytes apart.
        .org    0x200
        .rept   7 * 512 / 32 + 1
        .balign 32
        b       1f
        addiu   $sp, -FRAME_SIZE
        .endr
        .set    noat
1:      each_register sw
        .set    at
        addiu   $t0, $sp, FRAME_SIZE
        sw      $t0, REGISTER(29)
        sw      $zero, REGISTER(0)
        mfhi    $t0
        mflo    $t1
        mfc0    $t2, EPC
        mfc0    $t3, CAUSE
        mfc0    $t4, $8
        sw      $t0, REGISTER(32)
        sw      $t1, REGISTER(33)
        sw      $t2, REGISTER(34)
        sw      $t3, REGISTER(35)
        sw      $t4, REGISTER(36)
        jal     board_dispatch
        addiu   $a0, $sp, 16
        lw      $t0, REGISTER(32)
        lw      $t1, REGISTER(33)
        lw      $t2, REGISTER(34)
        mthi    $t0
        mtlo    $t1
        mtc0    $t2, EPC
        .set    noat
        each_register lw
        lw      $sp, REGISTER(29)
        eret
        .set    at
end board_exception

        .text
function _start
        mfc0    $t0, STATUS
        lui     $t1, STATUS_FR >> 16
        and     $t0, $t1
        lui     $t1, STATUS_UNITS >> 16
        or      $t0, $t1
        mtc0    $t0, STATUS
        take_stack $zero
        jal     board_main
        nop
end _start

// $a0 is the function.
function board_forked
        take_own_stack
        move    $t9, $a0
        jalr    $t9
        nop
        yield   $zero
end board_forked

// $a0 is the argument and $t9 the function.
function board_started
        take_own_stack
        jalr    $t9
        nop
        li      $t0, 1
        mtc0    $t0, $2, 4
end board_started

// The syscall brings it back to kernel mode.
function board_call_as_user
        addiu   $sp, -24
        sw      $ra, 20($sp)
        mfc0    $t0, STATUS
        ori     $t0, STATUS_USER | STATUS_EXL
        mtc0    $t0, STATUS
        address $t0, 1f
        mtc0    $t0, EPC
        move    $t9, $a0
        eret
1:      jalr    $t9
        nop
        syscall
        lw      $ra, 20($sp)
        jr      $ra
        addiu   $sp, 24
end board_call_as_user

        .section .rodata
        .balign 4
        .globl  board_user_exit
board_user_exit:
        .word   1b + 8
