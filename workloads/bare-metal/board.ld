/* Lays a program out in kseg0 of pwb's board. SPDX-License-Identifier: MIT */

ENTRY(_start)

PHDRS {
    code PT_LOAD FLAGS(5);
    data PT_LOAD FLAGS(6);
}

SECTIONS {
    . = 0x80000000;
    .text : {
        KEEP(*(.vectors))
        *(.text .text.* .mips16.*)
    } :code
    .MIPS.abiflags : { *(.MIPS.abiflags) }
    .rodata : { *(.rodata .rodata.*) }
    .eh_frame : { *(.eh_frame) }

    /* A store to a page that holds code is slow to emulate. */
    . = ALIGN(4096);
    .data : {
        board_constructors = .;
        KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) SORT_BY_INIT_PRIORITY(.ctors.*)))
        KEEP(*(.init_array .ctors))
        board_constructors_end = .;
        *(.data .data.*)
    } :data
    _gp = ALIGN(16) + 0x7ff0;
    .got : { *(.got) }
    .sdata : { *(.sdata .sdata.* .lit8 .lit4) }
    /* The board's RAM starts as zeros. */
    .bss : { *(.sbss .sbss.* .scommon .bss .bss.* COMMON) }
    _end = .;

    .note.stapsdt 0 : { *(.note.stapsdt) }
    /DISCARD/ : { *(.reginfo .note.*) }
}

/* Each of up to 9 TCs has a stack of 1 MiB at the end of the RAM. */
board_stacks = 0x90000000;
ASSERT(_end <= board_stacks - 9M, "the program does not fit the board's RAM")
