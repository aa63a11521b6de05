//! `pwb run --probe` and `pwb probes`.

mod costs;
mod counts;

use std::fs;
use std::path::Path;
use std::process::Command;

use rusqlite::types::Value;

use crate::support::*;

/// `sys/sdt.h` suits every architecture, but Debian keeps it among the host's headers.
const SDT: [&str; 2] = ["-idirafter", "/usr/include/x86_64-linux-gnu"];

/// A `--probe` for each spec.
fn probing<'a>(specs: &[&'a str]) -> Vec<&'a str> {
    specs.iter().flat_map(|&spec| ["--probe", spec]).collect()
}

/// The values of each hit of the probes that a pattern for `GLOB` matches, as `1 -2 _ 2.5, 3`.
fn values(run: &Run, probe: &str) -> String {
    let from = format!("FROM probe_events WHERE run_id = ?1 AND probe GLOB '{probe}' ORDER BY hit");
    let hits = run.rows(&format!("SELECT arg0, arg1, arg2, arg3, arg4, arg5 {from}"), |row| {
        let text = |column| match row.get_unwrap(column) {
            Value::Integer(integer) => integer.to_string(),
            Value::Real(real) => real.to_string(),
            _ => "_".into(),
        };
        Ok([0, 1, 2, 3, 4, 5].map(text).join(" ").trim_end_matches([' ', '_']).to_owned())
    });
    hits.join(", ")
}

fn hits(run: &Run, probe: &str) -> i64 {
    run.value(&format!("SELECT hits FROM probes WHERE run_id = ?1 AND probe = '{probe}'"))
}

/// The address and text of each instruction of a function, by objdump.
fn disassembly(isa: Isa, program: &Path, function: &str) -> Vec<(u64, String)> {
    let mut objdump = Command::new(format!("{}-objdump", isa.triplet()));
    let listing =
        succeed(objdump.args(["-z", "--no-show-raw-insn", &format!("--disassemble={function}")]).arg(program));
    let lines = listing.lines().filter_map(|line| line.trim().split_once(":\t"));
    lines.map(|(address, text)| (u64::from_str_radix(address, 16).unwrap(), text.into())).collect()
}

fn counted_line() -> String {
    let source = fs::read_to_string(guest("probes/calls.c")).unwrap();
    format!("calls.c:{}", 1 + source.lines().position(|line| line.ends_with("// counted line")).unwrap())
}

#[test]
fn entries_returns_and_lines_have_their_values() {
    let (bench, line) = (Bench::new(), counted_line());
    let specs = "fib fib%return mixed mixed%return is_* is_*%return drain risky%return local strtol%return";
    let options = probing(&specs.split(' ').chain([&*line, "fib"]).collect::<Vec<_>>());
    let builds = Isa::ALL.map(|isa| (isa, "-O2")).into_iter().chain(Isa::ALL.map(|isa| (isa, "-O0")));
    for (isa, flag) in builds.chain([(Isa::Mips, "-mips16"), (Isa::X86_64, "-funroll-loops")]) {
        let run = bench.run(&options, bench.build(isa, "probes/calls.c", &[flag]), &[]);
        let real = if matches!(isa, Isa::X86_64) { "_" } else { "2.5" };
        for (probe, expected) in [
            ("fib", "4, 3, 2, 1, 0, 1, 2, 1, 0"),
            ("fib%return", "1, 0, 1, 1, 2, 1, 0, 1, 3"),
            ("mixed", &format!("-3 -5000000000 65535 {real} -1 4000000000")),
            ("mixed%return", "-999934467"),
            ("is_*[nd]%return", "0, 0, 0, 0"),
            ("risky%return", "0, -2"),
            ("local", "7 9, 1 0"),
            ("strtol%return", "-42"),
        ] {
            assert_eq!(values(&run, probe), expected, "{isa} {flag} {probe}");
        }
        let order = "SELECT group_concat(probe, ' ') FROM probe_events WHERE run_id = ?1 AND probe LIKE 'is%'";
        let nested = "is_even is_odd is_even is_odd is_odd%return is_even%return is_odd%return is_even%return";
        assert_eq!(run.value::<String>(order), nested, "{isa} {flag}");
        assert_eq!([hits(&run, "drain"), hits(&run, &line)], [1, 3], "{isa} {flag}");
    }
}

#[test]
fn markers_have_their_arguments_and_semaphores_in_libraries_loaded_later() {
    let bench = Bench::new();
    let builds = [(Isa::X86_64, "-O0"), (Isa::Mips, "-mips16"), (Isa::Mipsel, "-fno-pie"), (Isa::I386, "-fno-pie")];
    for (isa, flag) in Isa::ALL.map(|isa| (isa, "-O2")).into_iter().chain(builds) {
        let library = bench.build(isa, "probes/plugin.c", &[SDT[0], SDT[1], "-shared", "-fPIC"]);
        let linking = if flag == "-fno-pie" { "-no-pie" } else { "-pie" };
        let (program, args) =
            (bench.build(isa, "probes/markers.c", &[SDT[0], SDT[1], flag, linking]), [library.to_str().unwrap()]);
        let plain = bench.run(&[], &program, &args);
        assert_eq!(values(&plain, "*"), ", 2 -2 3 4 5 11, 1, 2", "{isa} {flag}");

        let run = bench.try_run(&probing(&["app:*", "sdt:guarded", "plug", "pwb:track"]), &program, &args);
        assert_eq!(run.status, Some(2), "{isa} {flag}: {}", run.stderr);
        assert_eq!(values(&run, "app:*"), "-12 -3 -5000000000 -300 4000000000 -7, 2.5", "{isa} {flag}");
        assert_eq!([values(&run, "plugin:guarded"), values(&run, "plug")], ["1, 2"; 2], "{isa} {flag}");
        assert!(values(&run, "pwb:track").ends_with(" 12"), "{isa} {flag}");
        assert_eq!(
            run.value::<i64>("SELECT count(DISTINCT pid) FROM probe_events WHERE run_id = ?1 AND probe = 'plug'"),
            2
        );
    }
}

#[test]
fn a_function_that_glibc_picks_at_run_time_is_followed() {
    let bench = Bench::new();
    let source = "#include <string.h>\nint main(int c, char **v) { return strnlen(v[1], 99) + strnlen(v[1], 2) - 7; }";
    for (isa, linking) in [(Isa::X86_64, "-pie"), (Isa::X86_64, "-static"), (Isa::I386, "-pie")] {
        let program = bench.compile(isa, &bench.write("length.c", source), &[linking]);
        let lengths = values(&bench.run(&["--probe", "strnlen%return"], program, &["hello"]), "strnlen%return");
        assert!(lengths.ends_with("5, 2") || lengths.ends_with("2, 5"), "{isa} {linking}: {lengths}");
    }
}

#[test]
fn a_function_is_found_once_under_any_of_its_names() {
    let bench = Bench::new();
    let source = "#include <strings.h>
        __attribute__((noipa)) int twice(int n) { return 2 * n; }
        int twice_too(int) __attribute__((alias(\"twice\"))), twofold(int) __attribute__((alias(\"twice\")));
        int main(int c, char **v) { return twofold(21) - 42 + !rindex(v[1], 'l'); }";
    for isa in [Isa::Mips, Isa::X86_64] {
        let program = bench.compile(isa, &bench.write("names.c", source), &["-fno-builtin"]);
        let run = bench.run(&probing(&["twofold", "twofold+0x0", "twice*%return", "rindex"]), program, &["hello"]);
        assert_eq!([values(&run, "twofold"), values(&run, "twice*")], ["21", "42"], "{isa}");
        assert_eq!(hits(&run, "twofold+0x0"), 1, "{isa}");
        let letter = "SELECT arg1 FROM probe_events WHERE run_id = ?1 AND probe = 'rindex' ORDER BY hit DESC LIMIT 1";
        assert_eq!(run.value::<u8>(letter), b'l', "{isa}");
    }
}

#[test]
fn cpp_constructors_and_parameter_packs_have_their_arguments() {
    let bench = Bench::new();
    let source = "#define KEPT __attribute__((noinline))
        struct Root {}; struct Node : virtual Root { KEPT Node(int a, int b); KEPT ~Node(); };
        volatile int sink; Node::Node(int a, int b) { sink = a + b; } Node::~Node() { sink = 0; }
        template <class... Rest> KEPT void pack(int first, Rest... rest) { sink = (first + ... + rest); }
        int main(int c, char **) { Node node(c + 10, c + 11); pack(c, -c, c + 2L); }";
    for (isa, flag) in [(Isa::X86_64, "-O0"), (Isa::Mips, "-O2")] {
        let program = bench.compile(isa, &bench.write("node.cpp", source), &[flag, "-static"]);
        let run = bench.run(&probing(&["Node::Node", "Node::~Node", "::pack"]), program, &[]);
        let after_this = |probe| values(&run, probe).split(' ').skip(1).collect::<Vec<_>>().join(" ");
        assert_eq!([after_this("Node::Node*"), after_this("Node::~*")], ["11 12", ""], "{isa}");
        assert_eq!(values(&run, "*pack*"), "1 -1 3", "{isa}");
    }
}

#[test]
fn a_probe_that_can_never_be_hit_fails_the_run() {
    let bench = Bench::new();
    let program =
        bench.compile(Isa::X86_64, &bench.write("hi.c", "int puts(); int main() { return !puts(\"hi\"); }"), &[]);
    let inside = format!("{:#x}", disassembly(Isa::X86_64, &program, "main")[0].0 + 1);
    for (spec, has_run, cause) in [
        ("mian", false, "no function has that name; did you mean main"),
        ("hi.c:7", false, "no statement starts on that line"),
        ("hi.c:1%return", false, "only a function has a return"),
        ("0x7000000", false, "no instruction is at that address"),
        ("app:start", false, "no marker has that name"),
        ("libplugin!start", true, "no function has that name"),
        (&inside, true, "lies inside the instruction"),
    ] {
        let run = bench.try_run(&["--probe", spec], &program, &[]);
        assert_eq!((run.status, run.stdout == "hi\n", run.stderr.lines().count()), (Some(125), has_run, 1), "{spec}");
        assert!(run.stderr.contains(spec) && run.stderr.contains(cause), "{}", run.stderr);
        assert_eq!(run.value::<String>("SELECT status FROM runs WHERE id = ?1"), "failed");
    }
    assert_eq!(bench.try_run(&["--probe", "0xfish"], &program, &[]).status, Some(2));
    assert_eq!(hits(&bench.run(&["--probe", "libc!abort"], &program, &[]), "abort"), 0);
}

#[test]
fn hits_beyond_the_limit_are_counted_and_reported() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mips, "probes/many.c", &[]);
    let run = bench.run(&["--probe", "step", "--probe", "step%return", "--probe-limit", "5"], program, &["100"]);
    assert_eq!(values(&run, "*"), "0, 1, 1, 2, 2");
    assert_eq!([hits(&run, "step"), hits(&run, "step%return")], [100; 2]);
    assert!(run.stderr.contains("only the first 5 of 200"), "{}", run.stderr);
    assert!(text(&capture(&mut bench.pwb(["cost"])).stderr).contains("only its first 5 hits"));
}

#[test]
fn a_million_hits_take_no_more_memory_than_a_few() {
    let bench = Bench::new();
    let program = bench.build(Isa::X86_64, "probes/many.c", &[]);
    let peak_kilobytes = |calls: &str| {
        let mut timed = Command::new("/usr/bin/time");
        timed
            .args(["-f", "%M", env!("CARGO_BIN_EXE_pwb"), "run", "-q", "--probe", "step", "--db"])
            .arg(bench.path("pwb.db"));
        let run = bench.finish(capture(timed.arg(&program).arg(calls)));
        let sql = "SELECT count(*) || ' ' || (max(arg0) + 1) FROM probe_events WHERE run_id = ?1 AND arg0 = hit";
        assert_eq!(run.value::<String>(sql), format!("{calls} {calls}"));
        run.stderr.trim().parse::<u64>().unwrap()
    };
    // The hits themselves are over 50 bytes each.
    let (few, many) = (peak_kilobytes("100000"), peak_kilobytes("1000000"));
    assert!(many < few + 20_000, "{few} and {many} KiB");
}

#[test]
fn the_list_agrees_with_binutils() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mips, "probes/markers.c", &SDT);
    let list = |options: &[&str]| succeed(bench.pwb(["probes", "--format", "csv"]).arg(&program).args(options));
    let (all, notes) = (list(&["--lines"]), succeed(Command::new("readelf").arg("-n").arg(&program)));
    let locations: Vec<_> = notes.split("Location: 0x").skip(1).map(|rest| rest[..8].trim_start_matches('0')).collect();
    assert_eq!(locations.len(), 5);
    assert!(locations.iter().all(|address| all.contains(&format!("\nmarker,0x{address},"))), "{all}");
    assert!(all.contains(",6,markers.c:15,app:values") && all.contains("markers.c:17,markers.c:17"), "{all}");
    let entry = disassembly(Isa::Mips, &program, "report")[0].0;
    assert!(list(&["rep*"]).lines().nth(1).unwrap().starts_with(&format!("entry,{entry:#x},")));
    assert_eq!(capture(bench.pwb(["probes"]).arg(&program).arg("absent")).status.code(), Some(125));
}
