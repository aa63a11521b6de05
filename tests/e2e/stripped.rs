//! Programs without symbols, `--symbols`, inlined code, and libraries that change between runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

const ISA: Isa = Isa::Mipsel;
const NOTICE: &str = "No symbols for daemon: ";

fn objcopy(option: &str, from: &Path, to: PathBuf) -> PathBuf {
    succeed(Command::new(format!("{}-objcopy", ISA.triplet())).arg(option).arg(from).arg(&to));
    to
}

/// Writes a copy with no symbols and no section headers, as `sstrip` does.
fn sstrip(from: &Path, to: PathBuf) {
    let mut bytes = fs::read(objcopy("--strip-all", from, to.clone())).unwrap();
    [32..36, 48..52].into_iter().for_each(|field| bytes[field].fill(0));
    fs::write(to, bytes).unwrap();
}

fn with_summary(bench: &Bench, arguments: &[&str]) -> Run {
    let run = bench.finish(capture(bench.pwb(["run"]).args(arguments)));
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    run
}

#[test]
fn a_stripped_program_is_profiled_alone_and_named_by_its_symbols() {
    for id in ["-Wl,--build-id=sha1", "-Wl,--build-id=none"] {
        let bench = Bench::new();
        let full = bench.build(ISA, "calls.c", &["-static", id]);
        fs::copy(&full, bench.path("daemon")).unwrap();
        let expected = with_summary(&bench, &["./daemon", "f"]);
        assert!(!expected.stderr.contains("No symbols"), "{}", expected.stderr);

        sstrip(&full, bench.path("daemon"));
        let alone = with_summary(&bench, &["./daemon", "f"]);
        assert!(alone.stderr.contains(NOTICE), "{}", alone.stderr);
        let symbols = succeed(Command::new("nm").arg(&full));
        let fib = symbols.lines().find_map(|line| line.strip_suffix(" T fib")).unwrap().trim_start_matches('0');
        assert_eq!(alone.own("instructions")[&format!("daemon+0x{fib}")], expected.own("instructions")["fib"]);

        fs::create_dir_all(bench.path("staging/deep")).unwrap();
        let debug = objcopy("--only-keep-debug", &full, bench.path("staging/deep/other.debug"));
        for choice in [&full, &debug, &bench.path("staging")] {
            let named = with_summary(&bench, &["--symbols", choice.to_str().unwrap(), "./daemon", "f"]);
            assert_eq!(named.calls(), expected.calls(), "{id} {choice:?}");
            let file: String = named.value("SELECT file FROM profile WHERE run_id = ?1 AND function = 'fib'");
            assert!(file.ends_with("calls.c") && !named.stderr.contains(NOTICE), "{}", named.stderr);
        }
    }
}

#[test]
fn stripped_mips16_functions_are_found_by_the_calls_to_them() {
    let bench = Bench::new();
    for flags in [&["-fpie"][..], &["-fno-pie", "-no-pie", "-mplt"], &["-Os", "-fno-pie", "-static"]] {
        let full = bench.build(ISA, "interlinked.c", &[flags, &["-mips16"]].concat());
        let expected = bench.run(&[], &full, &[]).own("instructions");
        let symbols = succeed(Command::new("nm").arg(&full));
        sstrip(&full, bench.path("daemon"));
        for chunk in ["7", "10000"] {
            let found = bench.run(&["--trace-chunk", chunk], "daemon", &[]).own("instructions");
            for name in ["narrow_leaf", "wide_leaf", "by_pointer", "narrow_caller", "wide_caller"] {
                let address = symbols.lines().find_map(|line| line.strip_suffix(&format!(" T {name}"))).unwrap();
                let unnamed = format!("daemon+{:#x}", u32::from_str_radix(address, 16).unwrap() & !1);
                // A position-independent program exports some of its MIPS16 functions.
                assert_eq!(found.get(&unnamed).or(found.get(name)), Some(&expected[name]), "{flags:?} {name}");
            }
        }
    }
}

#[test]
fn symbols_from_another_build_are_refused() {
    let bench = Bench::new();
    let source = bench.write("one.c", "int padding[SIZE]; int main(void) { return VALUE; }");
    let build = |id, size, value| bench.compile(ISA, &source, &[id, size, value]);
    let refusal = |choice: &Path| {
        let run = bench.try_run(&["--symbols", choice.to_str().unwrap()], "./daemon", &[]);
        assert_eq!((run.status, run.stderr.lines().count()), (Some(125), 1), "{}", run.stderr);
        run.stderr
    };
    fs::create_dir(bench.path("old")).unwrap();
    assert!(refusal("old".as_ref()).contains("daemon: No such file"));
    for (id, size, difference) in [
        ("-Wl,--build-id=sha1", "-DSIZE=1", "the build ids differ"),
        ("-Wl,--build-id=none", "-DSIZE=99", "addresses or sizes differ"),
        ("-Wl,--build-id=none", "-DSIZE=1", "the code or data differ"),
    ] {
        sstrip(&build(id, "-DSIZE=1", "-DVALUE=1"), bench.path("daemon"));
        fs::rename(build(id, size, "-DVALUE=2"), bench.path("old/daemon")).unwrap();
        assert!(["old/daemon", "old"].iter().all(|choice| refusal(choice.as_ref()).contains(difference)));
    }
    fs::create_dir(bench.path("empty")).unwrap();
    for (choice, reason) in
        [("daemon", "stripped too"), ("one.c", "a text file"), ("absent", "No such file"), ("empty", "holds no")]
    {
        assert!(refusal(choice.as_ref()).contains(reason), "{choice}");
    }
}

#[test]
fn a_library_is_named_from_a_folder_and_flagged_when_it_changes() {
    let bench = Bench::new();
    let library = "static __attribute__((noipa)) int inner(int n) { for (volatile int i = 0; i < N; i++); return n; }
        int outer(void) { return inner(1) - 1; }";
    let library = bench.write("library.c", library);
    fs::create_dir(bench.path("symbols")).unwrap();
    let install = |rounds| {
        let built = bench.compile(ISA, &library, &["-shared", "-fpic", "-Wl,-soname,libwork.so", rounds]);
        sstrip(&built, bench.path("libwork.so"));
        fs::rename(built, bench.path("symbols/libwork.so")).unwrap();
    };
    install("-DN=100000");
    let main = bench.write("main.c", "int outer(void); int main(void) { return outer(); }");
    let program =
        bench.compile(ISA, &main, &[bench.path("symbols/libwork.so").to_str().unwrap(), "-Wl,-rpath,$ORIGIN"]);
    let program = program.to_str().unwrap();

    let alone = with_summary(&bench, &[program]);
    assert!(alone.stderr.contains("No symbols for libwork.so: "), "{}", alone.stderr);
    let named = with_summary(&bench, &["--symbols", "symbols", program]);
    assert_eq!(named.calls()["outer>inner"], 1);
    assert!(!named.stderr.contains("No symbols") && !named.stderr.contains("Changed"), "{}", named.stderr);

    install("-DN=100001");
    let changed = with_summary(&bench, &[program]).stderr;
    assert!(changed.contains("Changed since run 2, which can move the counts by itself: libwork.so.\n"), "{changed}");
}

#[test]
fn an_inlined_helper_is_no_call_and_costs_nothing_unless_it_ran() {
    let bench = Bench::new();
    let source = "#include <unistd.h>
        #define INLINE static inline __attribute__((always_inline))
        volatile int sink;
        INLINE void in_loop(void) { sink = 1; }
        INLINE void never(void) { sink = 2; }
        __attribute__((noipa)) void leave(void) { _exit(0); }
        __attribute__((noipa)) void work(int n) { while (n--) in_loop(); leave(); never(); }
        int main(void) { work(1024); return 1; }";
    let source = bench.write("inlined.c", source);
    for isa in Isa::ALL {
        let run = bench.run(&[], bench.compile(isa, &source, &[]), &[]);
        let calls = run.calls();
        assert_eq!((calls["main>work"], calls["work>leave"]), (1, 1));
        assert!(!calls.keys().any(|call| call.contains("in_loop") || call.contains("never")));
        let sql = "SELECT inlined, sum(self) FROM inlined_events
            WHERE run_id = ?1 AND event = 'stores' AND function = 'work' GROUP BY 1";
        assert_eq!(run.counts(sql), [("in_loop".into(), 1024)].into(), "{isa}");
        let sql = "SELECT count(*) FROM inlined_events WHERE run_id = ?1 AND inlined = 'never'";
        assert_eq!(run.value::<i64>(sql), 0, "{isa}");
    }
}
