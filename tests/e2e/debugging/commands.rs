//! The session: its commands, mistakes, signals and terminal.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use super::*;

#[test]
fn threads_calls_and_the_guests_own_ranges_are_shown() {
    let bench = Bench::new();
    let script = "break count_work\ncontinue\nthreads\nbacktrace\ncounters Ir\ndump\n\
        delete 1\nnext\nbreak tasks.c:106\ncontinue\nquit\nstep";
    let run = debug(&bench, &[], task_manager(&bench, Isa::Mips, &["-O0"]), &["fixed"], script);
    assert_has(
        &run.stdout,
        &["#0  count_work at tasks.c:", "#1  run_task at tasks.c:", "#2  work at tasks.c:", "range 1\n"],
    );
    // The first thread has TC 0 of the 34K, so the worker has another.
    let row: Vec<_> = run.stdout.lines().find(|line| line.starts_with('*')).unwrap().split_whitespace().collect();
    assert!(matches!(row[..], ["*", _, "1000", "1" | "2" | "3", _, "count_work"]), "{row:?}");
    let reasons: Vec<String> = states(&run, "reason");
    assert!(matches!(&*reasons[2], "function entry" | "thread switch") && reasons.len() == 4, "{reasons:?}");
    assert_eq!(
        (run.value::<String>("SELECT status FROM runs WHERE id = ?1"), &*run.stderr),
        ("interrupted".into(), "")
    );
}

#[test]
fn a_mistake_gets_one_line_and_the_session_goes_on() {
    let bench = Bench::new();
    let long = "x".repeat(100_000);
    let mistakes = [
        "frobnicate",
        "step -1",
        "step 0",
        "back",
        "goto 9",
        "goto 9:1",
        "print nothing",
        "print *1",
        "print $bogus",
        "print (",
        "watch 1",
        "unwatch x",
        "delete 4",
        "thread 7",
        "break *0",
        "break 0xzz",
        "counters bogus",
        "\x1b[2J",
        "dump all",
        &long,
    ];
    let run = debug(
        &bench,
        &[],
        bench.assemble(Isa::X86_64, "nop", &[]),
        &[],
        &(mistakes.join("\n") + "\n# Done\n\nstep\nc\nstep"),
    );
    assert_eq!(
        run.stderr.lines().filter(|line| line.starts_with("pwb: ") && line.len() < 150).count(),
        mistakes.len() + 1,
        "{}",
        run.stderr
    );
    assert!(
        !run.stderr.contains('\x1b')
            && run.stderr.ends_with("the program has ended; back and goto lead to earlier states\n")
    );
    assert_eq!(states::<String>(&run, "reason"), ["start", "step", "exited with status 0"]);
}

#[test]
fn a_fault_is_a_stop_that_can_be_come_back_to() {
    let bench = Bench::new();
    let program = bench.assemble(Isa::Mipsel, "li $t0, 8\nlw $t1, 4($t0)", &[]);
    let run = debug(&bench, &[], program, &[], "continue\ncontinue\nback\nback\nstep\nstep\nstep");
    let (reasons, fault) = (states::<String>(&run, "reason"), "fault at the address 0xc");
    assert_eq!(
        [1, 3, 4, 5, 6].map(|step| &*reasons[step]),
        [fault, "back at state 1", "back at state 0", "step", fault]
    );
    assert!(reasons[2].starts_with("SIGSEGV") && reasons[7] == reasons[2], "{reasons:?}");
    assert_eq!(run.value::<i64>("SELECT exit_code FROM runs WHERE id = ?1"), 139);
}

#[test]
fn ctrl_c_comes_back_to_the_prompt() {
    let bench = Bench::new();
    let source = "#include <unistd.h>\nint main(void) { write(1, \"spinning\\n\", 9); for (;;) {} }";
    let program = bench.compile(Isa::X86_64, &bench.write("spin.c", source), &["-static"]);
    let mut child =
        bench.pwb(["debug", "--quiet"]).arg(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    input.write_all(b"continue\n").unwrap();
    assert!(lines.any(|line| line.unwrap() == "spinning"));
    succeed(&mut crate::page::shell(&bench, &format!("kill -INT {}", child.id())));
    assert!(lines.any(|line| line.unwrap() == "state 1: interrupted"));
    input.write_all(b"step\nback\nquit\n").unwrap();
    let run = bench.finish(child.wait_with_output().unwrap());
    assert_eq!(
        (run.status, &states::<String>(&run, "reason")[2..]),
        (Some(0), &["step".into(), "back at state 1".into()][..])
    );
}

#[test]
fn a_terminal_has_line_editing_and_history() {
    let bench = Bench::new();
    let program = bench.assemble(Isa::X86_64, "nop\nnop\nnop", &[]);
    let command = format!("{} debug {}", env!("CARGO_BIN_EXE_pwb"), program.display());
    let mut script = Command::new("script");
    script.args(["-qec", &command, "/dev/null"]).current_dir(bench.path("")).env_remove("PWB_DB").env("TERM", "xterm");
    let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keys, mut screen) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    // Ctrl-A goes to the start of the line, and the arrow brings back the last.
    for (state, typed) in ["tep\x01s\r", "\x1b[A\r", "quit\r"].into_iter().enumerate() {
        let mut shown = Vec::new();
        while !text(&shown).split_once(&format!("state {state}:")).is_some_and(|(_, rest)| rest.contains("(pwb)")) {
            assert_ne!(screen.read_until(b')', &mut shown).unwrap(), 0, "{}", text(&shown));
        }
        keys.write_all(typed.as_bytes()).unwrap();
    }
    let run = bench.finish(child.wait_with_output().unwrap());
    assert_eq!((run.status, states::<i64>(&run, "instructions")), (Some(0), vec![0, 1, 2]));
}
