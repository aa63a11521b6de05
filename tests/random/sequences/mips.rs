//! Writes MIPS32 and MIPS16e sequences.
//!
//! In a form, `%r` is a register and `%s` the same one each time. `%1`, `%2`, `%4` and `%8` are memory with that
//! alignment. `%i` and `%u` are signed and unsigned constants, `%n` is a small one, and `%a` an accumulator. `%f` and
//! `%d` hold singles and doubles. These never become a NaN other than the default one, which qemu does not pass on as
//! it should; other results go to `$f20`.

use fastrand::Rng;

use super::{SEQUENCES, displacement, expand, site};
use crate::seeds::{one_in, pick};

/// Each is one instruction, which may stand in a delay slot.
const SINGLE: &[&str] = &[
    "addu|subu|and|or|xor|nor|slt|sltu|sllv|srlv|srav|rotrv|movn|movz|mul %r, %r|$0 , %r|$0",
    "addu|subu|xor|add|sub %s, %s, %r",
    "addiu|slti|sltiu|addi %r, %r|$0 , %i",
    "andi|ori|xori %r, %r, %u",
    "lui %r, %u",
    "sll|srl|sra|rotr %r|$0 , %r, %n",
    "clz|clo|seb|seh|wsbh %r, %r",
    "ext|ins %r, %r, %n, 1|7|12",
    "mult|multu|madd|maddu|msub|msubu %a, %r, %r",
    "mfhi|mflo|mthi|mtlo %r, %a",
    "lb|lbu|sb|lwl|lwr %r|$0 , %1",
    "swl|swr %r, %1",
    "lh|lhu|sh %r, %2",
    "lw|sw %r|$0 , %4",
    "lw|sw %r, %4",
    "pref 0, %1",
    "teq|tlt %r, %r",
    "addq_s.ph|subu_s.qb|addsc|addwc|mulq_rs.ph|pick.qb|cmpgdu.lt.qb %r, %r, %r",
    "dpaq_s.w.ph|maq_sa.w.phl %a, %r, %r",
    "rddsp %r",
];

const FLOAT: &[&str] = &[
    "add.s|sub.s|mul.s|div.s %f, %f, %f",
    "add.d|sub.d|mul.d|div.d %d, %d, %d",
    "madd.s|msub.s %f, %f, %f, %f",
    "madd.d|msub.d %d, %d, %d, %d",
    "nmadd.d|nmsub.d $f20, %d, %d, %d",
    "sqrt.s|mov.s|recip.s %f, %f",
    "sqrt.d|mov.d %d, %d",
    "cvt.s.d %f, %d",
    "cvt.s.w %f, $f20",
    "cvt.d.w %d, $f20",
    "neg.d|abs.d|cvt.w.d|trunc.w.d|floor.w.d $f20, %d",
    "c.eq.s|c.ult.s|c.le.s $fcc0|$fcc3 , %f, %f",
    "c.un.d|c.olt.d|c.ngt.d $fcc0|$fcc3 , %d, %d",
    "movt|movf %r, %r, $fcc0|$fcc3",
    "movt.d|movf.d %d, %d, $fcc0|$fcc3",
    "movn.s|movz.s %f, %f, %r",
    "mtc1|mthc1|mfhc1 %r, $f20",
    "mfc1 %r, %f|$f20",
    "cfc1 %r, $31|$26|$25",
    "lwc1|swc1 $f20, %4",
    "swc1 %f, %4",
    "ldc1 $f20, %8",
    "sdc1 %d|$f20 , %8",
];

const LONGER: &[&str] = &[
    "ori %s, 2; andi %s, 0x7fff; div|divu $0, %r, %s",
    "andi %s, 0xfc; addu %s, $17; lw|sw|lbu|sh %r, 0|-128|3968 (%s)",
    "ll %r, ($17); sc %r, ($17)",
    "andi %s, 3; ctc1 %s, $28",
    "li $2, 4162; syscall",
    "break",
];

const BRANCHES: &[&str] = &[
    "beq|bne|beql|bnel %r, %r,",
    "bgez|bgtz|blez|bltz|bgezl|bltzl|bgezal|bltzall %r,",
    "bc1t|bc1f|bc1tl|bc1fl $fcc0|$fcc3 ,",
];

const COMPRESSED: &[&str] = &[
    "addu|subu %r, %r, %r",
    "and|or|xor|not|neg|slt|sltu|cmp|sllv|srlv|srav|mult|multu %r, %r",
    "addiu|slti|sltiu %r, %i|%n",
    "li|cmpi %r, %u|%n",
    "addiu %r, %r|$sp , %n|-4000",
    "addiu %r, $pc, 8|1001",
    "lw %r, 8($pc)|-400($pc)",
    "sll|srl|sra %r, %r, %n",
    "mfhi|mflo|seb|seh|zeb|zeh %r",
    "move %r, $8|$24|$19",
    "move $8|$24|$19 , %r",
    "lb|lbu|sb %r, %1",
    "lh|lhu|sh %r, %2",
    "lw|sw %r, %4",
    "lw|sw %r, 0($sp)|12($sp)|-8($sp)|2048($sp)",
    "li %s, 7|1000 ; div|divu $0, %r, %s",
    "save $4|$4-$5 , 32, $31, $16; restore 32, $31, $16",
    "save 200, $16-$17, $18-$20, $6-$7; addiu %r, 1; restore 200, $16-$17, $18-$20, $6-$7",
];

const START: &str = r#"#include "mips.inc"
#define HERE .insn
.set nomacro; .set noat
#define USED 1, 2, 3, 4, 5, 6, 7, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 28, 30, 31
.lcomm kept, 256
/* $17 points to the middle of the arena, where most registers come from and go to. */
.macro begin
    lui $1, %hi(kept); addiu $1, %lo(kept)
    .irp n, USED, 29; sw $\n, 4 * \n($1); .endr
    sdc1 $f20, 128($1)
    lui $17, %hi(middle); lw $17, %lo(middle)($17); addiu $sp, $17, 2048
    .irp n, USED; .if \n != 17 && \n != 28; lw $\n, 1024 + 4 * \n($17); .endif; .endr
    ldc1 $f20, 1024($17)
    mtc1 $8, $f0; cvt.s.w $f0, $f0
    mtc1 $10, $f2; cvt.s.w $f2, $f2; mtc1 $11, $f4; cvt.d.w $f4, $f4; cvt.d.s $f6, $f0
.endm
end:
    .irp n, USED, 29; sw $\n, -1024 + 4 * \n($17); .endr
    sdc1 $f20, -1024($17)
    lui $1, %hi(kept); addiu $1, %lo(kept)
    ldc1 $f20, 128($1)
    .irp n, USED, 29; .if \n > 1; lw $\n, 4 * \n($1); .endif; .endr
    j back; nop
"#;

struct Writer<'a> {
    rng: &'a mut Rng,
    is_compressed: bool,
    registers: &'static [u32],
    float_share: u32,
    text: String,
    labels: usize,
}

pub fn program(rng: &mut Rng) -> String {
    let mut writer =
        Writer { rng, is_compressed: false, registers: &[], float_share: 0, text: START.into(), labels: 0 };
    (0..SEQUENCES).for_each(|index| writer.sequence(index));
    writer.text
}

impl Writer<'_> {
    fn sequence(&mut self, index: usize) {
        self.is_compressed = one_in(self.rng, 3);
        self.float_share = pick(self.rng, &[0, 20, 70]);
        self.registers = match self.is_compressed {
            true => &[2, 3, 4, 5, 6, 7, 16],
            false => pick(self.rng, &[&[8, 9, 10][..], &[1, 2, 3, 4, 7, 8, 9, 10, 11, 12, 15, 16, 18, 23, 24, 25, 30]]),
        };
        self.text += &format!("form \"j sequence{index}; nop\"\nsequence{index}: begin\n");
        if self.is_compressed {
            self.text += &format!("jalx compressed{index}; nop; .set mips16; compressed{index}:\n");
        }
        (0..self.rng.u32(1..6)).for_each(|_| self.piece());
        self.text += if self.is_compressed { "jalx end; nop; .align 2; .set nomips16\n" } else { "j end; nop\n" };
    }

    fn piece(&mut self) {
        self.labels += 1;
        let label = format!(".L{}", self.labels);
        self.straight();
        let (before, after) = match (self.rng.u32(..6), self.is_compressed) {
            (0, false) => (format!("li $22, 3; {label}:"), format!("addiu $22, -1; bgtz $22, {label}; nop")),
            (1, false) => {
                let (slot, call) = (self.single(), format!("jal|bal {label}"));
                let call = self.expand(&call);
                (
                    site(&format!("{call}; {slot}"), 0) + &format!("b 1f; nop; {label}: jr $31; addiu $8, 1; 1:"),
                    String::new(),
                )
            }
            (1, true) => {
                let call = format!("jal {label}; addu %r, %r, %r; b 1f; .align 2; {label}: %j; 1:");
                (self.expand(&call), String::new())
            }
            (_, true) => {
                let branch = pick(self.rng, &["beqz|bnez %r,", "bteqz|btnez"]);
                (self.expand(&format!("{branch} {label}")), format!("{label}:"))
            }
            (_, false) => {
                let branch = pick(self.rng, BRANCHES);
                let (branch, slot) = (self.expand(branch), self.single());
                (site(&format!("{branch} {label}; {slot}"), 0), format!("{label}:"))
            }
        };
        self.text += &(before + "\n");
        self.straight();
        self.text += &(after + "\n");
    }

    fn straight(&mut self) {
        for _ in 0..pick(self.rng, &[0, 1, 2, 4, 8, 30]) {
            let table = if self.is_compressed { Some(COMPRESSED) } else { one_in(self.rng, 12).then_some(LONGER) };
            let code = match table.map(|table| pick(self.rng, table)) {
                Some(form) => self.expand(form),
                None => self.single(),
            };
            self.text += &site(&code, 0);
        }
    }

    fn single(&mut self) -> String {
        let table = if self.rng.u32(..100) < self.float_share { FLOAT } else { SINGLE };
        let form = pick(self.rng, table);
        self.expand(form)
    }

    fn expand(&mut self, form: &str) -> String {
        let (same, registers) = (pick(self.rng, self.registers), self.registers);
        expand(self.rng, form, |rng, letter| match letter {
            'r' => format!("${}", pick(rng, registers)),
            's' => format!("${same}"),
            '1'..='8' => format!("{}($17)", displacement(rng).0 & -(letter as i32 - '0' as i32)),
            'i' => pick(rng, &[0, 1, -1, 100, i16::MIN, i16::MAX]).to_string(),
            'u' => pick(rng, &[0, 1, 255, 0x8000, 0xffff]).to_string(),
            'n' => rng.u32(..20).to_string(),
            'a' => format!("$ac{}", rng.u32(..2)),
            'f' => pick(rng, &["$f0", "$f2"]).into(),
            'd' => pick(rng, &["$f4", "$f6"]).into(),
            'j' => pick(rng, &["jrc $31", "jr $31; addiu $2, 1"]).into(),
            _ => unreachable!("%{letter}"),
        })
    }
}
