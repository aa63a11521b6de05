//! Faults, Ctrl-C, and the ways in which a session ends.

use super::*;

fn status(run: &Run) -> (Option<i32>, String) {
    (run.status, run.value("SELECT status FROM runs WHERE id = ?1"))
}

#[test]
fn gdb_sees_the_guest_before_it_dies() {
    let bench = Bench::new();
    for isa in [Isa::Mips, Isa::X86_64] {
        let program = sample(&bench, isa);
        let (gdb, _) = observe(&bench, &[], &program, &["crash"], "continue; backtrace; continue");
        gdb.shows("received signal SIGSEGV|#0 |crash ()|#1 |main (|terminated with signal SIGSEGV");
        let (gdb, _) = observe(&bench, &[], &program, &["abort"], "continue; print total; continue");
        gdb.shows("received signal SIGABRT|$1 = 30|terminated with signal SIGABRT");
        observe(&bench, &[], &program, &["crash"], "continue; detach");
        let (gdb, _) = observe(&bench, &["--max-instructions=500"], &program, &[], "continue; continue");
        gdb.shows("received signal SIGXCPU|terminated with signal SIGKILL");
        let (gdb, _) = Waiting::start(&bench, &[], &program, &["crash"]).debug("continue; return; signal 0");
        gdb.shows("received signal SIGSEGV|exited with code 07");
    }
}

#[test]
fn ctrl_c_stops_a_guest_that_runs_or_waits_for_input() {
    let bench = Bench::new();
    for (isa, mode) in [(Isa::Mips, "spin"), (Isa::X86_64, "read")] {
        let mut waiting = Waiting::start(&bench, &[], &sample(&bench, isa), &[mode]);
        let gdb = waiting.gdb("break fflush; continue; delete; continue; set var bonus = 1; detach");
        await_line(waiting.child().stdout.as_mut().unwrap(), "ready");
        send(&gdb, Signal::INT);
        Transcript::of(gdb).shows("received signal SIGINT|detached");
        assert_eq!(waiting.end().status, Some(8));
    }
}

#[test]
fn kill_stores_what_was_counted() {
    let bench = Bench::new();
    let (gdb, run) = Waiting::start(&bench, &[], &sample(&bench, Isa::I386), &[]).debug("stepi 5; kill");
    gdb.shows("killed]");
    assert_eq!((status(&run), run.total("instructions")), ((Some(137), "interrupted".into()), 5));
}

#[test]
fn the_run_goes_on_when_gdb_is_lost() {
    let bench = Bench::new();
    let script = "break add; continue; shell kill -KILL $PPID";
    let (_, run) = Waiting::start(&bench, &[], &sample(&bench, Isa::X86_64), &[]).debug(script);
    assert_eq!(status(&run), (Some(7), "exited".into()));
    assert!(run.stderr.contains("the run goes on without GDB"), "{}", run.stderr);
}

#[test]
fn signals_and_the_timeout_end_a_run_that_waits_for_gdb() {
    let bench = Bench::new();
    let program = sample(&bench, Isa::Mips);
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let mut waiting = Waiting::start(&bench, &[], &program, &[]);
        let socket = waiting.address();
        send(waiting.child(), signal);
        let run = waiting.end();
        assert_eq!((status(&run), run.total("instructions")), ((Some(code), "interrupted".into()), 0));
        assert!(!Path::new(&socket).parent().unwrap().exists());
    }
    let mut waiting = Waiting::start(&bench, &[], &program, &[]);
    let script = format!("break add; continue; shell kill {}; continue", waiting.child().id());
    assert_eq!(status(&waiting.debug(&script).1), (Some(143), "interrupted".into()));
    assert_eq!(status(&bench.try_run(&["--gdb", "--timeout=0.2"], &program, &[])), (Some(124), "limit".into()));
}
