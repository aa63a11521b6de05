//! `pwb annotate` on real programs, against objdump, Callgrind and counts derived by hand.

mod sources;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::reading::{refusal, rows, text};
use crate::support::{Bench, FREESTANDING, Isa, capture, succeed};

/// By address: the bytes in hex, and the text.
fn by_objdump(isa: Isa, program: &Path) -> BTreeMap<u64, (String, String)> {
    let mut objdump = Command::new(format!("{}-objdump", isa.triplet()));
    objdump.args(["-dz", "--insn-width=16"]).args((!isa.is_mips()).then_some("-Mintel")).arg(program);
    let parse = |line: &str| {
        let (address, rest) = line.trim_start().split_once(":\t")?;
        let (words, text) = rest.split_once('\t')?;
        // MIPS code is shown as numbers, and not byte by byte.
        let in_memory = |word: &str| {
            let mut bytes: Vec<_> = word.as_bytes().chunks(2).map(|pair| str::from_utf8(pair).unwrap()).collect();
            if isa == Isa::Mipsel {
                bytes.reverse();
            }
            bytes.concat()
        };
        Some((u64::from_str_radix(address, 16).ok()?, (words.split_whitespace().map(in_memory).collect(), text.into())))
    };
    succeed(&mut objdump).lines().filter_map(parse).collect()
}

/// The row of a listing that holds some text.
#[track_caller]
fn row_with<'a>(listing: &'a str, text: &str) -> &'a str {
    listing.lines().find(|line| line.contains(text)).unwrap_or_else(|| panic!("no {text} in:\n{listing}"))
}

fn count(row: &Value, column: &str) -> u64 {
    row[column].as_u64().unwrap()
}

#[test]
fn a_deleted_program_is_disassembled_as_objdump_did_it() {
    let builds = Isa::ALL.map(|isa| (isa, "-O2")).into_iter().chain([Isa::Mips, Isa::Mipsel].map(|it| (it, "-mips16")));
    for (isa, flag) in builds {
        let bench = Bench::new();
        let program = bench.build(isa, "annotated.c", &[FREESTANDING, &[flag]].concat());
        let (expected, run) = (by_objdump(isa, &program), bench.run(&[], &program, &[]));
        fs::remove_file(program).unwrap();

        let (instructions, listing) = (rows(&bench, &["annotate"]), text(&bench, &["annotate", "--asm", "--all"]));
        assert_eq!(instructions.iter().map(|row| count(row, "cycles")).sum::<u64>(), run.total("cycles") as u64);
        let mut targets = 0;
        for row in &instructions {
            let (bytes, theirs) = &expected[&count(row, "address")];
            let ours = row["disassembly"].as_str().unwrap();
            assert_eq!(row["bytes"], **bytes, "{isa} {flag}: {theirs}");
            // The two have names of their own for some forms.
            let aliases = ["li", "data16", "xchg", "cs", "sll"];
            let [ours, mnemonic] = [ours, theirs].map(|text| text.split_whitespace().next().unwrap());
            assert!(ours == mnemonic || aliases.contains(&mnemonic), "{isa} {flag}: {ours} for {theirs}");
            if let Some((_, target)) = theirs.split_once(" <").filter(|_| mnemonic.starts_with(['b', 'j', 'c'])) {
                let shown = row_with(&listing, &format!("  {:x}  ", count(row, "address")));
                // Code that follows all that ran is not known to belong to the function.
                assert!(shown.contains(&format!(" <{target}")) || row["taken"] == 0, "{shown} for {theirs}");
                targets += 1;
            }
        }
        assert!(targets >= 8, "{isa} {flag}");
    }
}

#[test]
fn lines_have_the_counts_that_callgrind_gives_them() {
    let bench = Bench::new();
    let program = bench.build(Isa::X86_64, "annotated.c", FREESTANDING);
    let caches = ["--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"];
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=callgrind", "--cache-sim=yes", "--branch-sim=yes", "--vex-iropt-level=0"]).args(caches);
    valgrind.args(["--compress-strings=no", "--compress-pos=no", "--callgrind-out-file=out"]).arg(&program);
    let summary = crate::support::text(&capture(valgrind.current_dir(bench.path("."))).stderr);
    let mut expected = BTreeMap::<u64, [u64; 3]>::new();
    let (out, mut is_call) = (fs::read_to_string(bench.path("out")).unwrap(), false);
    assert!(out.contains("events: Ir Dr Dw I1mr D1mr "));
    for line in out.lines() {
        let numbers: Vec<u64> = line.split(' ').map_while(|word| word.parse().ok()).collect();
        if !std::mem::replace(&mut is_call, line.starts_with("calls=")) && numbers.first() > Some(&0) {
            let sums = expected.entry(numbers[0]).or_default();
            sums.iter_mut().zip([1, 2, 5]).for_each(|(sum, column)| *sum += numbers.get(column).unwrap_or(&0));
        }
    }

    bench.run(&[], &program, &[]);
    let lines = rows(&bench, &["annotate", "--file", "guests/annotated.c"]);
    let counts = |row: &Value| ["instructions", "loads", "dcache_load_misses"].map(|event| count(row, event));
    assert_eq!(lines.iter().map(|row| (count(row, "line"), counts(row))).collect::<BTreeMap<_, _>>(), expected);

    // "==1== D1  misses:  15  (13 rd + 2 wr)" and "==1== D1  miss rate: 2.3% (2.6% + 1.5%)".
    let figures = summary.lines().filter_map(|line| line.split_once("== ")?.1.split_once(':'));
    let figures: Vec<_> = figures.skip_while(|(name, _)| !name.starts_with("I ")).collect();
    let ours = rows(&bench, &["report", "--summary"]);
    assert_eq!((ours.len(), figures.len()), (16, 16), "{summary}");
    for (row, (name, values)) in ours.iter().zip(figures) {
        assert_eq!(row["figure"], name.split_whitespace().collect::<Vec<_>>().join(" "));
        let values = values.replace(',', "");
        let values = values.split([' ', '(', ')', '%']).filter_map(|word| word.parse::<f64>().ok());
        let (scale, tolerance) = if name.ends_with("rate") { (100.0, 0.055) } else { (1.0, 0.0) };
        for (column, theirs) in ["total", "read_or_conditional", "write_or_indirect"].into_iter().zip(values) {
            let ours = scale * row[column].as_f64().unwrap_or(0.0);
            // Callgrind leaves out the three instructions that exit.
            let theirs = theirs + if row["figure"] == "I refs" { 3.0 } else { 0.0 };
            assert!((ours - theirs).abs() <= tolerance, "{name} {column}: {ours} and not {theirs}");
        }
    }
}

#[test]
fn a_loop_shows_how_often_it_was_taken_and_what_it_waited_for() {
    let bench = Bench::new();
    let body = "li $t0, 1000; li $t1, 0x7fffffff; li $t2, 3\n.Lloop: div $zero, $t1, $t2\n mflo $t3\n\
        addiu $t0, -1\n bnez $t0, .Lloop\n nop";
    bench.run(&[], bench.assemble(Isa::Mips, body, &[]), &[]);
    let listing = text(&bench, &["annotate", "--function", "_start", "--asm"]);
    assert!(row_with(&listing, "bnez    ").ends_with(" <_start+0x10>  taken 999 of 1,000"), "{listing}");
    assert!(row_with(&listing, "mflo    ").contains("  multiply_divide 9"), "{listing}");

    bench.run(&[], bench.assemble(Isa::I386, "mov ecx, 10\n.Lloop: dec ecx\n jnz .Lloop", &[]), &[]);
    let taken: Vec<_> = rows(&bench, &["annotate", "-f", "_start"]).iter().map(|row| row["taken"].as_u64()).collect();
    assert_eq!(taken, [None, None, Some(9)]);
}

#[test]
fn calls_and_inlined_code_follow_their_lines() {
    let bench = Bench::new();
    let run = bench.run(&[], bench.build(Isa::Mips, "annotated.c", FREESTANDING), &[]);
    let listing = text(&bench, &["annotate", "-f", "walk", "-f", "depth", "--lines", "--sort", "Ir"]);
    let after = |line: &str| listing.lines().skip_while(|it| !it.contains(line)).nth(1).unwrap().trim_start();
    assert_eq!(after("total += leaf(i);"), format!("→ leaf: 50 calls, costing {}", run.own("instructions")["leaf"]));
    // One multiplication for each turn of the loop.
    assert_eq!(after("total ^= square"), "→ square: inlined, costing 200");
    assert_eq!(after("= depth(n - 1)"), "→ depth: 5 calls, recursive");
    assert!(row_with(&listing, "leaf(1) + leaf(2)").trim_start().starts_with("24  "), "a line that never ran is blank");
    assert!(row_with(&listing, "if (i % 4").ends_with("19          if (i % 4 == 0)"), "a tab has eight columns");

    let refused = |args: &[&str]| refusal(bench.pwb(["annotate"]).args(args));
    assert_eq!(refused(&["-f", "square"]), "run 1 has no function 'square'; it was only inlined, into walk");
    assert_eq!(refused(&["-f", "walk", "-f", "leef"]), "run 1 has no function 'leef'; did you mean leaf?");
    let expected = "run 1 has no source file 'anotated.c'; did you mean annotated.c?";
    assert_eq!(refused(&["--file", "anotated.c"]), expected);
}

#[test]
fn the_example_of_the_manual_is_what_pwb_prints() {
    let (bench, manual) = (Bench::new(), crate::page::Page::read("docs/annotate.md").section("One function"));
    let output = manual.follow(&bench).output("One function");
    // The counts and the code depend on the compiler, but the remarks follow from the source.
    for remark in ["→ weigh: 1,000 calls, costing ", "→ square: inlined, costing 1,000", "taken 999 of 1,000"] {
        assert!(output.contains(remark) && manual.last("text").contains(remark), "{remark}:\n{output}");
    }
}

#[test]
fn every_view_copes_with_fewer_or_more_events() {
    let bench = Bench::new();
    let program = bench.build(Isa::X86_64, "annotated.c", FREESTANDING);
    let views = ["--inclusive", "--inlined", "--graph", "--tree", "--counters", "--summary", "--parts", "--threads"];
    // Options, an event that the run then has, and how many of Callgrind's figures.
    let runs: [(&[&str], _, _); 4] = [
        (&["--cacheuse=yes"], "SpLoss1", 16),
        (&["--simulate-wb=yes", "--branch-sim=no"], "DLdmw", 13),
        (&["--cache-sim=no"], "Bcm", 4),
        (&["--cache-sim=no", "--branch-sim=no"], "Ir", 1),
    ];
    for (options, event, figures) in runs {
        bench.run(options, &program, &[]);
        for args in views.iter().map(|&view| vec!["report", view]).chain([vec!["annotate", "--all"]]) {
            assert!(
                text(&bench, &[&args[..], &["--sort", event]].concat()).lines().count() > 3,
                "{options:?} {args:?}"
            );
            assert!(!rows(&bench, &args).is_empty(), "{options:?} {args:?}");
        }
        assert_eq!(rows(&bench, &["report", "--summary"]).len(), figures, "{options:?}");
    }
    assert!(refusal(&mut bench.pwb(["report", "--sort=D1mr"])).ends_with("--cache-sim=no or --branch-sim=no"));
    assert!(refusal(&mut bench.pwb(["annotate", "--show=SpLoss1"])).contains("--cacheuse=yes"));
}

#[test]
fn no_cost_of_a_call_exceeds_the_total_of_its_part() {
    let bench = Bench::new();
    let source = "static volatile int sink;
        __attribute__((noipa)) void mark(void) { sink++; }
        int odd(int);
        __attribute__((noipa)) int even(int n) { mark(); return n ? sink += odd(n - 1) : 0; }
        __attribute__((noipa)) int odd(int n) { return sink += even(n - 1); }
        int main(void) { even(8); return 0; }";
    bench.run(&["--bare-metal", "--dump-before=mark"], bench.write("recursive.c", source), &[]);
    let parts = rows(&bench, &["report", "--parts"]);
    assert_eq!(parts.len(), 6, "each of five levels of the recursion ends a part");
    for part in parts {
        let (option, total) = (format!("--part={}", part["part"]), count(&part, "cycles"));
        let functions = rows(&bench, &["report", &option]);
        assert_eq!(functions.iter().map(|row| count(row, "inclusive_cycles")).max(), Some(total));
        let listing = text(&bench, &["annotate", "--all", &option]);
        let costs = listing.lines().filter_map(|line| line.split_once("costing ")).map(|it| it.1.replace(',', ""));
        assert!(costs.map(|cost| cost.parse::<u64>().unwrap()).all(|cost| cost <= total), "{listing}");
    }
}
