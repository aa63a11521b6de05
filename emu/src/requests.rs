//! What a guest asks through Valgrind's client requests, or a user from outside: regions, parts and instrumentation.

use pwb_counters::ThreadId;
use pwb_counters::regions::{Request, Rule};
use pwb_counters::trace::{Notice, Step};

use crate::Machine;
use crate::arch::ClientRequest;

const RUNNING_ON_VALGRIND: u64 = 0x1001;
const CALLGRIND: u64 = 0x4354_0000;
const CACHEGRIND: u64 = 0x4347_0000;

/// The most bytes of a label that are kept.
const LONGEST_LABEL: usize = 1024;

impl Machine {
    /// Answers the client request that `step` ends, and gives what it asks of the counts.
    pub(crate) fn read_request(&mut self, step: &Step, convention: &ClientRequest) -> Option<Request> {
        let (isa, space) = (self.isa(), self.threads[self.loaded.index()].space);
        let (pointer, mut space) = (self.engine.get(convention.pointer), self.memory.space(space));
        let mut before = vec![0; convention.preamble.len()];
        space.read(step.address.wrapping_sub(before.len() as u64), &mut before).ok()?;
        (before == convention.preamble).then_some(())?;

        let size = isa.pointer_size();
        let code = space.read_number(pointer, size, isa.is_big_endian())?;
        let argument = space.read_number(pointer.wrapping_add(size as u64), size, isa.is_big_endian())?;
        let request = match (code & !0xffff, code & 0xffff) {
            _ if code == RUNNING_ON_VALGRIND => None,
            (CALLGRIND, 0) => Some(Request::Dump("CALLGRIND_DUMP_STATS".into())),
            (CALLGRIND, 1) => Some(Request::Zero),
            (CALLGRIND, 2) => Some(Request::ToggleCollect),
            (CALLGRIND, 3) => {
                let byte = |offset| Some(space.read_number(argument.wrapping_add(offset), 1, false)? as u8);
                let label: Vec<_> = (0..LONGEST_LABEL as u64).map_while(byte).take_while(|&it| it != 0).collect();
                Some(Request::Dump(String::from_utf8_lossy(&label).into()))
            }
            (CALLGRIND, 4) | (CACHEGRIND, 0) => Some(Request::Instrument(true)),
            (CALLGRIND, 5) | (CACHEGRIND, 1) => Some(Request::Instrument(false)),
            _ => return None,
        };
        self.engine.set(convention.result, (code == RUNNING_ON_VALGRIND).into());
        request
    }

    /// Carries out a thread's request, or the user's, which is for all threads.
    pub fn request(&mut self, from: Option<ThreadId>, request: Request) {
        let instrument = match request {
            Request::Instrument(is_on) if is_on == self.is_instrumented() => return,
            Request::Instrument(is_on) => Some(is_on),
            _ => None,
        };
        match from.filter(|_| instrument.is_none()) {
            Some(thread) => self.catch_up_with(thread),
            None => self.catch_up_with_all(),
        }
        if let Some(is_on) = instrument {
            self.set_interleaved(false);
            self.feed.set_modelled(is_on, &mut self.translator.new_paths);
            self.note_untimed();
        }
        let other_cycles = self.idle_cycles().saturating_add(self.open_cycles());
        self.notify(Notice::Request { from, request, other_cycles });
    }

    /// Whether the model hears what runs.
    pub fn is_instrumented(&self) -> bool {
        self.feed.is_modelled()
    }

    /// The rules whose functions have not run while instrumentation was on.
    pub fn unmet_rules(&mut self) -> Vec<Rule> {
        if !self.options.collection.rules.is_empty() {
            self.catch_up_with_all();
            drop(self.model());
        }
        let is_unmet = |rule: &&Rule| !self.translator.marks.values().flatten().any(|mark| mark.has_met(rule));
        self.options.collection.rules.iter().filter(is_unmet).cloned().collect()
    }

    /// The names of all functions, run or not, in the files of which some code has run.
    pub fn function_names(&self) -> Vec<String> {
        self.translator.catalog.all_function_names()
    }
}
