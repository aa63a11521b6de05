//! Random programs that read every address and every decision from a *tape*. Whoever writes the tape therefore knows
//! the whole execution, without computing what the instructions do.

use fastrand::Rng;

use super::forms::{self, Forms};
use crate::seeds::{one_in, pick};
use crate::support::Isa;

/// The registers that hold addresses. Those before `TAPE` point into the arena.
pub type Pointer = usize;
pub const TAPE: Pointer = 3;
pub const STACK: Pointer = 4;

/// A function, and a piece of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(pub usize, pub usize);

impl std::fmt::Display for Label {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, ".Lpiece{}_{}", self.0, self.1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Load,
    Store,
    Prefetch,
}

/// What an instruction takes from the tape.
#[derive(Clone)]
pub enum Word {
    Address(Pointer),
    /// The bits that conditional branches test. The lowest is set so many times in a hundred.
    Bits(u8),
    /// One of these, for the next computed jump or call.
    Target(Vec<Label>),
}

#[derive(Clone)]
pub enum Effect {
    Take(Word),
    Add(Pointer, i64),
    /// With its displacement and size.
    Access(Kind, Pointer, i64, u64),
    /// Taken if the bit of `mask` is as `if_set` says.
    Branch {
        mask: u32,
        if_set: bool,
        target: Label,
        is_likely: bool,
    },
    /// To a label, or else to the target that was taken last.
    Jump(Option<Label>),
    Call(Option<Label>),
    Return,
    /// `rep`: the effects that follow happen so many times.
    Repeat(u32),
    Exit,
}

#[derive(Clone)]
pub struct Instruction {
    pub text: String,
    pub effects: Vec<Effect>,
}

/// The first function is `_start`, the last exits, and the one before that calls nothing.
pub struct Program {
    pub isa: Isa,
    /// The instructions of each piece of each function.
    pub functions: Vec<Vec<Vec<Instruction>>>,
}

impl Program {
    pub fn random(rng: &mut Rng, isa: Isa) -> Self {
        // In a small program most paths are hot, which the models treat differently.
        let most = pick(rng, &[6, 12, 30]);
        let (forms, exit) = (forms::of(isa), rng.usize(3..most));
        let all = Vec::from_iter((1..exit).map(|function| Label(function, 0)));
        let mut functions = vec![vec![forms.start(), forms.call(rng, Err(all)), forms.jump(rng, Ok(Label(0, 1)))]];
        functions.extend((1..exit).map(|function| random_function(rng, &*forms, function, exit)));
        functions.push(vec![forms.exit()]);
        Self { isa, functions }
    }

    pub fn name(function: usize) -> String {
        if function == 0 { "_start".into() } else { format!("f{function}") }
    }

    /// With gaps between the functions, and a section `.places` that says where each instruction starts and ends.
    pub fn assembly(&self, rng: &mut Rng) -> String {
        let (mut lines, mut places) = (vec![forms::of(self.isa).directives().to_owned()], Vec::new());
        for (function, pieces) in self.functions.iter().enumerate() {
            let (name, most) = (Self::name(function), pick(rng, &[2, 30, 3000]));
            lines.push(format!(".skip {}; .globl {name}; .type {name}, @function; {name}:", 4 * rng.u32(1..most)));
            for (piece, instructions) in pieces.iter().enumerate() {
                lines.push(format!("{}:", Label(function, piece)));
                for Instruction { text, .. } in instructions {
                    let index = places.len();
                    lines.push(format!(".Lstart{index}: {text}; .Lend{index}:"));
                    places.push(format!(".long .Lstart{index}, .Lend{index}"));
                }
            }
            lines.push(format!(".size {name}, . - {name}"));
        }
        [lines, vec![".section .places".into()], places].concat().join("\n")
    }
}

fn random_function(rng: &mut Rng, forms: &dyn Forms, function: usize, exit: usize) -> Vec<Vec<Instruction>> {
    let (last, is_leaf) = (rng.usize(2..24), function + 1 == exit);
    let callee = |rng: &mut Rng, first| Label(rng.usize(first..exit), 0);
    let mut pieces = vec![forms.prologue()];
    for piece in 1..last {
        let length = if one_in(rng, 25) { rng.usize(40..200) } else { rng.usize(..6) };
        let mut code = Vec::from_iter((0..length).flat_map(|_| forms.straight(rng)));
        let ahead = |rng: &mut Rng| Label(function, rng.usize(piece + 1..=last.min(piece + 3)));
        let several = rng.usize(1..4);
        code.extend(match rng.u32(..14) {
            0..=4 => {
                let (mask, if_set, target) = (1 << rng.u32(..16), rng.bool(), ahead(rng));
                forms.branch(rng, mask, if_set, target)
            }
            5 | 6 => {
                let behind = Label(function, rng.usize(piece.saturating_sub(2).max(1)..=piece));
                [forms.take(Word::Bits(rng.u8(30..90))), forms.branch(rng, 1, true, behind)].concat()
            }
            7 => {
                let target = ahead(rng);
                forms.jump(rng, Ok(target))
            }
            8 => {
                let targets = (0..several).map(|_| ahead(rng)).collect();
                forms.jump(rng, Err(targets))
            }
            9 | 10 if !is_leaf => {
                let target = callee(rng, function + 1);
                forms.call(rng, Ok(target))
            }
            11 if !is_leaf => {
                let targets = (0..several).map(|_| callee(rng, 1)).collect();
                forms.call(rng, Err(targets))
            }
            _ => forms.take(Word::Bits(50)),
        });
        pieces.push(code);
    }
    let tail_call = (!is_leaf && one_in(rng, 5)).then(|| callee(rng, function + 1));
    let way_out = if let Some(target) = tail_call { forms.jump(rng, Ok(target)) } else { forms.ret(rng) };
    pieces.push([forms.epilogue(), way_out].concat());
    pieces
}
