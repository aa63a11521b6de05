//! A row of a core's table of hardware events.

use std::fmt;

/// Some of a core's counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counters {
    /// A bit for each.
    pub mask: u32,
    /// What the core's manual calls them.
    pub name: &'static str,
}

/// Whose work an event counts on a core with hardware threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// That of the thread contexts that the counter selects.
    Tc,
    /// That of their virtual processor.
    Vpe,
    /// That of the whole core.
    Processor,
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tc => "tc",
            Self::Vpe => "vpe",
            Self::Processor => "processor",
        })
    }
}

/// Something that the real core can count.
#[derive(Clone, Copy, Debug)]
pub struct HardwareEvent {
    /// What it counts.
    pub name: &'static str,
    /// The counters that can count it.
    pub counters: Counters,
    /// Its number in the manual, if it has one.
    pub number: Option<u32>,
    /// Its raw code for perf, if it has one.
    pub code: Option<u32>,
    /// The bits of a raw code that matter.
    pub code_mask: u32,
    /// Its scope.
    pub reach: Reach,
    /// The generic and cache events of perf that stand for it.
    pub perf_names: &'static [&'static str],
    /// Its value in stored events, as `a + b - c`. Nothing if it is not modelled.
    pub equals: Option<&'static str>,
    /// It is modelled only where this setting is not zero.
    pub needs: Option<&'static str>,
}

impl HardwareEvent {
    /// An event of the whole core that has no number and is not modelled.
    pub const fn new(counters: Counters, name: &'static str) -> Self {
        let reach = Reach::Processor;
        Self {
            name,
            counters,
            number: None,
            code: None,
            code_mask: 0,
            reach,
            perf_names: &[],
            equals: None,
            needs: None,
        }
    }

    /// Sets [`Self::number`], [`Self::code`] and [`Self::code_mask`].
    pub const fn numbered(self, number: u32, code: u32, code_mask: u32) -> Self {
        Self { number: Some(number), code: Some(code), code_mask, ..self }
    }

    /// Sets [`Self::equals`].
    pub const fn is(self, sum: &'static str) -> Self {
        Self { equals: Some(sum), ..self }
    }

    /// Sets [`Self::needs`].
    pub const fn given(self, setting: &'static str) -> Self {
        Self { needs: Some(setting), ..self }
    }

    /// Sets [`Self::perf_names`].
    pub const fn perf(self, perf_names: &'static [&'static str]) -> Self {
        Self { perf_names, ..self }
    }

    /// Its raw code as `perf stat -e` takes it.
    pub fn raw_name(&self) -> Option<String> {
        self.code.map(|code| format!("r{code:x}"))
    }

    pub(super) fn has_code(&self, code: u64) -> bool {
        self.code == Some(code as u32 & self.code_mask)
    }
}

/// Names it in a message.
impl fmt::Display for HardwareEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.raw_name() {
            Some(raw) => write!(f, "event {raw} ({})", self.name),
            None => write!(f, "the event for {}", self.name),
        }
    }
}
