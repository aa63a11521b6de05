//! Chooses an execution of a random program, and writes the tape that makes the program follow it.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::program::{Effect, Instruction, Kind, Label, Program, TAPE, Word};
use crate::seeds::{one_in, pick};

pub const TAPE_ADDRESS: u64 = 0x0f00_0000;
/// The stack, and then the arena.
pub const DATA_ADDRESS: u64 = 0x1000_0000;
pub const DATA_SIZE: u64 = 0x30_0000;
const ARENA: u64 = DATA_ADDRESS + 0x10_0000;
pub const FIRST_POINTERS: [u64; 5] = [ARENA, ARENA, ARENA, TAPE_ADDRESS, ARENA - 0x1_0000];

/// About so many instructions run.
const LENGTH: usize = 100_000;
const DEEPEST: usize = 40;

/// Instructions are named by their index in the program.
#[derive(Clone, Copy, Default)]
pub enum Flow {
    #[default]
    Straight,
    Conditional {
        taken: bool,
    },
    Jump {
        computed: Option<usize>,
    },
    Call {
        computed: Option<usize>,
        returns_to: usize,
    },
    Return {
        to: usize,
    },
}

/// One instruction as it ran.
#[derive(Default)]
pub struct Step {
    pub instruction: usize,
    /// Each with its address and size.
    pub accesses: Vec<(Kind, u64, u64)>,
    pub flow: Flow,
    pub function: usize,
    /// A bit for each function that is on the stack.
    pub on_stack: u64,
}

#[derive(Default)]
pub struct Walk {
    pub steps: Vec<Step>,
    /// Words, as the assembler takes them.
    pub tape: Vec<String>,
    /// By `caller>callee`.
    pub calls: BTreeMap<String, i64>,
}

struct Walker<'a> {
    rng: &'a mut Rng,
    program: &'a Program,
    /// Each with its function.
    code: Vec<(usize, &'a Instruction)>,
    labels: BTreeMap<Label, usize>,
    pointers: [u64; 5],
    bits: u32,
    target: Label,
    /// Where each call returns to, and what was on the stack there.
    frames: Vec<(usize, u64)>,
    on_stack: u64,
    /// One address in so many may be far from the others.
    locality: u32,
    walk: Walk,
}

impl Walk {
    pub fn random(rng: &mut Rng, program: &Program) -> Self {
        let (mut code, mut labels) = (Vec::new(), BTreeMap::new());
        for (function, pieces) in program.functions.iter().enumerate() {
            for (piece, instructions) in pieces.iter().enumerate() {
                labels.insert(Label(function, piece), code.len());
                code.extend(instructions.iter().map(|instruction| (function, instruction)));
            }
        }
        let (pointers, target, frames, walk) = (FIRST_POINTERS, Label(0, 0), Vec::new(), Walk::default());
        let locality = pick(rng, &[1, 1, 8, 200]);
        let mut walker =
            Walker { rng, locality, program, code, labels, pointers, bits: 0, target, frames, on_stack: 1, walk };
        let mut next = Some(0);
        while let Some(at) = next {
            next = walker.run(at);
        }
        walker.walk
    }
}

impl Walker<'_> {
    /// Runs an instruction with its delay slot, and gives the next unless the program has ended.
    fn run(&mut self, at: usize) -> Option<usize> {
        let ((function, Instruction { effects, .. }), has_slots) = (self.code[at], self.program.isa.is_mips());
        if let [Effect::Repeat(rounds), round @ ..] = &effects[..] {
            (0..*rounds).for_each(|_| self.step(at, round).flow = Flow::Conditional { taken: true });
            self.step(at, &[]).flow = Flow::Conditional { taken: false };
            return Some(at + 1);
        }
        self.step(at, effects);
        let after = at + 1 + usize::from(has_slots);
        let destination = |label: &Option<Label>| self.labels[&label.unwrap_or(self.target)];
        let computed = |label: &Option<Label>| label.is_none().then(|| destination(label));
        let (flow, next, runs_slot) = match effects.last() {
            Some(Effect::Exit) => return None,
            Some(&Effect::Branch { mask, if_set, target, is_likely }) => {
                let taken = (self.bits & mask != 0) == if_set;
                (Flow::Conditional { taken }, if taken { self.labels[&target] } else { after }, taken || !is_likely)
            }
            Some(Effect::Jump(label)) => (Flow::Jump { computed: computed(label) }, destination(label), true),
            Some(Effect::Call(label)) => {
                (Flow::Call { computed: computed(label), returns_to: after }, destination(label), true)
            }
            Some(Effect::Return) => {
                let to = self.frames.last().unwrap().0;
                (Flow::Return { to }, to, true)
            }
            _ => return Some(at + 1),
        };
        self.walk.steps.last_mut().unwrap().flow = flow;
        if has_slots && runs_slot {
            self.step(at + 1, &self.code[at + 1].1.effects);
        }
        self.follow(flow, function, self.code[next].0);
        Some(next)
    }

    fn follow(&mut self, flow: Flow, from: usize, to: usize) {
        match flow {
            Flow::Return { .. } => return self.on_stack = self.frames.pop().unwrap().1,
            Flow::Call { returns_to, .. } => self.frames.push((returns_to, self.on_stack)),
            _ if from == to => return,
            _ => {}
        }
        self.on_stack |= 1 << to;
        *self.walk.calls.entry(format!("{}>{}", Program::name(from), Program::name(to))).or_default() += 1;
    }

    fn step(&mut self, instruction: usize, effects: &[Effect]) -> &mut Step {
        let mut accesses = Vec::new();
        for effect in effects {
            match *effect {
                Effect::Take(ref word) => self.choose(word, self.code[instruction].0),
                Effect::Add(pointer, amount) => {
                    self.pointers[pointer] = self.pointers[pointer].strict_add_signed(amount)
                }
                Effect::Access(kind, pointer, displacement, size) => {
                    accesses.push((kind, self.pointers[pointer].strict_add_signed(displacement), size));
                }
                _ => {}
            }
        }
        let (function, on_stack) = (self.code[instruction].0, self.on_stack);
        self.walk.steps.push(Step { instruction, accesses, function, on_stack, ..Step::default() });
        self.walk.steps.last_mut().unwrap()
    }

    fn choose(&mut self, word: &Word, function: usize) {
        let (is_long, exit) = (self.walk.steps.len() > LENGTH, self.program.functions.len() - 1);
        let text = match word {
            Word::Address(pointer) => {
                self.pointers[*pointer] = self.address();
                self.pointers[*pointer].to_string()
            }
            Word::Bits(percent) => {
                self.bits =
                    self.rng.u32(..) & self.rng.u32(..) & !1 | u32::from(!is_long && self.rng.u8(..100) < *percent);
                self.bits.to_string()
            }
            Word::Target(labels) => {
                self.target = match pick(self.rng, labels) {
                    label @ Label(within, 1..) if within == function => label,
                    _ if is_long => Label(exit, 0),
                    _ if self.frames.len() > DEEPEST => Label(exit - 1, 0),
                    label => label,
                };
                self.target.to_string()
            }
        };
        self.walk.tape.push(text);
    }

    /// One that is likely to hit, to clash with another, to be at the end of a page, or to miss.
    fn address(&mut self) -> u64 {
        let (rng, other) = (&mut *self.rng, self.pointers[..TAPE].to_vec());
        let offset = match rng.u32(..8) {
            choice if choice < 3 || !one_in(rng, self.locality) => rng.u64(..600),
            3 | 4 => pick(rng, &other) - ARENA + rng.u64(..100),
            5 => rng.u64(..12) << rng.u32(10..17),
            6 => 4096 * rng.u64(1..20) - rng.u64(..24),
            _ => rng.u64(..),
        };
        ARENA + (offset & 0xf_fff8)
    }
}
