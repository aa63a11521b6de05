//! The run loop: fills the trace from the engine, and carries out the instructions that the engine leaves.
//!
//! A slice, an alarm or a limit ends after an exact number of instructions, or one more if that is a delay slot.
//! Where chunks and blocks end therefore never shows in a count.

use std::sync::atomic::Ordering;

use pwb_counters::profile::Encoding;
use pwb_counters::trace::{Operand, OperandKind, Step};
use pwb_counters::{PathId, ThreadId};

use crate::arch::{Cause, Emulation, Hardware};
use crate::inspect::{Access, Arrival, Inspected};
use crate::unicorn::{Engine, Guest, Return};
use crate::{Cpu, Fault, Halt, Machine, Refusal, Space, Stop};

impl Machine {
    /// Runs the assigned threads, of which there must be one, until one of them needs the operating system.
    pub fn run(&mut self) -> (ThreadId, Stop) {
        self.deferred = None;
        loop {
            self.run_errands();
            self.let_observer_look();
            let thread = self.choose_context();
            match self.refill(thread) {
                Some(Stop::Fault(Fault::Access(bad))) if bad.cause == Refusal::OutOfMemory => {
                    return (thread, Stop::Halt(Halt::OutOfMemory));
                }
                Some(Stop::Fault(fault)) if !self.announce_fault(thread, fault) => {}
                Some(stop) => return (thread, stop),
                None => {}
            }
        }
    }

    /// Adds at most one chunk of the current context's instructions to the trace.
    fn refill(&mut self, thread: ThreadId) -> Option<Stop> {
        self.options.watch.instructions.store(self.instructions, Ordering::Relaxed);
        let allowed = self.options.max_instructions.map_or(u64::MAX, |most| most.saturating_sub(self.instructions));
        if let Some(halt) = self.reason_to_halt().or((allowed == 0).then_some(Halt::InstructionLimit)) {
            return Some(Stop::Halt(halt));
        }
        if self.alarm(thread).take_if(|left| *left == 0).is_some() {
            return Some(Stop::Alarm);
        }
        if self.slice_left(self.context) == 0 {
            return Some(Stop::SliceEnded);
        }
        self.enter_context(thread);
        let is_interleaved = self.feed.is_interleaved();
        let bound =
            if is_interleaved { self.run_ahead_now() } else { self.until_observer_looks().min(self.turn_unmodelled()) };
        let budget = [allowed, self.alarm(thread).unwrap_or(u64::MAX), bound]
            .into_iter()
            .fold(self.slice_left(self.context), u64::min) as i64;

        let room = if is_interleaved { budget } else { self.feed.make_room(&mut self.translator.new_paths) };
        let mut fuel = budget.min(room);
        let (engine, guest) = self.guest();
        let returned = engine.run(guest, &mut fuel, budget <= room);
        let completed = budget.min(room) - fuel;
        self.feed.use_room(completed);
        self.count(completed);
        if is_interleaved && self.feed.chunk.len > 0 {
            // Whatever stopped the thread does so again once the timing has caught up with it.
            self.enqueue(matches!(returned, Return::Rendezvous));
            return None;
        }
        if !self.feed.chunk.marks.is_empty() {
            self.feed.enqueue(self.context, thread, &mut self.translator.new_paths);
        }
        match returned {
            Return::OutOfFuel | Return::Rendezvous => None,
            Return::Fetch(bad) => Some(Stop::Fault(Fault::Access(bad))),
            Return::Instruction { path, index, cause } => self.emulate(path, index, cause),
        }
    }

    /// The engine, and what the loaded thread's code works on.
    pub(crate) fn guest(&mut self) -> (&mut dyn Engine, Guest<'_>) {
        let (isa, idle_cycles) = (self.isa(), self.inspection.as_ref().map_or(0, |_| self.idle_cycles()));
        let guest = Guest {
            memory: &mut self.memory,
            space: self.threads[self.loaded.index()].space,
            translator: &mut self.translator,
            is_interleaved: self.feed.is_interleaved(),
            feed: &mut self.feed,
            inspected: self.inspection.as_deref_mut().map(|inspection| Inspected {
                inspection,
                threads: &mut self.threads,
                contexts: &self.contexts,
                thread: self.loaded,
                instructions: self.instructions,
                idle_cycles,
                isa,
            }),
        };
        (&mut *self.engine, guest)
    }

    fn count(&mut self, instructions: i64) {
        self.threads[self.loaded.index()].trail.instructions += instructions as u64;
        self.instructions += instructions as u64;
        self.contexts[self.context].count(instructions);
        if !self.is_instrumented() {
            self.feed.unmodelled += instructions as u64;
            self.threads[self.loaded.index()].unmodelled += instructions as u64;
        }
        if let Some(left) = self.alarm(self.loaded) {
            *left = left.saturating_sub(instructions as u64);
        }
    }

    /// Deals with instruction `index` of the block of `path`, which the engine has stopped at.
    fn emulate(&mut self, path: PathId, index: usize, cause: Cause) -> Option<Stop> {
        let step = self.translator.block(path).steps[index];
        if let Some(convention) = self.translator.decoder.client_request(&step).filter(|_| cause == Cause::Trap) {
            let (thread, request) = (self.loaded, self.read_request(&step, &convention));
            self.record_instruction(path, index, None, false);
            request.into_iter().for_each(|request| self.request(Some(thread), request));
            return None;
        }
        let mut arch = self.arch.take().expect("one instruction is emulated at a time");
        let emulation = arch.emulate(&step, cause, self);
        self.arch = Some(arch);
        let mut access = None;
        let stop = match emulation {
            Emulation::Fault(fault) => return Some(Stop::Fault(fault)),
            Emulation::Unsupported => return Some(Stop::Halt(Halt::Unsupported(self.disassemble(&step)))),
            Emulation::Defer => {
                self.deferred = Some((path, index));
                return Some(Stop::Deferred(step, cause));
            }
            Emulation::Done => None,
            Emulation::FixedUp(kind, size, address) => {
                access = Some((kind, size, address));
                None
            }
            Emulation::Noticed(lines) => (!lines.is_empty()).then_some(Stop::Notices(lines)),
            Emulation::DoneThen(fault) => Some(Stop::Fault(fault)),
            Emulation::Syscall => Some(Stop::Syscall),
        };
        self.record_instruction(path, index, access, access.is_some());
        stop
    }

    /// Counts the instruction of the last [`Stop::Deferred`] and moves past it. `access` is the kind, size and address
    /// of its load or store, if it has one.
    pub fn complete(&mut self, access: Option<(OperandKind, u16, u64)>) {
        let (path, index) = self.deferred.take().expect("an instruction was deferred");
        self.load(self.contexts[self.context].last_thread.expect("it ran on this context"));
        self.record_instruction(path, index, access, false);
    }

    /// Moves the loaded thread past an instruction that the host has carried out, and adds its record.
    fn record_instruction(
        &mut self,
        path: PathId,
        index: usize,
        access: Option<(OperandKind, u16, u64)>,
        fixed_up: bool,
    ) {
        let taken = self.engine.skip(self.translator.block(path).steps[index].bytes.len());
        let operand = access.map(|(kind, size, _)| Operand { step: 0, kind, size });
        let (single, transfer) = self.translator.single(path, index, (operand, fixed_up), taken);
        let exit = [self.engine.address(), self.engine.stack_pointer()];
        let exit = exit[exit.len() - transfer.words()..].iter().copied();
        let words: Vec<_> = access.map(|(.., address)| address).into_iter().chain(exit).collect();
        self.feed.push_record(single, &words, &mut self.translator.new_paths);
        let thread = &mut self.threads[self.loaded.index()];
        thread.trail.arrival = Arrival::By(single);
        if let (Some(inspection), Some((kind, size, address))) = (&mut self.inspection, access) {
            let access = Access { address, size, is_store: kind == OperandKind::Store };
            inspection.choices.note_access(self.loaded, thread.space, access);
        }
        self.count(1);
        if self.feed.is_interleaved() {
            self.enqueue(true);
            self.empty_queue(self.context);
        }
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
        Self::cycles(self)
    }

    fn context(&self) -> usize {
        self.context
    }

    fn context_total(&mut self, event: usize, context: usize) -> u64 {
        Self::context_total(self, event, context)
    }

    fn set_group(&mut self, context: usize, group: u8) {
        Self::set_group(self, context, group);
    }
}
