//! The performance counters that a guest can see.
//!
//! No model knows of them. A hardware event is a sum of the events that the model stores, and a counter remembers where
//! that sum stood when it was started. So a guest reads what the database holds, and counting costs nothing in between.

mod counter;
mod event;

pub use self::counter::{Counter, Source, Sum, Totals};
pub use self::event::{Counters, HardwareEvent, Reach};
use crate::settings::{Domain, Setting, Settings};
use crate::{Accuracy, Event};

/// What a guest is told when it counts in kernel mode alone.
pub const NO_KERNEL: &str = "the program counts only in kernel mode; pwb runs no kernel code, so the count stays 0";

/// What a guest is told when it asks for an interrupt.
pub const NO_INTERRUPT: &str = "the program asks for an interrupt when a counter overflows, and will not get one";

const ROTATION: &str = "pmu.rotation";

/// A core's counters and what they can count.
pub struct Pmu {
    /// A bit for each counter that there is.
    pub counters: u32,
    /// The events of the real core. Those that are not modelled with these settings equal nothing.
    pub events: Vec<HardwareEvent>,
    /// How many instructions a turn lasts when events share the counters.
    pub rotation: u64,
    stored: Vec<Event>,
}

impl Pmu {
    /// The setting that it reads.
    pub fn setting() -> Setting {
        let meaning = "Instructions in a turn when perf events outnumber the counters";
        Setting::new(ROTATION, "10000", Domain::Number(100, 1_000_000_000), meaning)
    }

    /// `stored` are the events of the model.
    pub fn new(counters: u32, mut events: Vec<HardwareEvent>, stored: Vec<Event>, settings: &Settings) -> Self {
        for event in &mut events {
            event.equals = event.equals.filter(|_| event.needs.is_none_or(|key| settings.is_on(key)));
        }
        Self { counters, events, rotation: settings.number(ROTATION), stored }
    }

    /// The event that a raw code selects.
    pub fn raw(&self, code: u64) -> Option<&HardwareEvent> {
        self.events.iter().find(|event| event.has_code(code))
    }

    /// The event that perf calls `name`.
    pub fn named(&self, name: &str) -> Option<&HardwareEvent> {
        self.events.iter().find(|event| event.perf_names.contains(&name))
    }

    /// The sum that is written as `a + b - c`, if the model has all its terms.
    pub fn sum(&self, text: &str) -> Option<Sum> {
        Sum::parse(text, &self.stored)
    }

    /// What an event counts, if it is modelled.
    pub fn sum_of(&self, event: &HardwareEvent) -> Option<Sum> {
        event.equals.map(|text| self.sum(text).unwrap_or_else(|| panic!("the model counts {text}")))
    }

    /// An event is exact if all its terms are.
    pub fn accuracy(&self, event: &HardwareEvent) -> Option<Accuracy> {
        let is_exact = self.sum_of(event)?.terms().all(|(index, _)| self.stored[index].accuracy == Accuracy::Exact);
        Some(if is_exact { Accuracy::Exact } else { Accuracy::Modelled })
    }

    /// What counter number `counter` counts when a raw code is written to it, or else what to tell the user.
    pub fn select(&self, counter: usize, code: u64) -> Result<Sum, String> {
        let event = self.raw(code).filter(|event| event.counters.mask >> counter & 1 != 0);
        let stands_still = |what: String| format!("counter {counter} stands still: {what}; see `pwb events`");
        let event = event.ok_or_else(|| stands_still(format!("this core has no event r{code:x}")))?;
        self.sum_of(event).ok_or_else(|| stands_still(format!("{event} is not modelled")))
    }
}
