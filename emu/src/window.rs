//! The machine's part in recording a window of the pipeline: the time that the model does not see, and the names.

use std::collections::BTreeSet;

use pwb_counters::pipeline::{Diagram, Listing, Span, Window};
use pwb_counters::profile::{Code, Instruction};
use pwb_counters::trace::Notice;

use crate::Machine;
use crate::arch::Decoder;

impl Machine {
    /// The window that was asked for, and whether the function that it waits for, if any, has run.
    pub fn window(&self) -> Option<(Window, bool)> {
        let window = self.options.window.clone()?;
        let is_met = window.function().is_none() || self.translator.has_met_window;
        Some((window, is_met))
    }

    /// Says that time has passed without the model, whose clock would otherwise fall behind the run's.
    pub(crate) fn note_untimed(&mut self) {
        if self.options.window.is_some() {
            self.notify(Notice::Untimed(self.idle_cycles().saturating_add(self.feed.unmodelled)));
        }
    }
}

/// Adds the instructions to what was recorded.
pub(crate) fn diagram(spans: Vec<Span>, code: &Code, decoder: &dyn Decoder) -> Diagram {
    let instructions = BTreeSet::from_iter(spans.iter().map(|span| span.instruction));
    let listings = instructions.into_iter().map(|id| {
        let Instruction { function, address, bytes, compressed, line, .. } = code.instructions[id.index()];
        let listing = Listing {
            function_id: function,
            function: code.functions[function.index()].name.clone(),
            address,
            text: decoder.disassemble(&bytes, address, compressed),
            line: line.map(|line| (code.files[line.file.index()].clone(), line.number)),
        };
        (id, listing)
    });
    Diagram { code: listings.collect(), spans }
}
