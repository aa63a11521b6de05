//! Probes change no count, and their stamps agree with what is counted.

use std::collections::BTreeMap;

use super::{disassembly, hits, probing};
use crate::support::*;

fn by_instruction(run: &Run) -> BTreeMap<String, i64> {
    let key = "tid || ' ' || function || ' ' || address || ' ' || event";
    run.counts(&format!("SELECT {key}, count FROM instruction_events WHERE run_id = ?1"))
}

#[test]
fn probes_change_no_count_on_any_core() {
    let bench = Bench::new();
    let mips = ["mips34k", "mips24k", "mips74k", "interaptiv"];
    for (isa, cores) in [(Isa::Mips, &mips[..]), (Isa::X86_64, &["x86-64"]), (Isa::I386, &["x86"])] {
        let program = bench.build(isa, "probes/busy.c", &["-static", "-pthread"]);
        // These have delay slots, MIPS16 code, `ll` and `sc`, and `rep`.
        let instructions = ["work", "middle", "leaf"].into_iter().flat_map(|name| disassembly(isa, &program, name));
        let addresses: Vec<_> = instructions.map(|(address, _)| format!("{address:#x}")).collect();
        let specs: Vec<_> = addresses.iter().map(String::as_str).step_by(2).chain(["*", "*%return"]).collect();
        for core in cores {
            let plain = bench.try_run(&["--arch", core], &program, &[]);
            let run = bench.try_run(&[&["--arch", core], &probing(&specs)[..]].concat(), &program, &[]);
            assert_eq!(
                (run.status, &run.stderr, run.totals()),
                (plain.status, &plain.stderr, plain.totals()),
                "{core}"
            );
            assert!(by_instruction(&run) == by_instruction(&plain), "{core}");
            assert_eq!(run.calls(), plain.calls(), "{core}");

            let ran = "FROM instruction_events WHERE run_id = ?1 AND event = 'instructions'";
            let ran = run.counts(&format!("SELECT printf('0x%x', address), sum(count) {ran} GROUP BY 1"));
            let probed = run.counts("SELECT probe, hits FROM probes WHERE run_id = ?1 AND kind = 'instruction'");
            assert!(probed.iter().all(|(address, hits)| ran.get(address).unwrap_or(&0) == hits), "{core}");
            assert_eq!([hits(&run, "middle"), hits(&run, "middle%return")], [480; 2], "{core}");

            let spans = "SELECT name, sum(EVENT) FROM probe_spans WHERE run_id = ?1 GROUP BY 1";
            for event in ["instructions", "cycles"] {
                let (spans, inclusive) = (run.counts(&spans.replace("EVENT", event)), run.inclusive(event));
                assert_eq!(spans["work"], inclusive["work"], "{core} {event}");
            }
        }
    }
}

/// The instructions between the probes are first counted at a pause, and later when the system call ends their block.
#[test]
fn a_limit_between_two_probes_of_a_block_changes_no_count() {
    let bench = Bench::new();
    let mips = "li $s0, 1000; 1: lw $t0, ($sp); lw $t0, ($sp); first: lw $t1, ($sp); li $v0, 4020; second: syscall
        addiu $s0, -1; bnez $s0, 1b; nop";
    let x86 = "mov ebx, 1000; 1: mov r8, [rsp]; mov r8, [rsp]; first: mov r9, [rsp]; mov eax, 39; second: syscall
        dec ebx; jnz 1b";
    for (isa, body) in [(Isa::Mips, mips), (Isa::X86_64, x86)] {
        let program = bench.assemble(isa, body, &[]);
        let [first, second] = ["first", "second"].map(|name| format!("{:#x}", symbol_address(&program, name)));
        let probes = ["--probe", &first, "--probe", &second, "--probe-limit", "1001"];
        let (plain, probed) = (bench.run(&[], &program, &[]), bench.run(&probes, &program, &[]));
        assert_eq!(probed.totals()["loads"], 3000, "{isa}");
        assert_eq!(by_instruction(&probed), by_instruction(&plain), "{isa}");
    }
}

#[test]
fn stamps_follow_the_clock_while_several_contexts_run() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mips, "probes/busy.c", &["-static", "-pthread"]);
    let run = bench.try_run(&probing(&["leaf", "work%return"]), program, &[]);
    let count = |condition: &str| {
        let steps = "SELECT *, cycles - lag(cycles) OVER own AS elapsed, thread_cycles - lag(thread_cycles) OVER own AS used \
            FROM probe_events WHERE run_id = ?1 WINDOW own AS (PARTITION BY tid ORDER BY hit)";
        run.value::<i64>(&format!("SELECT count(*) FROM ({steps}) e WHERE {condition}"))
    };
    assert_eq!(count("used <= 0 OR elapsed < used"), 0);
    assert!(count("elapsed > used") > 500);
    let has_context = "SELECT 1 FROM intervals i WHERE (i.run_id, i.tid) = (e.run_id, e.tid) \
        AND e.cycles BETWEEN start_cycle AND end_cycle";
    assert_eq!(count(&format!("NOT EXISTS ({has_context})")), 0);
}

#[test]
fn a_stamp_is_the_total_of_a_run_that_ends_there() {
    let bench = Bench::new();
    for (isa, core) in [(Isa::Mips, "mips34k"), (Isa::Mipsel, "mips74k"), (Isa::X86_64, "x86-64")] {
        let program = bench.build(isa, "probes/many.c", &["-static"]);
        let second = format!("{:#x}", disassembly(isa, &program, "main")[1].0);
        let run = bench.run(&["--arch", core, "--probe", "step", "--probe", &second], &program, &["2"]);
        let stamps = run.rows("SELECT instructions, cycles FROM probe_events WHERE run_id = ?1", |row| row.try_into());
        assert_eq!(stamps.len(), 3);
        for (instructions, cycles) in stamps as Vec<(i64, i64)> {
            let cut =
                bench.try_run(&["--arch", core, "--max-instructions", &instructions.to_string()], &program, &["2"]);
            assert_eq!((cut.total("instructions"), cut.total("cycles")), (instructions, cycles), "{core}");
        }
    }
}

#[test]
fn without_instrumentation_an_instruction_takes_a_cycle() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mips, "probes/many.c", &["-static"]);
    let run = bench.try_run(&["--instr-atstart=no", "--probe", "step"], program, &["3"]);
    assert_eq!(run.value::<i64>("SELECT count(*) FROM probe_events WHERE run_id = ?1 AND cycles = instructions"), 3);
}

#[test]
fn bare_metal_has_probes_too() {
    let bench = Bench::new();
    let source = "#include \"pwb.h\"\n__attribute__((noipa)) int twice(int x) { return 2 * x; }\n\
        int main(void) { PWB_MARK(\"result\", twice(21)); return 0; }";
    let run =
        bench.run(&["--bare-metal", "--probe", "twice", "--probe", "twice%return"], bench.write("a.c", source), &[]);
    assert_eq!(super::values(&run, "*"), "21, 42, 42");
}
