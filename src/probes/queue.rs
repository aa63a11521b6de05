//! Holds each hit until the model has timed it, and then writes it to the log.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;

use pwb_counters::stamp::Stamp;
use pwb_emu::inspect::Pause;
use pwb_store::{Clocks, Hit, HitLog, HitWriter};

/// Asking for stamps waits for the model, so they are asked for in batches, as large as stay in the host's cache.
const BATCH: u64 = 1 << 10;

/// The clocks at the start of a span. They are filled in before any later hit of its thread is written.
pub type Start = Rc<Cell<Clocks>>;

/// What is done with a reading of the clocks once it is complete.
pub enum Use {
    /// It is that of a hit, which may end a span.
    Hit(Hit, Option<Start>),
    Start(Start),
}

#[derive(Default)]
pub struct Queue {
    /// By ticket, from `first_ticket` on; each with whether its cycles are known.
    readings: VecDeque<(Clocks, bool)>,
    first_ticket: u64,
    /// In order, each with its ticket.
    uses: VecDeque<(u64, Use)>,
    /// The present pause has the last ticket.
    has_ticket: bool,
    writer: HitWriter,
    failure: Option<io::Error>,
}

impl Queue {
    fn next_ticket(&self) -> u64 {
        self.first_ticket + self.readings.len() as u64
    }

    /// Adds a use of the clocks as they are before the paused instruction.
    pub fn push(&mut self, pause: &mut Pause, usage: Use) {
        if !std::mem::replace(&mut self.has_ticket, true) {
            pause.stamp(self.next_ticket());
            let (instructions, thread_instructions) =
                (pause.instructions(), pause.thread_info(pause.thread()).instructions);
            self.readings.push_back((Clocks { instructions, thread_instructions, ..Clocks::default() }, false));
        }
        self.uses.push_back((self.next_ticket() - 1, usage));
    }

    pub fn end_pause(&mut self, pause: &mut Pause) {
        if std::mem::take(&mut self.has_ticket) && self.next_ticket().is_multiple_of(BATCH) {
            self.write(&pause.take_stamps());
        }
    }

    /// Writes the hits up to the first that has not been timed.
    fn write(&mut self, stamps: &[Stamp]) {
        for stamp in stamps {
            let (clocks, is_timed) = &mut self.readings[(stamp.ticket - self.first_ticket) as usize];
            (clocks.cycles, clocks.thread_cycles, *is_timed) = (stamp.cycles, stamp.thread_cycles, true);
        }
        while let Some(&(clocks, true)) = self.readings.front() {
            while self.uses.front().is_some_and(|(ticket, _)| *ticket == self.first_ticket) {
                match self.uses.pop_front().map(|(_, usage)| usage) {
                    Some(Use::Start(start)) => start.set(clocks),
                    Some(Use::Hit(hit, start)) if self.failure.is_none() => {
                        let hit = Hit { clocks, span: start.map(|start| clocks.since(start.get())), ..hit };
                        self.failure = self.writer.push(&hit).err();
                    }
                    _ => {}
                }
            }
            self.readings.pop_front();
            self.first_ticket += 1;
        }
    }

    /// Takes the stamps that were left at the end of the run.
    pub fn finish(mut self, stamps: &[Stamp]) -> io::Result<HitLog> {
        self.write(stamps);
        assert!(self.uses.is_empty(), "the model has timed every hit");
        self.failure.map_or_else(|| self.writer.finish(), Err)
    }
}
