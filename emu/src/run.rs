//! The run loop: fills the trace from the engine, and carries out the instructions that the engine leaves.
//!
//! A slice, an alarm or a limit ends after an exact number of instructions, or one more if that is a delay slot.
//! Where chunks and blocks end therefore never shows in a count.

use std::sync::atomic::Ordering;

use pwb_counters::profile::Encoding;
use pwb_counters::trace::{Notice, Operand, Step};
use pwb_counters::{PathId, ThreadId};

use crate::arch::{Cause, Emulation, Hardware};
use crate::translate::exit_words;
use crate::unicorn::{Guest, Return};
use crate::{Cpu, Fault, Halt, Machine, Refusal, Space, Stop};

impl Machine {
    /// Runs the assigned threads, of which there must be one, until one of them needs the operating system.
    pub fn run(&mut self) -> (ThreadId, Stop) {
        loop {
            let context = self.contexts.iter().position(|context| context.thread.is_some());
            let context = context.expect("a thread has been assigned");
            let thread = self.contexts[context].thread.unwrap_or_default();
            match self.refill(context, thread) {
                Some(Stop::Fault(Fault::Access(bad))) if bad.cause == Refusal::OutOfMemory => {
                    return (thread, Stop::Halt(Halt::OutOfMemory));
                }
                Some(stop) => return (thread, stop),
                None => {}
            }
        }
    }

    /// Adds at most one chunk of a context's instructions to the trace.
    fn refill(&mut self, context: usize, thread: ThreadId) -> Option<Stop> {
        self.options.watch.instructions.store(self.instructions, Ordering::Relaxed);
        let allowed = self.options.max_instructions.map_or(u64::MAX, |most| most.saturating_sub(self.instructions));
        if let Some(halt) = self.halted().or((allowed == 0).then_some(Halt::InstructionLimit)) {
            return Some(Stop::Halt(halt));
        }
        if self.alarm(thread).take_if(|left| *left == 0).is_some() {
            return Some(Stop::Alarm);
        }
        let allowed = allowed.min(self.alarm(thread).unwrap_or(u64::MAX));
        let budget = self.contexts[context].slice.min(allowed.try_into().unwrap_or(i64::MAX));
        if budget <= 0 {
            return Some(Stop::SliceEnded);
        }
        self.load(thread);
        if std::mem::replace(&mut self.traced, thread) != thread {
            self.notify(Notice::Switch(thread));
        }

        let room = self.feed.make_room(&mut self.translator.new_paths);
        let mut fuel = budget.min(room);
        let guest = Guest {
            memory: &mut self.memory,
            space: self.threads[thread.index()].space,
            translator: &mut self.translator,
            chunk: &mut self.feed.chunk,
        };
        let returned = self.engine.run(guest, &mut fuel, budget <= room);
        let completed = budget.min(room) - fuel;
        self.feed.use_room(completed);
        self.count(context, completed);
        match returned {
            Return::OutOfFuel => None,
            Return::Fetch(bad) => Some(Stop::Fault(Fault::Access(bad))),
            Return::Instruction { path, index, cause } => self.emulate(context, path, index, cause),
        }
    }

    fn count(&mut self, context: usize, instructions: i64) {
        self.instructions += instructions as u64;
        self.contexts[context].slice -= instructions;
        if let Some(left) = self.alarm(self.loaded) {
            *left = left.saturating_sub(instructions as u64);
        }
    }

    /// Deals with instruction `index` of the block of `path`, which the engine has stopped at.
    fn emulate(&mut self, context: usize, path: PathId, index: usize, cause: Cause) -> Option<Stop> {
        let step = self.translator.block(path).steps[index];
        let mut arch = self.arch.take().expect("one instruction is emulated at a time");
        let emulation = arch.emulate(&step, cause, self);
        self.arch = Some(arch);
        let (mut operand, mut words) = (None, Vec::new());
        let stop = match emulation {
            Emulation::Fault(fault) => return Some(Stop::Fault(fault)),
            Emulation::Unsupported => return Some(Stop::Halt(Halt::Unsupported(self.disassemble(&step)))),
            Emulation::Done => None,
            Emulation::Accessed(kind, size, address) => {
                operand = Some(Operand { step: 0, kind, size });
                words.push(address);
                None
            }
            Emulation::Noticed(lines) => (!lines.is_empty()).then_some(Stop::Notices(lines)),
            Emulation::DoneThen(fault) => Some(Stop::Fault(fault)),
            Emulation::Syscall => Some(Stop::Syscall),
        };
        let taken = self.engine.skip(step.bytes.len());
        let (single, transfer) = self.translator.single(path, index, operand, taken);
        let exit = [self.engine.address(), self.engine.stack_pointer()];
        words.extend(&exit[exit.len() - exit_words(transfer)..]);
        self.feed.push_record(single, &words, &mut self.translator.new_paths);
        self.count(context, 1);
        stop
    }

    /// Reads the bytes afresh, since Unicorn does not know how long an instruction is that it lacks.
    fn disassemble(&mut self, step: &Step) -> String {
        let mut bytes = [0; Encoding::MAX];
        let _ = self.space().read(step.address, &mut bytes);
        self.translator.decoder.disassemble(&bytes, step.address, step.compressed)
    }
}

impl Hardware for Machine {
    fn cpu(&mut self) -> &mut dyn Cpu {
        &mut *self.engine
    }

    fn space(&mut self) -> Space<'_> {
        self.memory.space(self.threads[self.loaded.index()].space)
    }

    fn cycles(&mut self) -> u64 {
        let busy = self.model().cycles();
        busy.wrapping_add(self.idle_cycles())
    }
}
