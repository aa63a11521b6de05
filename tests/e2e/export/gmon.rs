//! `gmon.out`, read by each instruction set's gprof.

use std::path::Path;

use super::*;

fn gprof(isa: Isa, options: &[&str], program: &Path, file: &Path) -> String {
    read_with(Command::new(format!("{}-gprof", isa.triplet())).arg("-b").args(options).args([program, file]))
}

/// The words of each line of the flat profile.
fn flat(text: &str) -> Vec<Vec<&str>> {
    let rows = text.lines().skip_while(|line| !line.ends_with("name    ")).skip(1);
    rows.map(|row| row.split_whitespace().collect()).collect()
}

fn own(text: &str) -> BTreeMap<String, i64> {
    by_name(flat(text).iter().map(|words| (words[words.len() - 1].into(), number(words[2]))))
}

/// The calls in the call graph, by `caller>callee`. They follow the caller's line, which starts with its index.
fn calls(text: &str) -> BTreeMap<String, i64> {
    let mut calls = BTreeMap::new();
    for entry in text.split("-----\n") {
        let lines = entry
            .trim_end_matches('-')
            .lines()
            .map(|line| line.split(" <cycle").next().unwrap().split(" [").next().unwrap());
        let mut lines = lines.skip_while(|line| !line.starts_with('[')).map(|it| it.split_whitespace().rev());
        let Some(caller) = lines.next().and_then(|mut words| words.next()) else { continue };
        for mut words in lines {
            let (callee, count) = (words.next().unwrap(), words.next().unwrap());
            calls.insert(format!("{caller}>{callee}"), number(count.split('/').next().unwrap()));
        }
    }
    calls
}

#[test]
fn gprof_shows_the_costs_and_calls_of_every_kind_of_program() {
    let bench = Bench::new();
    let kinds: [(Isa, &[&str]); 6] = [
        (Isa::X86_64, &["-pie", "-fPIE"]),
        // Functions now start at odd addresses too.
        (Isa::X86_64, &["-no-pie", "-O0"]),
        (Isa::I386, &["-pie", "-fPIE"]),
        (Isa::Mips, &["-pie", "-fPIE"]),
        (Isa::Mips, &["-no-pie", "-fno-pie", "-mips16"]),
        (Isa::Mipsel, &["-no-pie", "-fno-pie"]),
    ];
    for (isa, flags) in kinds {
        let program = recursive(&bench, isa, flags);
        let run = bench.run(&[], &program, &[]);
        let (file, said) = export(&bench, "gmon", &[]);
        let (shown, stored) = (own(&gprof(isa, &["-p"], &program, &file)), run.own("cycles"));
        for name in ["main", "fib", "descend", "bounce", "work", "compare"] {
            assert_eq!(shown[name], stored[name], "{isa} {flags:?}: {name}");
        }
        let name = program.file_name().unwrap().to_str().unwrap();
        let inside: i64 =
            run.value(&format!("SELECT sum(cycles) FROM profile WHERE run_id = ?1 AND object LIKE '%{name}'"));
        assert_eq!(shown.values().sum::<i64>(), inside, "{isa} {flags:?}");
        let total = run.total("cycles");
        let share = 100.0 * (total - inside) as f64 / total as f64;
        let expected = format!(
            "pwb: gprof sees only {name}, so this leaves out {share:.2}% of the cycles ({} of {total})\n",
            total - inside
        );
        assert_eq!(said.replace(',', ""), expected.replace(',', ""));

        let calls = calls(&gprof(isa, &["-q"], &program, &file));
        assert_eq!(CALLS.map(|(call, _)| (call, calls[call])), CALLS, "{isa} {flags:?}");
        assert_eq!(calls["main>compare"], 3, "qsort compares a pair once");
    }
}

#[test]
fn billions_of_events_in_one_instruction_add_up_exactly() {
    let bench = Bench::new();
    // Each load misses a cache of one line.
    let body = "mov ecx, 500000; lea rsi, [rip + _start]
        1: mov al, [rsi]; xor rsi, 64; dec ecx; jnz 1b";
    let program = bench.assemble(Isa::X86_64, body, &[]);
    let caches = ["dcache.size=64", "dcache.ways=1", "l2.latency=10000"].map(|it| format!("--set={it}"));
    let run = bench.run(&caches.each_ref().map(String::as_str), &program, &[]);
    assert!(run.own("cycles")["_start"] > 5_000_000_000);
    let shown = own(&gprof(Isa::X86_64, &["-p"], &program, &export(&bench, "gmon", &[]).0));
    assert_eq!(shown, run.own("cycles"));
    let shown = own(&gprof(Isa::X86_64, &["-p"], &program, &export(&bench, "gmon", &["--event", "Dr"]).0));
    assert_eq!(shown, [("_start".into(), 500_000)].into());
    let shown = gprof(Isa::X86_64, &[], &program, &export(&bench, "gmon", &["--event", "stores"]).0);
    assert!(shown.contains("no time accumulated"), "{shown}");
}

#[test]
fn a_clone_that_gprof_skips_is_named_with_a_remedy_that_works() {
    let bench = Bench::new();
    let body = "call hot.isra.0; jmp finish; hot.isra.0: mov ecx, 1000; 1: dec ecx; jnz 1b; ret";
    let program = bench.assemble(Isa::X86_64, body, &[]);
    bench.run(&[], &program, &[]);
    let (file, said) = export(&bench, "gmon", &["--event", "instructions"]);
    assert!(said.contains("gprof skips symbols like hot.isra.0") && said.contains("gprof -S"), "{said}");
    let symbols = bench.write("symbols", succeed(Command::new("nm").arg(&program)));
    let shown = own(&gprof(Isa::X86_64, &["-p", "-S", symbols.to_str().unwrap()], &program, &file));
    assert_eq!(shown["hot.isra.0"], 2002);
}

#[test]
fn the_program_is_found_behind_a_link() {
    let bench = Bench::new();
    let program = recursive(&bench, Isa::Mips, &[]);
    std::os::unix::fs::symlink(&program, bench.path("link")).unwrap();
    let run = bench.run(&[], "link", &[]);
    let shown = own(&gprof(Isa::Mips, &["-p"], &program, &export(&bench, "gmon", &[]).0));
    assert_eq!(shown["work"], run.own("cycles")["work"]);
}
