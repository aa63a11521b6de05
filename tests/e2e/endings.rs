//! Runs that do not simply exit: each keeps its counts and says where it was.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::*;

fn assert_ends(run: &Run, status: &str, code: i32, words: &[&str]) {
    assert_eq!(run.status, Some(code), "{}", run.stderr);
    let stored =
        run.rows("SELECT status, exit_code FROM runs WHERE id = ?1", |row| Ok((row.get::<_, String>(0)?, row.get(1)?)));
    assert_eq!(stored, [(status.to_owned(), code)]);
    let mut rest = run.stderr.as_str();
    for word in words {
        rest = rest
            .split_once(word)
            .unwrap_or_else(|| panic!("{word:?} is missing or out of order in:\n{}", run.stderr))
            .1;
    }
    assert!(run.total("instructions") > 0);
}

#[test]
fn a_crash_names_the_signal_the_address_and_the_stack() {
    let bench = Bench::new();
    for isa in Isa::ALL {
        let program = bench.build(isa, "crash.c", &[]);
        for (how, code, start) in [
            ("segv", 139, &["SIGSEGV", "0x10", "in inner"][..]),
            ("divide", 136, &["SIGFPE", "in inner"]),
            ("jump", 139, &["SIGSEGV", "at 0x0 in no function", "from inner"]),
            ("abort", 134, &["SIGABRT", "from abort", "from inner"]),
        ] {
            let run = bench.try_run(&[], &program, &[how]);
            assert_ends(&run, "signaled", code, &[start, &["from outer", "from main"]].concat());
            assert_eq!(run.calls()["outer>inner"], 1);
        }
        let run = bench.try_run(&[], &program, &["tail call"]);
        assert_ends(&run, "signaled", 139, &["in inner", "from relay", "from outer", "from main"]);
    }
}

#[test]
fn a_fault_counts_what_came_before_it() {
    let bench = Bench::new();
    for (isa, body, instructions) in [
        (Isa::Mips, "lw $t0, 0($sp); nop; lw $t0, 0($0)", 2),
        (Isa::Mipsel, "lw $t0, 0($sp); nop; b finish; sw $t0, 0($0)", 3),
        (Isa::X86_64, "mov eax, [rsp]; nop; add [0], eax", 2),
        (Isa::I386, "mov eax, [esp]; jmp 1f; .balign 4096; .skip 4093; 1: nop; nop; .byte 0xb8; .bss; .skip 1", 4),
    ] {
        let program = match isa {
            // An instruction that runs off the end of the code.
            Isa::I386 => bench.compile(
                isa,
                &bench.write("edge.S", format!(".intel_syntax noprefix; .globl _start; _start: {body}\n")),
                FREESTANDING,
            ),
            _ => bench.assemble(isa, body, &[]),
        };
        let run = bench.try_run(&[], program, &[]);
        assert_ends(&run, "signaled", 139, &["SIGSEGV", "_start"]);
        assert_eq!([run.total("instructions"), run.total("loads"), run.total("stores")], [instructions, 1, 0], "{isa}");
    }
}

#[test]
fn limits_keep_the_counts() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mipsel, "crash.c", &[]);
    let run = bench.try_run(&["--max-instructions=3000000"], &program, &["loop"]);
    assert_ends(&run, "limit", 124, &["--max-instructions", "in inner", "from outer", "from main"]);
    assert!(run.own("instructions")["inner"] > 2_000_000);
    assert_ends(&bench.try_run(&["--timeout=0.3"], &program, &["loop"]), "limit", 124, &["--timeout", "at 0x"]);
}

#[test]
fn ctrl_c_keeps_the_counts() {
    let bench = Bench::new();
    let mut command = bench.pwb(["run", "--quiet"]);
    command.arg(bench.build(Isa::X86_64, "crash.c", &[])).arg("loop").stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    succeed(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]));
    assert_ends(
        &bench.finish(child.wait_with_output().unwrap()),
        "interrupted",
        130,
        &["SIGINT", "inner", "from main"],
    );
}

#[test]
fn a_hangup_ends_the_run_unless_it_is_under_nohup() {
    let bench = Bench::new();
    let source = "#include <unistd.h>\nint main(void) { char c; write(1, \"\\n\", 1); return 7 + read(0, &c, 1); }";
    let program = bench.compile(Isa::X86_64, &bench.write("wait.c", source), &["-static"]);
    for (wrapper, status, code) in [(&["--default-signal=HUP"], "interrupted", 129), (&["nohup"], "exited", 7)] {
        let mut command = Command::new("env");
        command.args(wrapper).args([env!("CARGO_BIN_EXE_pwb"), "run", "--db"]).arg(bench.path("pwb.db")).arg(&program);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        succeed(Command::new("sh").args(["-c", &format!("kill -HUP {}", child.id())]));
        // The guest exits at the end of its input, which only the one that is to survive gets.
        let _open_input = child.stdin.take_if(|_| status == "interrupted");
        assert_ends(&bench.finish(child.wait_with_output().unwrap()), status, code, &[]);
    }
}

#[test]
fn an_instruction_that_the_emulator_lacks_is_named_and_never_run() {
    let bench = Bench::new();
    for isa in X86 {
        // Unicorn would run the first as its two-operand form, and rejects the others.
        for instruction in ["vpaddd xmm0, xmm1, xmm2", "vaddps ymm0, ymm1, ymm2", "sha1msg1 xmm0, xmm1", "rdrand eax"] {
            let body = format!(
                "call vector; .type vector, @function; vector: nop; {instruction}; ret; .size vector, . - vector"
            );
            let run = bench.try_run(&[], bench.assemble(isa, &body, &[]), &[]);
            assert_ends(&run, "failed", 125, &[instruction, "in vector", "from _start"]);
            assert_eq!(run.total("instructions"), 2);
        }
        assert_ends(&bench.try_run(&[], bench.assemble(isa, "nop; ud2", &[]), &[]), "signaled", 132, &["SIGILL"]);
    }
}

#[test]
fn the_exit_status_is_the_guests() {
    let bench = Bench::new();
    let run = bench.try_run(&[], bench.assemble(Isa::Mips, "li $a0, 42; li $v0, 4001; syscall", &[]), &[]);
    assert_ends(&run, "exited", 42, &[]);
    assert_eq!(run.stderr, "");
}
