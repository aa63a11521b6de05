//! What the counter monitor saw of a run: events that took turns on the counters, and samples of where the TCs were.

use crate::FunctionId;

/// The results of the monitor.
#[derive(Clone, Debug, Default)]
pub struct Monitoring {
    /// How it ran.
    pub session: Session,
    /// Those of the processor and then of each TC, in the order of their turns.
    pub readings: Vec<Reading>,
    /// In the order in which they were taken.
    pub samples: Vec<Sample>,
}

/// The clock and the pace of the monitor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Session {
    /// The core's clock.
    pub megahertz: u64,
    /// The mean length of a turn.
    pub interval_microseconds: u64,
    /// The cycles in which the core ran. Turns are measured in these.
    pub running_cycles: u64,
    /// Those and the idle ones.
    pub elapsed_cycles: u64,
    /// How many turns there were, the unfinished last one included.
    pub turns: u64,
    /// Samples were kept from one turn in so many.
    pub sampled_every: u64,
}

/// One hardware event of one TC, or of the processor.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// None for the processor.
    pub tc: Option<u32>,
    /// Its pair's place in the rotation.
    pub pair: u32,
    /// Its raw code, as perf takes it.
    pub code: String,
    /// What it counts.
    pub name: String,
    /// Its value in stored events, if it is modelled.
    pub equals: Option<String>,
    /// It counts the misses among what the other event of its pair counts.
    pub is_misses: bool,
    /// How many turns it had.
    pub turns: u64,
    /// How long they lasted.
    pub cycles: u64,
    /// Its count in those turns, if it is modelled and had any.
    pub counted: Option<u64>,
    /// That count scaled to the whole run.
    pub estimate: Option<u64>,
    /// Its count in the whole run, if it is modelled.
    pub exact: Option<u64>,
}

impl Reading {
    /// How far off the estimate is, as a fraction of the exact count.
    pub fn error(&self) -> Option<f64> {
        let (estimate, exact) = (self.estimate?, self.exact.filter(|&exact| exact != 0)?);
        Some((estimate as f64 - exact as f64) / exact as f64)
    }
}

/// Where one TC was at the end of a turn. `Place` says what is at an address.
#[derive(Clone, Copy, Debug)]
pub struct Sample<Place = (FunctionId, u64)> {
    /// When, idle cycles included.
    pub cycle: u64,
    /// The TC.
    pub tc: u32,
    /// The address of its next instruction.
    pub pc: u64,
    /// The function there and the address in its object, if it is code.
    pub place: Option<Place>,
    /// The register that holds the return address.
    pub ra: u64,
    /// The same for the call that would return there.
    pub caller: Option<Place>,
}
