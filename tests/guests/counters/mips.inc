// Regions for the counter tests. Each is a function of its own, which the guest falls into and out of, so that the
// database holds exactly what lies between the two edges. Results are 64-bit, little-endian, on standard output.

.macro function name
    .type \name, @function
\name:
.endm

// Makes every modelled event happen. The comments count instructions.
.macro work name
    j 1f; nop                                           // 2
    .balign 8192
1:  move $t0, $s7; li $t1, 4096                         // 2
2:  sw $t1, 0($t0); addiu $t1, -1                       // 4 * 4096
    bnez $t1, 2b; addiu $t0, 32
    sync                                                // 1
    .irp line, 0, 1, 2, 3, 4, 5, 6, 7
    lw $t2, \line * 32($s7)                             // 8
    .endr
    addu $t2, $t2, $t2; pref 0, 1024($s7)               // 2
    ll $t2, 0($s7); sc $t2, 0($s7)                      // 2
    li $t1, 1                                           // 1; then twice, since cache misses hide the first stalls:
5:  addiu $t0, $s7, 4; lw $t2, 0($t0)                   // 2 * 2
    mul $t2, $t2, $t2; mult $t2, $t2                    // 2 * 2
    add.s $f0, $f2, $f2; add.s $f0, $f0, $f0            // 2 * 2
    rdhwr $t2, $29; addu $t2, $t2, $t2                  // 2 * 2
    bnez $t1, 5b; addiu $t1, -1                         // 2 * 2
    la $t9, 3f; jalr $t9; nop                           // 4, and 3 in the callee, which returns past the break
    break
    jalx \name\()_mips16; nop                           // 2, and 2 in the callee
    j 4f; nop                                           // 2
3:  addiu $ra, 4; jr $ra; nop
4:
.endm

.macro end_region name
    .size \name, . - \name
    function after_\name
    .pushsection .text.mips16, "ax"
    .set mips16
    .balign 4
    function \name\()_mips16
    jr $ra; move $v1, $v1
    .size \name\()_mips16, . - \name\()_mips16
    .set nomips16
    .popsection
.endm

.macro begin
    .bss
    .balign 32
data: .skip 1 << 17
result: .skip 8
    .text
    la $s7, data
.endm

.macro print
    li $a0, 1; la $a1, result; li $a2, 8; li $v0, 4004; syscall
.endm

.macro by_registers name, counter, number
    li $t0, \number << 5 | 8; mtc0 $t0, $25, 2 * \counter
    function \name
    mfc0 $s0, $25, 2 * \counter + 1
    work \name
    end_region \name
    mfc0 $s1, $25, 2 * \counter + 1
    subu $s1, $s0; sw $s1, result
    print
.endm

.macro by_perf name, type, config
    .data
    .balign 8
9:  .long \type, 64; .quad \config, 0, 0, 0, 1, 0, 0
    .text
    la $a0, 9b; li $a1, 0; li $a2, -1; li $a3, -1; sw $0, 16($sp); li $v0, 4333; syscall
    tnei $a3, 0
    move $a0, $v0; li $a1, 0x20002400; li $a2, 0; li $v0, 4054; syscall
    function \name
    work \name
    addiu $a1, 1; li $v0, 4054; syscall                 // 3
    end_region \name
    la $a1, result; li $a2, 8; li $v0, 4003; syscall
    li $v0, 4006; syscall
    print
.endm
