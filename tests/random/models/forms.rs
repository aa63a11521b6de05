//! The instructions of the random programs, each with what it does to memory and to the flow of control.

use fastrand::Rng;

use super::program::Effect::{self, *};
use super::program::Kind::*;
use super::program::{Instruction, Label, Pointer, STACK, TAPE, Word};
use super::walk::FIRST_POINTERS;
use crate::seeds::{one_in, pick};
use crate::support::Isa;

type Code = Vec<Instruction>;
/// A fixed target, or those that a computed one is chosen from.
type Targets = Result<Label, Vec<Label>>;

pub trait Forms {
    fn directives(&self) -> &'static str;
    /// Gives the pointers their first values, and clears the bits.
    fn start(&self) -> Code;
    fn exit(&self) -> Code;
    fn prologue(&self) -> Code;
    fn epilogue(&self) -> Code;
    fn take(&self, word: Word) -> Code;
    /// A little code that goes straight on.
    fn straight(&self, rng: &mut Rng) -> Code;
    fn branch(&self, rng: &mut Rng, mask: u32, if_set: bool, target: Label) -> Code;
    fn jump(&self, rng: &mut Rng, targets: Targets) -> Code;
    fn call(&self, rng: &mut Rng, targets: Targets) -> Code;
    fn ret(&self, rng: &mut Rng) -> Code;
}

pub fn of(isa: Isa) -> Box<dyn Forms> {
    if isa.is_mips() { Box::new(Mips) } else { Box::new(X86 { word: if isa == Isa::I386 { 4 } else { 8 } }) }
}

fn op(text: impl Into<String>, effects: &[Effect]) -> Instruction {
    Instruction { text: text.into(), effects: effects.into() }
}

struct X86 {
    word: i64,
}

impl X86 {
    const POINTERS: [&str; 5] = ["bx", "si", "di", "bp", "sp"];

    fn wide(&self, register: &str) -> String {
        format!("{}{register}", if self.word == 8 { 'r' } else { 'e' })
    }

    fn push(&self) -> [Effect; 2] {
        [Add(STACK, -self.word), Access(Store, STACK, 0, self.word as u64)]
    }

    fn pop(&self) -> [Effect; 2] {
        [Access(Load, STACK, 0, self.word as u64), Add(STACK, self.word)]
    }

    fn transfer(&self, name: &str, targets: Targets, effects: impl Fn(Option<Label>) -> Vec<Effect>) -> Code {
        match targets {
            Ok(label) => vec![op(format!("{name} {label}"), &effects(Some(label)))],
            Err(labels) => {
                let transfer = op(format!("{name} {}", self.wide("cx")), &effects(None));
                [self.take(Word::Target(labels)), vec![transfer]].concat()
            }
        }
    }

    fn access(&self, rng: &mut Rng) -> Instruction {
        let forms: &[(&str, &[_], u64)] = &[
            ("movzx eax, byte ptr @", &[Load], 1),
            ("movsx eax, word ptr @", &[Load], 2),
            ("add eax, @", &[Load], 4),
            ("cmovz eax, @", &[Load], 4),
            ("movq xmm0, @", &[Load], 8),
            ("movups xmm1, @", &[Load], 16),
            ("mov @, al", &[Store], 1),
            ("mov @, ax", &[Store], 2),
            ("mov @, eax", &[Store], 4),
            ("movq @, xmm1", &[Store], 8),
            ("movups @, xmm0", &[Store], 16),
            ("add @, eax", &[Store], 4),
            ("lock xadd @, eax", &[Load, Store], 4),
            ("prefetcht0 @", &[], 1),
        ];
        let ((text, kinds, size), pointer) = (pick(rng, forms), rng.usize(..TAPE));
        let displacement = if rng.bool() { 8 * rng.i64(-4..4) } else { rng.i64(-200..200) };
        let text = text.replace('@', &format!("[{}{displacement:+}]", self.wide(Self::POINTERS[pointer])));
        op(text, &Vec::from_iter(kinds.iter().map(|&kind| Access(kind, pointer, displacement, size))))
    }
}

impl Forms for X86 {
    fn directives(&self) -> &'static str {
        ".intel_syntax noprefix"
    }

    fn start(&self) -> Code {
        let moves = Self::POINTERS.iter().zip(FIRST_POINTERS).map(|(name, value)| format!("mov e{name}, {value}"));
        moves.chain(["xor edx, edx".into()]).map(|text| op(text, &[])).collect()
    }

    fn exit(&self) -> Code {
        let [status, number, call] = match self.word {
            8 => ["xor edi, edi", "mov eax, 60", "syscall"],
            _ => ["xor ebx, ebx", "mov eax, 1", "int 0x80"],
        };
        vec![op(status, &[]), op(number, &[]), op(call, &[Exit])]
    }

    fn prologue(&self) -> Code {
        vec![op(format!("push {}", self.wide("ax")), &self.push())]
    }

    fn epilogue(&self) -> Code {
        vec![op(format!("pop {}", self.wide("ax")), &self.pop())]
    }

    fn take(&self, word: Word) -> Code {
        let register = match word {
            Word::Address(pointer) => Self::POINTERS[pointer],
            Word::Bits(_) => "dx",
            Word::Target(_) => "cx",
        };
        let load = op(format!("mov e{register}, [{}]", self.wide("bp")), &[Access(Load, TAPE, 0, 4), Take(word)]);
        vec![load, op("add ebp, 4", &[Add(TAPE, 4)])]
    }

    fn straight(&self, rng: &mut Rng) -> Code {
        let arithmetic =
            ["nop", "inc eax", "imul eax, eax, 123456", "pshufb xmm0, xmm1", "lea eax, [eax + 8 * eax + 999]"];
        match rng.u32(..40) {
            0 => {
                let (rounds, (suffix, size)) = (rng.u32(..12), pick(rng, &[('b', 1), ('d', 4)]));
                let copy =
                    [Access(Load, 1, 0, size), Access(Store, 2, 0, size), Add(1, size as i64), Add(2, size as i64)];
                let repeat = op(format!("rep movs{suffix}"), &[&[Repeat(rounds)], &copy[..]].concat());
                [self.take(Word::Address(2)), vec![op(format!("mov ecx, {rounds}"), &[]), repeat]].concat()
            }
            1..8 => self.take(Word::Address(rng.usize(..TAPE))),
            8..24 => vec![self.access(rng)],
            _ => vec![op(pick(rng, &arithmetic), &[])],
        }
    }

    fn branch(&self, _: &mut Rng, mask: u32, if_set: bool, target: Label) -> Code {
        let text = format!("{} {target}", if if_set { "jnz" } else { "jz" });
        vec![op(format!("test edx, {mask}"), &[]), op(text, &[Branch { mask, if_set, target, is_likely: false }])]
    }

    fn jump(&self, _: &mut Rng, targets: Targets) -> Code {
        self.transfer("jmp", targets, |label| vec![Jump(label)])
    }

    fn call(&self, _: &mut Rng, targets: Targets) -> Code {
        self.transfer("call", targets, |label| [&self.push()[..], &[Call(label)]].concat())
    }

    fn ret(&self, _: &mut Rng) -> Code {
        vec![op("ret", &[&self.pop()[..], &[Return]].concat())]
    }
}

struct Mips;

impl Mips {
    const POINTERS: [&str; 5] = ["$s0", "$s1", "$s2", "$s3", "$sp"];

    /// With few registers, so that most instructions wait for another.
    fn fill_in(rng: &mut Rng, form: &str) -> String {
        let part = |letter| match letter {
            'R' => format!("$t{}", rng.u32(..4)),
            'F' => format!("$f{}", 2 * rng.u32(..3)),
            _ => letter.to_string(),
        };
        form.chars().map(part).collect()
    }

    fn single(rng: &mut Rng) -> Instruction {
        let usual =
            ["nop", "addu R, R, R", "xor R, R, R", "sll R, R, 2", "srl R, R, 9", "ori R, $0, 77", "movn R, R, R"];
        let slow = "mul R, R, R; mult R, R; madd R, R; mflo R; mthi R; div $0, R, R; divu $0, R, R; sync; mtc1 R, F; \
            mfc1 R, F; add.d F, F, F; mul.s F, F, F; div.d F, F, F; sqrt.s F, F; cvt.w.d F, F; c.ult.d F, F";
        let form = match rng.u32(..10) {
            0..4 => return Self::access(rng),
            4..8 => pick(rng, &usual),
            _ => pick(rng, &Vec::from_iter(slow.split("; "))),
        };
        op(Self::fill_in(rng, form), &[])
    }

    fn access(rng: &mut Rng) -> Instruction {
        let loads = [("lb R", 1), ("lhu R", 2), ("lw R", 4), ("lw R", 4), ("lwl R", 1), ("lwc1 F", 4), ("ldc1 F", 8)];
        let stores = [("sb R", 1), ("sh R", 2), ("sw R", 4), ("swr R", 1), ("sdc1 F", 8)];
        let (kind, (form, size)) = match rng.u32(..12) {
            0 => (Prefetch, ("pref 0", 1)),
            1..5 => (Store, pick(rng, &stores)),
            _ => (Load, pick(rng, &loads)),
        };
        let is_unaligned = form.ends_with('R') && one_in(rng, 40);
        let (pointer, displacement): (Pointer, _) =
            (rng.usize(..TAPE), size * rng.i64(-12..12) + i64::from(is_unaligned));
        let text = format!("{}, {displacement}({})", Self::fill_in(rng, form), Self::POINTERS[pointer]);
        op(text, &[Access(kind, pointer, displacement, size as u64)])
    }

    fn transfer(&self, rng: &mut Rng, names: [&str; 2], targets: Targets, effect: fn(Option<Label>) -> Effect) -> Code {
        let (before, transfer) = match targets {
            Ok(label) => (Vec::new(), op(format!("{} {label}", names[0]), &[effect(Some(label))])),
            Err(labels) => (self.take(Word::Target(labels)), op(format!("{} $t9", names[1]), &[effect(None)])),
        };
        [before, vec![transfer, Self::single(rng)]].concat()
    }
}

impl Forms for Mips {
    fn directives(&self) -> &'static str {
        ".set noreorder; .set nomacro"
    }

    fn start(&self) -> Code {
        let moves =
            Self::POINTERS.iter().zip(FIRST_POINTERS).map(|(name, value)| format!("lui {name}, {}", value >> 16));
        moves.chain(["move $s4, $0".into()]).map(|text| op(text, &[])).collect()
    }

    fn exit(&self) -> Code {
        vec![op("li $a0, 0", &[]), op("li $v0, 4001", &[]), op("syscall", &[Exit])]
    }

    fn prologue(&self) -> Code {
        vec![op("addiu $sp, -24", &[Add(STACK, -24)]), op("sw $ra, 0($sp)", &[Access(Store, STACK, 0, 4)])]
    }

    fn epilogue(&self) -> Code {
        vec![op("lw $ra, 0($sp)", &[Access(Load, STACK, 0, 4)]), op("addiu $sp, 24", &[Add(STACK, 24)])]
    }

    fn take(&self, word: Word) -> Code {
        let register = match word {
            Word::Address(pointer) => Self::POINTERS[pointer],
            Word::Bits(_) => "$s4",
            Word::Target(_) => "$t9",
        };
        let load = op(format!("lw {register}, 0($s3)"), &[Access(Load, TAPE, 0, 4), Take(word)]);
        vec![load, op("addiu $s3, 4", &[Add(TAPE, 4)])]
    }

    fn straight(&self, rng: &mut Rng) -> Code {
        if one_in(rng, 7) { self.take(Word::Address(rng.usize(..TAPE))) } else { vec![Self::single(rng)] }
    }

    fn branch(&self, rng: &mut Rng, mask: u32, if_set: bool, target: Label) -> Code {
        let is_likely = one_in(rng, 5);
        let text =
            format!("{}{} $t8, {target}", if if_set { "bnez" } else { "beqz" }, if is_likely { "l" } else { "" });
        let branch = op(text, &[Branch { mask, if_set, target, is_likely }]);
        vec![op(format!("andi $t8, $s4, {mask}"), &[]), branch, Self::single(rng)]
    }

    fn jump(&self, rng: &mut Rng, targets: Targets) -> Code {
        self.transfer(rng, ["j", "jr"], targets, Jump)
    }

    fn call(&self, rng: &mut Rng, targets: Targets) -> Code {
        self.transfer(rng, ["jal", "jalr"], targets, Call)
    }

    fn ret(&self, rng: &mut Rng) -> Code {
        vec![op("jr $ra", &[Return]), Self::single(rng)]
    }
}
