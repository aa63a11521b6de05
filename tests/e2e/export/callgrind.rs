//! Callgrind's format, read by `callgrind_annotate` and compared with what Callgrind writes.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::*;

/// What `callgrind_annotate` shows of instructions.
#[derive(Default)]
struct Annotated {
    total: i64,
    /// The file, the function and its cost.
    rows: Vec<(String, String, i64)>,
    /// By `caller>callee`.
    calls: BTreeMap<String, i64>,
}

impl Annotated {
    /// It runs among the sources, where it shortens their paths.
    fn new(file: &Path, options: &[&str]) -> Self {
        let mut command = Command::new("callgrind_annotate");
        command.args(["--show=Ir", "--sort=Ir", "--threshold=100", "--auto=no", "--show-percs=no", "--tree=calling"]);
        let output = read_with(command.args(options).arg(file).current_dir(guest("export")));
        let mut annotated = Self::default();
        for line in output.lines() {
            let Some((cost, rest)) = line.trim().split_once(' ') else { continue };
            let rest = rest.trim_start();
            if rest == "PROGRAM TOTALS" {
                annotated.total = number(cost);
            } else if let Some((file, function)) = rest.strip_prefix("*  ").and_then(|it| it.split_once(':')) {
                let function = function.split(" [/").next().unwrap();
                annotated.rows.push((file.into(), function.into(), if cost == "." { 0 } else { number(cost) }));
            } else if let Some((_, call)) = rest.strip_prefix('>').and_then(|it| it.split_once(':')) {
                let (callee, count) = call.split_once("x)").unwrap().0.rsplit_once(" (").unwrap();
                let [caller, callee] = [&annotated.rows.last().unwrap().1, callee].map(|it| it.split(" [").next());
                *annotated.calls.entry(format!("{}>{}", caller.unwrap(), callee.unwrap())).or_default() +=
                    number(count);
            }
        }
        annotated
    }

    /// A function has a row for each of its files, and for each spelling of their paths.
    fn inclusive(&self, function: &str) -> Option<i64> {
        self.rows.iter().filter(|row| row.1 == function).map(|row| row.2).max()
    }

    fn costs(&self) -> BTreeMap<String, i64> {
        by_name(self.rows.iter().map(|(_, function, cost)| (function.clone(), *cost)))
    }
}

#[test]
fn callgrind_annotate_shows_the_costs_and_calls_in_every_layout() {
    let bench = Bench::new();
    let layouts: [(Isa, &[&str]); 4] = [
        (Isa::X86_64, &[]),
        (Isa::Mips, &["--dump-instr=yes"]),
        (Isa::I386, &["--dump-instr=yes", "--dump-line=no"]),
        (Isa::Mipsel, &["--dump-instr=yes", "--compress-strings=no", "--compress-pos=no"]),
    ];
    for (isa, layout) in layouts {
        let run = bench.run(&["--collect-jumps=yes"], recursive(&bench, isa, &[]), &[]);
        let annotated = Annotated::new(&export(&bench, "callgrind", layout).0, &[]);
        assert_eq!(annotated.total, run.total("instructions"), "{isa}");
        assert_eq!(annotated.costs(), by_name(run.own("instructions")), "{isa}");
        assert_eq!(CALLS.map(|(call, _)| (call, annotated.calls[call])), CALLS, "{isa}");
        let has_inlined_file =
            annotated.rows.iter().any(|(file, name, _)| file.ends_with("step.h") && name == "descend");
        assert_eq!(has_inlined_file, !layout.contains(&"--dump-line=no"), "{isa}");
    }
}

#[test]
fn every_event_has_its_column_and_callgrinds_come_first() {
    let bench = Bench::new();
    let run = bench.run(&[], recursive(&bench, Isa::X86_64, &["-static"]), &[]);
    let columns = |options| {
        let file = export(&bench, "callgrind", options).0;
        let output = read_with(Command::new("callgrind_annotate").args(["--show-percs=no", "--auto=no"]).arg(file));
        let names = output.lines().find_map(|line| line.strip_prefix("Events recorded:")).unwrap();
        let totals = output.lines().find_map(|line| line.strip_suffix("PROGRAM TOTALS")).unwrap();
        names.split_whitespace().map(String::from).zip(totals.split_whitespace().map(number)).collect::<Vec<_>>()
    };
    let all = columns(&[]);
    let names: Vec<&str> = all.iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!(names[..13].join(" "), "Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw Bc Bcm Bi Bim");
    let totals = all.iter().map(|(name, total)| (pwb_counters::event::canonical_name(name).to_owned(), *total));
    assert_eq!(BTreeMap::from_iter(totals), run.totals());

    let misses = run.total("dcache_load_misses") + run.total("dcache_store_misses");
    let chosen = [("dcache_misses".into(), misses), ("Ir".into(), run.total("instructions"))];
    assert_eq!(columns(&["--event", "dcache_misses,instructions,Ir"]), chosen);
}

#[test]
fn inclusive_costs_are_pwbs_and_none_exceeds_the_total() {
    let bench = Bench::new();
    for isa in [Isa::X86_64, Isa::Mips] {
        let run = bench.run(&[], recursive(&bench, isa, &[]), &[]);
        let annotated = Annotated::new(&export(&bench, "callgrind", &[]).0, &["--inclusive=yes"]);
        let inclusive = run.inclusive("instructions");
        assert!(inclusive["descend"] > annotated.total / 2, "counting it twice would show");
        for (file, function, cost) in &annotated.rows {
            assert!(*cost <= annotated.total, "{isa}: {file}:{function} has {cost} of {}", annotated.total);
        }
        for name in ["main", "fib", "descend", "bounce", "compare"] {
            assert_eq!(annotated.inclusive(name), Some(inclusive[name]), "{isa}: {name}");
        }
    }
}

#[test]
fn a_part_or_thread_has_its_own_costs_though_its_calls_began_earlier() {
    let bench = Bench::new();
    let run = bench.run(&[], three_parts(&bench), &[]);
    let selections: [(&[&str], &str); 4] = [
        (&[], "1"),
        (&["--part", "2"], "part = 2"),
        (&["--part", "1,3"], "part != 2"),
        (&["--thread", "1001"], "tid = 1001"),
    ];
    for (options, condition) in selections {
        let (annotated, own) =
            (Annotated::new(&export(&bench, "callgrind", options).0, &[]), own_where(&run, condition));
        assert_eq!((annotated.total, annotated.costs()), (own.values().sum(), own), "{options:?}");
    }
    let second = Annotated::new(&export(&bench, "callgrind", &["--part", "2"]).0, &["--inclusive=yes"]);
    assert_eq!(second.inclusive("main"), Some(second.total));
}

/// Each file in a folder, with the lines that say what its sections are.
fn sections(folder: &Path) -> BTreeMap<String, Vec<String>> {
    let files = fs::read_dir(folder).unwrap().map(|entry| {
        let (entry, keys) = (entry.unwrap(), ["part:", "thread:", "positions:"]);
        let text = fs::read_to_string(entry.path()).unwrap();
        let lines = text.lines().filter(|line| keys.iter().any(|key| line.starts_with(key)));
        (entry.file_name().into_string().unwrap(), lines.map(String::from).collect())
    });
    files.collect()
}

#[test]
fn a_run_writes_the_files_that_callgrind_writes() {
    let bench = Bench::new();
    let program = three_parts(&bench);
    let choices: [&[&str]; 4] = [
        &["--dump-line=no"],
        &["--separate-threads=no", "--separate-threads=yes", "--dump-instr=yes"],
        &["--combine-dumps=yes", "--dump-instr=yes", "--dump-line=no"],
        &["--combine-dumps=yes", "--separate-threads=yes"],
    ];
    for (index, options) in choices.into_iter().enumerate() {
        let mut valgrind = Command::new("valgrind");
        valgrind.arg("--tool=callgrind");
        let [theirs, ours] = [("theirs", valgrind), ("ours", bench.pwb(["run"]))].map(|(whose, mut command)| {
            let folder = bench.path(format!("{whose}{index}"));
            fs::create_dir(&folder).unwrap();
            command.env("FOLDER", &folder).arg("--callgrind-out-file=%q{FOLDER}/100%%");
            succeed(command.args(options).arg(&program));
            sections(&folder)
        });
        assert_eq!(ours, theirs, "{options:?}");
    }
    let run = bench.finish(capture(&mut bench.pwb(["list"])));
    for (file, condition) in [("ours0/100%.2", "part = 2"), ("ours0/100%", "part = 3"), ("ours1/100%-02", "tid = 1001")]
    {
        assert_eq!(Annotated::new(&bench.path(file), &[]).costs(), own_where(&run, condition), "{file}");
    }
}

#[test]
fn another_output_option_asks_for_a_file_named_after_the_process() {
    let bench = Bench::new();
    let program = bench.assemble(Isa::Mips, "nop", &[]);
    let mut child = bench.pwb(["run", "--quiet", "--dump-instr=yes"]).arg(program).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(Annotated::new(&bench.path(format!("callgrind.out.{}", child.id())), &[]).total, 4);
}

/// Each jump of an uncompressed file by address: its counts, its target and its own address.
fn jumps(file: &Path) -> BTreeSet<[String; 3]> {
    let text = fs::read_to_string(file).unwrap();
    let lines: Vec<Vec<&str>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    let is_jump =
        |pair: &&[Vec<&str>]| pair[0].first().is_some_and(|it| it.starts_with("jump=") || it.starts_with("jcnd="));
    lines.windows(2).filter(is_jump).map(|pair| [pair[0][0], pair[0][1], pair[1][0]].map(String::from)).collect()
}

#[test]
fn jumps_are_written_as_callgrind_writes_them() {
    let bench = Bench::new();
    // Callgrind would miss a branch's first execution if the loop were entered by falling into it.
    let body = ".type _start, @function
        mov ecx, 10; jmp .Lagain; nop
        .Lagain: test ecx, 3; jz .Lskip; nop; jmp .Lskip; nop
        .Lskip: dec ecx; jnz .Lagain
        nop
        .size _start, . - _start";
    let program = bench.assemble(Isa::X86_64, body, &[]);
    let options = ["--collect-jumps=yes", "--dump-instr=yes", "--compress-pos=no"];
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=callgrind", &format!("--callgrind-out-file={}", bench.path("theirs").display())]);
    succeed(valgrind.args(options).arg(&program));
    bench.run(&[&options[..], &["--callgrind-out-file=ours"]].concat(), &program, &[]);
    let ours = jumps(&bench.path("ours"));
    assert_eq!(Vec::from_iter(ours.iter().map(|jump| &jump[0])), ["jcnd=2/10", "jcnd=9/10", "jump=1", "jump=8"]);
    assert_eq!(ours, jumps(&bench.path("theirs")));
}
