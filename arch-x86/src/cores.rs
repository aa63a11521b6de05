//! The x86 cores. They have Callgrind's caches and predictors, and count by its rules.

use std::rc::Rc;

use pwb_counters::pmu::{Pmu, Sum};
use pwb_counters::settings::{SettingError, Settings};
use pwb_counters::simple::{self, SimpleModel};
use pwb_counters::{Isa, Model, cache};
use pwb_emu::arch::{Core, Processor};

use crate::decode::X86Decoder;
use crate::emulate::X86;
use crate::events::EVENTS;
use crate::monitoring::{COUNTERS, Monitoring};

/// The cores; the first that runs a program is its default.
pub const CORES: [Core; 2] = [
    Core {
        name: "x86-64",
        summary: "64-bit x86 up to SSE4.2, counted as Callgrind does",
        isas: &[Isa::X86_64],
        settings,
        build,
    },
    Core {
        name: "x86",
        summary: "32-bit x86 up to SSE4.2, counted as Callgrind does",
        isas: &[Isa::I386],
        settings,
        build,
    },
];

fn settings() -> Settings {
    let caches = cache::settings([["32K", "8", "64"], ["32K", "8", "64"], ["8M", "16", "64"]]);
    caches.chain(SimpleModel::settings()).chain([Core::clock("2000"), Pmu::setting()]).collect()
}

fn build(settings: &Settings, isa: Isa) -> Result<Processor, SettingError> {
    let long_mode = isa == Isa::X86_64;
    let model = SimpleModel::new(settings)?;
    let (mut events, stored) = (EVENTS.to_vec(), model.events());
    // Only a simulation that is off excuses a missing event. Otherwise it is a mistake in the table.
    if !settings.is_on(simple::CACHES) || !settings.is_on(simple::BRANCHES) {
        events.iter_mut().for_each(|it| it.equals = it.equals.filter(|sum| Sum::parse(sum, &stored).is_some()));
    }
    let pmu = Rc::new(Pmu::new((1 << COUNTERS) - 1, events, stored, settings));
    Ok(Processor {
        isa,
        decoder: Box::new(X86Decoder { long_mode, counts_accesses: settings.is_on(simple::CACHES) }),
        arch: Box::new(X86 { long_mode, monitoring: Monitoring::new(pmu.clone()) }),
        simulator: None,
        model: Box::new(model),
        pmu,
        contexts: 1,
        run_ahead: 0,
        megahertz: settings.number(Core::CLOCK),
    })
}
