//! The MIPS cores, each with the figures of one real chip. `docs/accuracy.md` says where each figure comes from.

use std::rc::Rc;

use pwb_counters::pmu::Pmu;
use pwb_counters::settings::{Domain, Setting, SettingError, Settings};
use pwb_counters::trace::Policy;
use pwb_counters::{Isa, Model, cache, usage};
use pwb_emu::arch::{Core, Processor};

use crate::cp0::{Cp0, Family};
use crate::decode::MipsDecoder;
use crate::emulate::Mips;
use crate::events;
use crate::model::{self, LONGEST_ISSUE_QUEUE, LONGEST_QUEUE, MOST_CONTEXTS};

/// In the order of [`CORES`].
const FAMILIES: [Family; 4] = [Family::Mips34K, Family::Mips24K, Family::InterAptiv, Family::Mips74K];

const fn core<const INDEX: usize>(name: &'static str, summary: &'static str, settings: fn() -> Settings) -> Core {
    let build = |settings: &Settings, isa| build(FAMILIES[INDEX], settings, isa);
    Core { name, summary, isas: &[Isa::Mips, Isa::Mipsel], settings, build }
}

/// The cores; the first is the default.
pub const CORES: [Core; 4] = [
    core::<0>("mips34k", "MIPS 34K as in the Lantiq VR9, with an FPU added", || settings(0, "32K", "0", "500")),
    core::<1>("mips24k", "MIPS 24K as in the Atheros AR7161, with an FPU added", || settings(1, "64K", "0", "680")),
    core::<2>("interaptiv", "One interAptiv core of the Lantiq GRX350, with an FPU added", || {
        settings(2, "32K", "256K", "800")
    }),
    core::<3>("mips74k", "MIPS 74K as in the Atheros AR9344, with an FPU added", || settings(3, "64K", "0", "560")),
];

/// The design of one of [`CORES`].
pub fn family(core: &Core) -> Family {
    FAMILIES[CORES.iter().position(|known| known.name == core.name).expect("the core is a MIPS core")]
}

const CYCLES: Domain = Domain::Number(0, 10_000);
const LATENCY: Domain = Domain::Number(1, 1_000);
const QUEUE: Domain = Domain::Number(1, LONGEST_QUEUE as u64);
const ISSUE_QUEUE: Domain = Domain::Number(0, LONGEST_ISSUE_QUEUE as u64);

/// Each setting with its defaults, in the order of [`CORES`].
#[rustfmt::skip]
const SETTINGS: &[(&str, [&str; 4], Domain, &str)] = &[
    ("tcs", ["4", "1", "6", "1"], Domain::Number(1, MOST_CONTEXTS as u64), "Hardware thread contexts"),
    ("vpes", ["2", "1", "2", "1"], Domain::Number(1, 2), "Virtual processors that they are spread over"),
    ("policy", ["round-robin"; 4], Domain::Choice(Policy::NAMES), "Which of the contexts that are ready issues"),
    ("tc.run_ahead", ["1024"; 4], Domain::Number(16, 4096), "Instructions that a context may execute before they are timed"),
    ("l2.latency", ["12"; 4], CYCLES, "Cycles that the second level adds to a miss"),
    ("memory.latency", ["60", "60", "60", "87"], CYCLES, "Cycles that memory adds to a miss"),
    ("memory.open_row_saving", ["0", "0", "0", "22"], CYCLES, "Cycles less for the line after the last one read"),
    ("memory.line_read", ["16", "16", "16", "21"], CYCLES, "Cycles for which reading a line holds the bus"),
    ("memory.line_write", ["16", "16", "16", "46"], CYCLES, "Cycles for which writing a line back holds the bus"),
    ("memory.load_queue", ["4"; 4], QUEUE, "Accesses that can wait for a line"),
    ("memory.fill_queue", ["4"; 4], QUEUE, "Lines that can be on their way"),
    ("memory.stores", ["merge", "merge", "merge", "queue"], Domain::Choice(&["merge", "queue"]),
        "Whether a store that misses merges into the line or waits in the load queue"),
    ("itlb.entries", ["4"; 4], Domain::Number(1, 64), "Pages in the instruction micro-TLB"),
    ("dtlb.entries", ["8", "8", "8", "0"], Domain::Number(0, 64), "Pages in the data micro-TLB, or 0 for none"),
    ("jtlb.entries", ["16", "16", "32", "32"], Domain::Number(1, 64), "Pairs of pages in the main TLB"),
    ("tlb.micro_miss", ["3"; 4], CYCLES, "Cycles for a miss in a micro-TLB"),
    ("tlb.refill", ["40", "40", "40", "96"], CYCLES, "Cycles for the kernel to refill the main TLB"),
    ("fetch.bytes", ["8", "8", "8", "16"], Domain::Size(4, 64), "Code fetched in a cycle"),
    ("fetch.lead", ["5", "5", "5", "4"], Domain::Number(0, 64), "Cycles that fetching can run ahead"),
    ("fetch.taken_branch", ["3", "3", "3", "4"], LATENCY, "Cycles from fetching a taken branch to fetching its target"),
    ("branch.predictor", ["bimodal", "bimodal", "bimodal", "majority"], Domain::Choice(&["bimodal", "majority"]),
        "One table of two-bit counters, or a vote of three"),
    ("branch.entries", ["512", "512", "512", "256"], Domain::Number(1, 1 << 20), "Counters in each table"),
    ("branch.return_stack", ["4", "4", "4", "8"], Domain::Number(0, 256), "Entries in the return stack"),
    ("branch.targets", ["0", "0", "0", "64"], Domain::Number(0, 1 << 16), "Remembered targets of computed jumps"),
    ("branch.penalty", ["5", "4", "5", "12"], CYCLES, "Cycles lost to a wrong prediction"),
    ("branch.penalty_mips16", ["2"; 4], CYCLES, "Cycles more in MIPS16 code"),
    ("pipeline.issue_queue", ["0", "0", "0", "6"], ISSUE_QUEUE,
        "Instructions that can wait for each of two pipes, or 0 for one pipe in order"),
    ("latency.logic", ["1"; 4], LATENCY, "Cycles to a dependent instruction from logic, moves and short left shifts"),
    ("latency.arithmetic", ["1", "1", "1", "2"], LATENCY, "From addition, other shifts, bit fields and constants"),
    ("latency.conditional_move", ["1", "1", "1", "4"], LATENCY, "From movn and movz"),
    ("latency.load", ["2", "2", "2", "3"], LATENCY, "From a load that hits"),
    ("latency.mfc0", ["3"; 4], LATENCY, "From mfc0 and rdhwr"),
    ("latency.mul", ["5", "5", "5", "7"], LATENCY, "From mul"),
    ("latency.mul_window", ["5", "5", "5", "0"], CYCLES, "Cycles in which at most three mul can issue"),
    ("latency.mult", ["1", "1", "1", "4"], LATENCY, "From mult and madd to mfhi or mflo"),
    ("latency.madd_chain", ["1"; 4], LATENCY, "From mult and madd to another madd"),
    ("latency.mfhi", ["5", "5", "5", "7"], LATENCY, "From mfhi and mflo"),
    ("latency.mthi", ["2", "2", "2", "7"], LATENCY, "From mthi and mtlo"),
    ("latency.divide", ["31", "31", "31", "50"], LATENCY, "From a division to mfhi or mflo"),
    ("latency.divide_per_byte", ["8"; 4], CYCLES, "Cycles less for each unused byte of the dividend"),
    ("latency.dsp", ["1", "1", "1", "2"], LATENCY, "From DSP arithmetic"),
    ("latency.dsp_saturating", ["2", "2", "2", "3"], LATENCY, "From saturating DSP arithmetic"),
    ("latency.dsp_mac", ["1", "1", "1", "6"], LATENCY, "From a DSP multiply-add"),
    ("latency.dsp_mac_saturating", ["1", "1", "1", "7"], LATENCY, "From a saturating DSP multiply-add"),
    ("fpu", ["half"; 4], Domain::Choice(&["none", "half", "full"]), "The FPU's clock as a part of the core's"),
    ("fpu.load", ["3", "3", "3", "4"], LATENCY, "FPU cycles to a dependent instruction from a load"),
    ("fpu.transfer", ["2"; 4], LATENCY, "From mtc1 and mfc1"),
    ("fpu.add", ["4"; 4], LATENCY, "From addition, moves and conversions to a wider format"),
    ("fpu.compare", ["2", "2", "2", "4"], LATENCY, "From a comparison"),
    ("fpu.to_integer", ["5", "5", "5", "4"], LATENCY, "From a conversion to an integer"),
    ("fpu.to_single", ["6", "6", "6", "4"], LATENCY, "From a conversion of a double to a single"),
    ("fpu.multiply_single", ["4"; 4], LATENCY, "From mul.s and madd.s"),
    ("fpu.multiply_double", ["5"; 4], LATENCY, "From mul.d and madd.d"),
    ("fpu.divide_single", ["17"; 4], LATENCY, "From div.s, sqrt.s and rsqrt.s"),
    ("fpu.divide_double", ["32"; 4], LATENCY, "From div.d and sqrt.d"),
    ("fpu.recip_single", ["13"; 4], LATENCY, "From recip.s"),
    ("fpu.recip_double", ["25"; 4], LATENCY, "From recip.d"),
    ("fpu.rsqrt_double", ["35"; 4], LATENCY, "From rsqrt.d"),
    ("trap.fpu", ["400"; 4], CYCLES, "Cycles for the kernel to emulate a floating-point instruction if fpu=none"),
    ("trap.unaligned", ["320"; 4], CYCLES, "Cycles for the kernel to carry out an unaligned access"),
    ("pmu.counters", ["2", "2", "2", "4"], Domain::Number(2, 4), "Performance counters that a program can use"),
];

fn settings(column: usize, icache: &str, l2: &str, megahertz: &str) -> Settings {
    let caches = cache::settings([[icache, "4", "32"], ["32K", "4", "32"], [l2, "8", "32"]]);
    let others =
        SETTINGS.iter().map(|&(key, defaults, domain, meaning)| Setting::new(key, defaults[column], domain, meaning));
    [Core::clock(megahertz)].into_iter().chain(caches).chain(others).chain([usage::setting(), Pmu::setting()]).collect()
}

fn build(family: Family, settings: &Settings, isa: Isa) -> Result<Processor, SettingError> {
    let decoder = MipsDecoder { big_endian: isa.is_big_endian() };
    if settings.number("tcs") > 1 && matches!(family, Family::Mips24K | Family::Mips74K) {
        return Err(SettingError::Impossible("this core has no hardware threads; mips34k and interaptiv have".into()));
    }
    let (simulator, model) = model::build(settings, decoder)?;
    let counters = (1 << settings.number("pmu.counters")) - 1;
    let pmu = Rc::new(Pmu::new(counters, events::of(family), model.events(), settings));
    Ok(Processor {
        isa,
        decoder: Box::new(decoder),
        arch: Box::new(Mips { decoder, cp0: Cp0::new(family, settings, decoder, pmu.clone()) }),
        simulator: Some(Box::new(simulator)),
        model: Box::new(model),
        pmu,
        contexts: settings.number("tcs") as usize,
        run_ahead: settings.number("tc.run_ahead"),
        megahertz: settings.number(Core::CLOCK),
    })
}
