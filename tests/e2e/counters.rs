//! What a guest reads from a counter over a region is what the database holds for it.

mod header;
mod perf;
mod registers;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::*;

/// A small second level, so that the regions overflow it.
const WITH_L2: &str = "--set=l2.size=64K";

/// Runs a little-endian guest that writes 64-bit numbers.
fn numbers(bench: &Bench, isa: Isa, options: &[&str], body: &str) -> (Vec<i64>, Run) {
    let include = guest("counters").join(if isa.is_mips() { "mips.inc" } else { "x86.inc" });
    let program = bench.assemble(isa, &format!("#include {include:?}\nbegin\n{body}"), &[]);
    let output = capture(bench.pwb(["run", "--quiet"]).args(options).arg(program));
    let numbers = output.stdout.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect();
    let run = bench.finish(output);
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    (numbers, run)
}

/// The hardware events that `pwb events` lists.
fn hardware_events(bench: &Bench, options: &[&str]) -> Vec<Value> {
    let rows: Vec<Value> =
        serde_json::from_str(&succeed(bench.pwb(["events", "--format=json"]).args(options))).unwrap();
    rows.into_iter().filter(|row| row["kind"] == "hardware").collect()
}

/// The type and config of one of perf's names, from `linux/perf_event.h`.
fn generic(name: &str) -> (usize, usize) {
    let hardware = "cycles instructions cache-references cache-misses branches branch-misses bus-cycles - - ref-cycles";
    if let Some(config) = hardware.split(' ').position(|known| known == name) {
        return (0, config);
    }
    let cache = ["L1-d", "L1-i", "LLC", "dTLB", "iTLB", "branch"].iter().position(|cache| name.starts_with(cache));
    (3, cache.unwrap() | usize::from(name.contains("store")) << 8 | usize::from(name.ends_with("misses")) << 16)
}

/// Each way to count an event: a macro, its arguments, and a name for the way.
fn ways(event: &Value, isa: Isa, counters: u32) -> Vec<(&'static str, String, String)> {
    let mut ways = Vec::new();
    if let Some(raw) = event["raw"].as_str() {
        let (kind, code) = (event["counter"].as_str().unwrap(), raw.replace('r', "0x"));
        let fixed = kind.split_once("fixed ").map(|(_, number)| 1 << 30 | number.parse::<u32>().unwrap());
        let can_take = |counter: &u32| kind != "fixed 2" && kind != ["odd", "even"][*counter as usize % 2];
        let selection = if isa.is_mips() { event["number"].to_string() } else { code.clone() };
        for counter in (0..counters).filter(can_take).chain(fixed) {
            ways.push(("by_registers", format!("{counter}, {selection}"), raw.to_owned()));
        }
        ways.push(("by_perf", format!("4, {code}"), raw.to_owned()));
    }
    for name in event["perf"].as_str().unwrap_or_default().split_whitespace() {
        let (kind, config) = generic(name);
        ways.push(("by_perf", format!("{kind}, {config}"), name.to_owned()));
    }
    ways
}

/// What is known of an event without looking at the core's table.
enum Known {
    /// Its count in a region, by registers and by perf.
    Counts(i64, i64),
    /// What it is in the database.
    Equals(&'static str),
}

const fn always(count: i64) -> Known {
    Known::Counts(count, count)
}

/// Counts every modelled event in every way. `known` must name all the exact ones.
fn check_core(core: &str, isa: Isa, counters: u32, known: &[(&str, Known)]) {
    let bench = Bench::new();
    let mut options = vec!["--arch", core, WITH_L2];
    options.extend(isa.is_mips().then_some("--set=jtlb.entries=8"));
    let mut events = hardware_events(&bench, &options);
    events.retain(|event| event["accuracy"] != "not modelled");
    // Only a bare-metal program can cause these, and its tests count them.
    events.retain(|event| {
        !["uncached_loads", "uncached_stores", "cycles_uncached"].iter().any(|&e| event["equals"] == e)
    });
    let regions: Vec<_> = events.iter().flat_map(|e| ways(e, isa, counters).into_iter().map(move |w| (e, w))).collect();
    let lines = regions.iter().enumerate().map(|(index, (_, way))| format!("{} region{index:03}, {}\n", way.0, way.1));
    let (read, run) = numbers(&bench, isa, &options, &lines.collect::<String>());
    assert_eq!((read.len(), run.stderr.as_str()), (regions.len(), ""));

    let stored = run.counts(
        "SELECT substr(function, 7, 3) || event, sum(self) FROM function_events
         WHERE run_id = ?1 AND function LIKE 'region%' GROUP BY 1",
    );
    let mut unchecked: BTreeMap<_, _> = known.iter().map(|(name, known)| (*name, known)).collect();
    for (index, ((event, (method, arguments, name)), read)) in regions.iter().zip(read).enumerate() {
        let equals = event["equals"].as_str().unwrap();
        let terms = equals.replace("+ ", "").replace("- ", "-");
        let term = |name: &str| stored.get(&format!("{index:03}{name}")).copied().unwrap_or(0);
        let in_database = terms.split(' ').map(|name| name.strip_prefix('-').map_or(term(name), |name| -term(name)));
        let context = format!("{core}: {name} {method} {arguments}");
        assert_eq!(read, in_database.sum::<i64>(), "{context}");
        assert!(read > 0, "{context} never happens");

        let names = [name.as_str(), event["raw"].as_str().unwrap_or_default()];
        match known.iter().find(|known| names.contains(&known.0)).map(|known| &known.1) {
            Some(&Known::Counts(by_registers, by_perf)) => {
                assert_eq!(read, if *method == "by_perf" { by_perf } else { by_registers }, "{context}");
            }
            Some(Known::Equals(expected)) => assert_eq!(equals, *expected, "{context}"),
            None => assert_eq!(event["accuracy"], "modelled", "{context}"),
        }
        unchecked.remove(name.as_str());
    }
    assert!(unchecked.is_empty(), "{core} lacks {:?}", unchecked.keys());
}

// The `work` of mips.inc. A region also has one mfc0, or the three instructions that disable its event.
const MIPS_WORK: i64 = 2 + 2 + 4 * 4096 + 1 + 8 + 2 + 2 + 1 + 2 * 10 + (4 + 3) + (2 + 2) + 2;
const MIPS_LOADS: i64 = 8 + 1 + 2;
const MIPS_STORES: i64 = 4096 + 1;

fn check_in_order(core: &str, isa: Isa) {
    use Known::*;
    #[rustfmt::skip]
    check_core(core, isa, 2, &[
        ("r1", Counts(MIPS_WORK + 1, MIPS_WORK + 3)), ("re", Counts(MIPS_WORK - 4 + 1, MIPS_WORK - 4 + 3)),
        ("r2", always(4096 + 2)), ("r3", always(2)), ("r4", always(1)), ("r10", always(3)), ("r90", always(2)), ("r11", always(5)),
        ("r6", always(MIPS_LOADS + MIPS_STORES + 1)), ("ra", always(MIPS_LOADS + MIPS_STORES)),
        ("rf", always(MIPS_LOADS)), ("r8f", always(MIPS_STORES)), ("r91", always(4)), ("r13", always(1)),
        ("cycles", Equals("cycles")), ("branch-misses", Equals("branch_misses")), ("r89", Equals("icache_misses")),
        ("rd", Equals("dcache_store_misses")), ("r8d", Equals("dcache_load_misses")),
        ("r2d", Equals("cycles_load_use")), ("rad", Equals("cycles_address")), ("ra5", Equals("cycles_dcache")),
    ]);
}

#[test]
fn the_24k_counts_what_is_stored() {
    check_in_order("mips24k", Isa::Mipsel);
}

#[test]
fn the_34k_counts_what_is_stored() {
    check_in_order("mips34k", Isa::Mipsel);
}

#[test]
fn the_interaptiv_counts_what_is_stored() {
    check_in_order("interaptiv", Isa::Mipsel);
}

#[test]
fn the_74k_counts_what_is_stored() {
    use Known::*;
    #[rustfmt::skip]
    check_core("mips74k", Isa::Mipsel, 4, &[
        ("r1", Counts(MIPS_WORK + 1, MIPS_WORK + 3)), ("r28", Counts(MIPS_WORK - 4 + 1, MIPS_WORK - 4 + 3)),
        ("r2", always(2)), ("r27", always(4096 + 2)), ("r2a", always(3)), ("raa", always(2)), ("r2b", always(5)),
        ("r19", always(MIPS_LOADS + MIPS_STORES + 1)), ("r97", always(MIPS_LOADS + MIPS_STORES)),
        ("r17", always(MIPS_LOADS)), ("r29", always(MIPS_LOADS)), ("ra9", always(MIPS_STORES)),
        ("rab", always(4)), ("r33", always(1)),
        ("cycles", Equals("cycles")), ("ra7", Equals("branch_misses")), ("r86", Equals("icache_misses")),
        ("r18", Equals("dcache_writebacks")), ("r99", Equals("jtlb_data_misses")),
    ]);
}

#[test]
fn x86_counts_what_is_stored() {
    use Known::*;
    const WORK: i64 = 2 + 4 * 4096 + 2 + 1 + 2 + 2 + 1;
    for (core, isa, system_call) in [("x86", Isa::I386, 2), ("x86-64", Isa::X86_64, 6)] {
        // Each of the two calls stores its return address, and each return loads it.
        #[rustfmt::skip]
        check_core(core, isa, 4, &[
            ("rc0", Counts(2 + WORK + 1, WORK + 1 + system_call)), ("rc4", always(4096 + 2 + 2 + 1)),
            ("L1-dcache-loads", always(1 + 2)), ("L1-dcache-stores", always(4096 + 2)),
            ("r3c", Equals("cycles")), ("rc5", Equals("branch_misses + indirect_misses")),
            ("r412e", Equals("l2_fetch_misses + l2_load_misses + l2_store_misses")),
        ]);
    }
}

#[test]
fn the_list_of_events_follows_the_core_and_its_settings() {
    let bench = Bench::new();
    let describe = |options: &[&str], raw: &str| {
        let event = hardware_events(&bench, options).into_iter().find(|event| event["raw"] == raw)?;
        Some(
            ["counter", "number", "scope", "accuracy"]
                .map(|column| event[column].to_string().replace('"', ""))
                .join(" "),
        )
    };
    for (options, raw, expected) in [
        (&[][..], "rad", Some("odd 45 tc modelled")),
        (&[], "r1", Some("both 1 tc exact")),
        (&[], "r2f", Some("even 47 vpe not modelled")),
        (&[], "r16", Some("even 22 processor not modelled")),
        (&[WITH_L2], "r16", Some("even 22 processor modelled")),
        (&["--set=dtlb.entries=0"], "r86", Some("odd 6 tc not modelled")),
        (&[], "r38", None),
        (&["--arch=interaptiv"], "r38", Some("even 56 processor not modelled")),
        (&["--arch=mips24k"], "r22", None),
        (&["--arch=x86", "--set=l2.size=0"], "r412e", Some("general 46 processor not modelled")),
    ] {
        assert_eq!(describe(options, raw).as_deref(), expected, "{options:?}");
    }
    let shown = succeed(&mut bench.pwb(["events"]));
    let has_line = |words: &str| shown.lines().any(|line| line.split_whitespace().eq(words.split(' ')));
    assert!(has_line("even 45 r2d tc modelled Load-to-use stall cycles cycles_load_use"), "{shown}");
    assert!(has_line("branch-misses r82 modelled Mispredicted branches"), "{shown}");
}
