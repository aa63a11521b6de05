//! The optimised models against plain ones, on random programs and random cores.

mod forms;
mod program;
mod reference;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use fastrand::Rng;
use pwb_emu::arch::Core;

use self::program::Program;
use self::reference::{Events, Settings};
use self::walk::{DATA_ADDRESS, DATA_SIZE, TAPE_ADDRESS, Walk};
use crate::seeds::{for_each_seed, in_turn, one_in, pick};
use crate::support::*;

/// A random program, built to follow a random walk.
struct Guest {
    path: PathBuf,
    places: Vec<Range<u64>>,
    walk: Walk,
}

impl Guest {
    fn random(bench: &Bench, rng: &mut Rng, isa: Isa) -> Self {
        let program = Program::random(rng, isa);
        let walk = Walk::random(rng, &program);
        let (code, tape) = (program.assembly(rng), walk.tape.join("\n.long "));
        let source = bench.write("guest.s", format!("{code}\n.data\n.long {tape}\n.bss\n.skip {DATA_SIZE}\n"));
        let layout = format!("-Wl,-Tdata={TAPE_ADDRESS:#x},-Tbss={DATA_ADDRESS:#x}");
        let path = bench.compile(isa, &source, &[FREESTANDING, &["-g0", &layout]].concat());

        let dump = format!("--dump-section=.places={}", bench.path("places").display());
        succeed(Command::new(format!("{}-objcopy", isa.triplet())).arg(dump).arg(&path).arg(bench.path("copy")));
        let read = if isa.is_big_endian() { u32::from_be_bytes } else { u32::from_le_bytes };
        let words =
            Vec::from_iter(fs::read(bench.path("places")).unwrap().as_chunks().0.iter().map(|&word| read(word)));
        Self { path, places: words.chunks(2).map(|pair| pair[0].into()..pair[1].into()).collect(), walk }
    }

    fn run(&self, bench: &Bench, rng: &mut Rng, settings: &Settings, more: &[&str]) -> Run {
        let mut options = Vec::from_iter(settings.iter().map(|(key, value)| format!("--set={key}={value}")));
        options.push(format!("--model-thread={}", rng.bool()));
        options.extend(rng.bool().then(|| format!("--trace-chunk={}", rng.u32(64..5000))));
        let options = Vec::from_iter(options.iter().map(String::as_str).chain(more.iter().copied()));
        bench.write("options", options.join(" "));
        bench.run(&options, &self.path, &[])
    }

    /// Checks the counts of each instruction, each function and each call, for the events that a model gave each step.
    fn check(&self, run: &Run, events: &[Events], unless_seen: &[&'static str]) {
        let (mut by_address, mut by_stack) = (BTreeMap::new(), BTreeMap::new());
        for (step, events) in self.walk.steps.iter().zip(events) {
            for &event in events {
                *by_address.entry((self.places[step.instruction].start, event)).or_default() += 1;
                *by_stack.entry((step.function, step.on_stack, event)).or_insert(0) += 1;
            }
        }
        let names = BTreeSet::from_iter(by_address.keys().map(|key| key.1).chain(unless_seen.iter().copied()));
        let rows = format!("WHERE run_id = ?1 AND event IN ('{}')", Vec::from_iter(names).join("', '"));
        let expected = by_address.iter().map(|((address, event), &count)| (format!("{address:x} {event}"), count));
        let sql = format!("SELECT printf('%x %s', address, event), count FROM instruction_events {rows}");
        assert_same(run.counts(&sql), expected.collect());

        let mut expected = BTreeMap::new();
        for ((function, on_stack, event), count) in by_stack {
            let callers = (0..64).filter(|caller| on_stack >> caller & 1 != 0).map(|caller| (caller, "inclusive"));
            for (function, column) in callers.chain([(function, "self")]) {
                *expected.entry(format!("{} {column} {event}", Program::name(function))).or_default() += count;
            }
        }
        let [own, inclusive] = ["self", "inclusive"]
            .map(|column| format!("SELECT function || ' {column} ' || event, {column} FROM function_events {rows}"));
        assert_same(run.counts(&format!("{own} UNION ALL {inclusive}")), expected);
        assert_same(run.calls(), self.walk.calls.clone());
    }
}

/// A count that is missing is zero.
#[track_caller]
fn assert_same(found: BTreeMap<String, i64>, expected: BTreeMap<String, i64>) {
    let keys = BTreeSet::from_iter(found.keys().chain(expected.keys()));
    let pairs = keys.into_iter().map(|key| (key, [&found, &expected].map(|counts| *counts.get(key).unwrap_or(&0))));
    let wrong = Vec::from_iter(pairs.filter(|(_, [found, expected])| found != expected));
    assert!(wrong.is_empty(), "{} differ; [found, expected]: {:?}", wrong.len(), &wrong[..wrong.len().min(12)]);
}

fn random_caches(rng: &mut Rng) -> Settings {
    let mut settings = Settings::new();
    for (name, most_sets) in [("icache", 6), ("dcache", 6), ("l2", 9)] {
        let (ways, line) = (pick(rng, &[1, 2, 3, 4, 4, 8, 8, 12, 16]), pick(rng, &[16, 32, 32, 64, 64, 64, 128, 256]));
        let size = if name == "l2" && one_in(rng, 4) { 0 } else { (ways * line) << rng.u32(..=most_sets) };
        settings
            .extend([("size", size), ("ways", ways), ("line", line)].map(|(part, n)| (format!("{name}.{part}"), n)));
    }
    settings
}

fn choose(rng: &mut Rng, choices: &[(&str, &[u64])]) -> Settings {
    choices.iter().map(|(key, values)| (key.to_string(), pick(rng, values))).collect()
}

fn random_mips_core(rng: &mut Rng) -> Settings {
    let choices: &[(&str, &[u64])] = &[
        ("itlb.entries", &[1, 2, 4, 4, 7]),
        ("dtlb.entries", &[0, 0, 1, 3, 8, 8, 20]),
        ("jtlb.entries", &[1, 5, 16, 32, 64]),
        ("branch.entries", &[1, 16, 256, 512]),
        ("branch.return_stack", &[0, 1, 4, 8]),
        ("branch.targets", &[0, 3, 64]),
        ("memory.latency", &[0, 9, 60, 200]),
        ("memory.open_row_saving", &[0, 0, 7]),
        ("memory.load_queue", &[1, 4, 4, 9]),
        ("memory.fill_queue", &[1, 4, 4, 9]),
        ("fetch.bytes", &[4, 8, 8, 16]),
        ("fetch.lead", &[0, 5, 5, 20]),
    ];
    choose(rng, choices).into_iter().chain(random_caches(rng)).collect()
}

/// A core's defaults may have code of their own.
fn sometimes_usual(settings: Settings, rng: &mut Rng, core: &Core) -> Settings {
    let defaults = (core.settings)();
    if one_in(rng, 4) {
        settings.into_keys().map(|key| (key.clone(), defaults.number(&key))).collect()
    } else {
        settings
    }
}

/// Events that a program may happen not to cause.
const RARE: &[&str] = &["icache_misses", "l2_fetch_misses", "l2_load_misses", "l2_store_misses", "l2_writebacks"];

#[test]
fn x86_counts_are_those_of_plain_caches_and_predictors() {
    for_each_seed(8, |bench, rng, seed| {
        let (guest, core) = (Guest::random(bench, rng, in_turn(seed, &X86)), &pwb_arch_x86::CORES[0]);
        let settings = sometimes_usual(random_caches(rng), rng, core);
        let events = reference::x86(&settings, &guest.places, &guest.walk.steps);
        guest.check(&guest.run(bench, rng, &settings, &[]), &events, RARE);
    });
}

#[test]
fn mips_counts_are_those_of_plain_caches_tlbs_and_predictors() {
    for_each_seed(8, |bench, rng, seed| {
        let (guest, core) =
            (Guest::random(bench, rng, in_turn(seed, &MIPS)), in_turn(seed / 2, &pwb_arch_mips::CORES.each_ref()));
        let (settings, votes) = (sometimes_usual(random_mips_core(rng), rng, core), rng.bool());
        let core = &format!("--arch={}", core.name);
        let predictor = if votes { "--set=branch.predictor=majority" } else { "--set=branch.predictor=bimodal" };
        let events = reference::mips(&settings, votes, &guest.places, &guest.walk.steps);
        guest.check(&guest.run(bench, rng, &settings, &[core, predictor]), &events, RARE);
    });
}

#[test]
fn remembered_timing_is_that_of_the_pipeline_instruction_by_instruction() {
    for_each_seed(4, |bench, rng, seed| {
        let guest = Guest::random(bench, rng, in_turn(seed, &MIPS));
        let settings = if one_in(rng, 3) { Settings::new() } else { random_mips_core(rng) };
        let core = pick(rng, &["--arch=mips34k", "--arch=interaptiv"]);
        let stores = pick(rng, &["--set=memory.stores=merge", "--set=memory.stores=queue"]);
        let [remembered, stepped] = ["--set=tcs=1", "--always-interleave"].map(|way| {
            let run = guest.run(bench, rng, &settings, &[core, stores, way]);
            // The cycles after a branch go to the branch in one way, and to its target in the other.
            run.counts(
                "SELECT iif(event IN ('cycles', 'cycles_fetch', 'cycles_mispredict'), event, address || ' ' || event),
                 sum(count) FROM instruction_events WHERE run_id = ?1 GROUP BY 1",
            )
        });
        assert_same(remembered, stepped);
    });
}
