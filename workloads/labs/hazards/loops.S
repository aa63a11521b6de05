// The loops of the lab, in assembly so that the pipeline sees exactly what you see. Each takes the start of an array of
// words in $a0 and its end in $a1, and gives its result in $v0.

// The assembler is not to move anything. The instruction after a branch, its delay slot, runs whether or not the branch
// is taken, and is indented here.
        .set    noreorder

        .macro  function name
        .balign 8
        .globl  \name
        .type   \name, @function
\name:  move    $v0, $zero
        li      $t9, 128
        .endm

// The sum of the words, as one would first write it.
function sum_plain
1:      lw      $t0, 0($a0)
        addu    $v0, $v0, $t0
        addiu   $a0, $a0, 4
        bne     $a0, $a1, 1b
         nop
        jr      $ra
         nop

// The same work in another order.
function sum_scheduled
1:      lw      $t0, 0($a0)
        addiu   $a0, $a0, 4
        bne     $a0, $a1, 1b
         addu   $v0, $v0, $t0
        jr      $ra
         nop

// hash = 31 * hash + word
function hash_multiply
        li      $t8, 31
        nop
1:      mul     $v0, $v0, $t8
        lw      $t0, 0($a0)
        addiu   $a0, $a0, 4
        bne     $a0, $a1, 1b
         addu   $v0, $v0, $t0
        jr      $ra
         nop

// hash = 32 * hash - hash + word
function hash_shift
1:      lw      $t0, 0($a0)
        addiu   $a0, $a0, 4
        sll     $t1, $v0, 5
        subu    $t0, $t0, $v0
        bne     $a0, $a1, 1b
         addu   $v0, $t1, $t0
        jr      $ra
         nop

// The sum of the words that are 128 or more.
function large_branch
1:      lw      $t0, 0($a0)
        addiu   $a0, $a0, 4
        sltu    $t1, $t0, $t9
        bnez    $t1, 2f
         nop
        addu    $v0, $v0, $t0
2:      bne     $a0, $a1, 1b
         nop
        jr      $ra
         nop

// The same with no branch on the data: the word is masked with all ones or with zero.
function large_mask
1:      lw      $t0, 0($a0)
        addiu   $a0, $a0, 4
        sltu    $t1, $t0, $t9
        addiu   $t1, $t1, -1
        and     $t0, $t0, $t1
        addu    $v0, $v0, $t0
        bne     $a0, $a1, 1b
         nop
        jr      $ra
         nop

        .section .note.GNU-stack, "", @progbits
