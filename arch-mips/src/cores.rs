//! The MIPS cores, each with the figures of one real chip.

use pwb_counters::settings::{SettingError, Settings};
use pwb_counters::simple::SimpleModel;
use pwb_counters::{Isa, cache};
use pwb_emu::arch::{Core, Processor};

use crate::decode::MipsDecoder;
use crate::emulate::Mips;

const fn core(name: &'static str, summary: &'static str, settings: fn() -> Settings) -> Core {
    Core { name, summary, isas: &[Isa::Mips, Isa::Mipsel], settings, build }
}

/// The cores; the first is the default.
pub const CORES: [Core; 4] = [
    core("mips34k", "MIPS 34K as in the Lantiq VR9", || settings("32K", "0", "5", "500")),
    core("mips24k", "MIPS 24K as in the Atheros AR7161", || settings("64K", "0", "4", "680")),
    core("mips74k", "MIPS 74K as in the Atheros AR9344", || settings("64K", "0", "10", "560")),
    core("interaptiv", "One interAptiv core of the Lantiq GRX350", || settings("32K", "256K", "5", "800")),
];

fn settings(icache: &str, l2: &str, mispredict: &str, megahertz: &str) -> Settings {
    let caches = cache::settings([[icache, "4", "32"], ["32K", "4", "32"], [l2, "8", "32"]]);
    caches.chain(SimpleModel::settings(["12", "60", mispredict])).chain([Core::clock(megahertz)]).collect()
}

fn build(settings: &Settings, isa: Isa) -> Result<Processor, SettingError> {
    let decoder = MipsDecoder { big_endian: isa.is_big_endian() };
    Ok(Processor {
        isa,
        decoder: Box::new(decoder),
        arch: Box::new(Mips { decoder }),
        model: Box::new(SimpleModel::new(settings)?),
        megahertz: settings.number(Core::CLOCK),
    })
}
