//! Child processes, programs that replace each other, and libraries that do.

use super::*;
use crate::debian;

#[test]
fn children_are_made_replaced_and_waited_for_as_on_linux() {
    check_everywhere("processes");
}

#[test]
fn a_program_for_another_instruction_set_is_refused_with_a_notice() {
    let bench = Bench::new();
    let run = bench.run(&[], ways(&bench, Isa::Mips), &["replace", env!("CARGO_BIN_EXE_pwb")]);
    assert!(run.stderr.lines().count() == 1 && run.stderr.contains("built for x86-64"), "{}", run.stderr);
}

#[test]
fn children_outlive_the_first_process_for_a_while() {
    let bench = Bench::new();
    let run = bench.try_run(&[], ways(&bench, Isa::Mipsel), &["orphans"]);
    assert_eq!((run.status, run.stdout.as_str()), (Some(3), "adopted by 1\n"));
    let lines: Vec<_> = run.stderr.lines().collect();
    assert!(matches!(lines[..], [a, b] if a.contains("died of SIGSEGV") && b.contains("still waiting")), "{lines:?}");
}

#[test]
fn the_limit_on_processes_is_named() {
    let bench = Bench::new();
    let run = bench.run(&[], ways(&bench, Isa::X86_64), &["too_many"]);
    assert_eq!(run.stdout, "1999\nok\n");
    assert!(run.stderr.contains("2000 processes at once"), "{}", run.stderr);
}

#[test]
fn a_library_that_takes_anothers_place_runs_and_is_counted_as_itself() {
    for isa in Isa::ALL {
        let bench = Bench::new();
        let [first, other] = [["-DNAME=first", "-DVALUE=10"], ["-DNAME=other", "-DVALUE=20"]]
            .map(|flags| bench.build(isa, "tasks/library.c", &[&["-shared", "-fPIC"], &flags[..]].concat()));
        let [first, other] = [&first, &other].map(|path| path.to_str().unwrap());
        let run = bench.run(&[], ways(&bench, isa), &["libraries", first, other, first]);
        assert_eq!(run.stdout, "11\n21\n11\nok\n");
        assert_eq!((run.calls()["entry>first"], run.calls()["entry>other"]), (2, 1), "{isa}");
    }
}

const JOBS: &str = r#"
trap 'echo caught' USR1; kill -USR1 $$
$0 yes | $0 head -n 1
$0 sleep 100 & kill $!; wait $! 2>/dev/null; echo $?
$0 sleep 100 & kill -STOP $!; kill -KILL $!; wait $! 2>/dev/null; echo $?
echo a b | $0 xargs -n 1 $0 echo
exec $0 sh -c 'exit 5'
"#;

#[test]
fn a_shell_traps_signals_and_kills_its_jobs() {
    let busybox = |isa| debian::sysroot(isa).join("bin/busybox");
    let (bench, native, foreign) = (Bench::new(), busybox(Isa::X86_64), busybox(Isa::Mipsel));
    let expected = capture(Command::new(&native).args(["sh", "-c", JOBS]).arg(&native));
    assert_eq!((expected.status.code(), text(&expected.stdout).as_str()), (Some(5), "caught\ny\n143\n137\na\nb\n"));
    let sysroot = format!("--sysroot={}", debian::sysroot(Isa::Mipsel).display());
    let run = bench.try_run(&[&sysroot], &foreign, &["sh", "-c", JOBS, foreign.to_str().unwrap()]);
    assert_eq!((run.status, run.stdout, run.stderr), (Some(5), text(&expected.stdout), String::new()));
}
