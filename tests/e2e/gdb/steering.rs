//! Breakpoints, steps, watchpoints, registers and threads.

use super::*;

#[test]
fn a_session_sees_the_program_and_its_libraries_and_changes_no_count() {
    let bench = Bench::new();
    let script = "break add; continue; step; backtrace; finish; stepi; delete; watch total; continue; continue; delete;
        rwatch total; continue; delete; break scale; continue; finish; break puts; continue; backtrace;
        monitor counters instructions; continue";
    for isa in ISAS {
        let (gdb, _) = observe(&bench, &[], &sample(&bench, isa), &[], script);
        gdb.shows("Breakpoint 1, add (number=1)|#0  triple (number=1)|#1 | in add (|#2 | in main (|is $1 = 3\n");
        gdb.shows("Old value = 0\nNew value = 3\n|Old value = 3\nNew value = 9\n|Value = 9\n");
        gdb.shows("scale (value=1.5)|is $2 = 3.75\n|#0 |puts|#1 | in main (|exited with code 07");
        gdb.shows("event|total|thread|instructions");
    }
}

#[test]
fn registers_and_memory_are_written_and_functions_are_called() {
    let bench = Bench::new();
    let script = "break triple; continue; delete; return 1000; print triple(14); print scale(3); set var bonus = 2;
        tbreak puts; continue; set var *(char *)triple = 90; print/d *(char *)triple; print *(int *)0; continue";
    for isa in ISAS {
        let (gdb, run) = Waiting::start(&bench, &[], &sample(&bench, isa), &[]).debug(script);
        gdb.shows("$1 = 42\n|$2 = 7.5\n|$3 = 90\n|exited with code 011|Cannot access memory at address 0x0");
        assert_eq!((run.status, &*run.stdout), (Some(9), "1027 3.75\nready\n"));
    }
}

#[test]
fn floating_point_registers_are_read_and_written() {
    let bench = Bench::new();
    for isa in X86 {
        let body = "fld1; fldz; mov eax, 3; cvtsi2sd xmm7, eax; cmp eax, 3\nhere: cvtsd2si ecx, xmm7\nthere:nop";
        let script = "break *here; continue; p $st0; p $st1; p/x $ftag; p $xmm7.v2_double[0]; p $eflags; p/x $mxcsr;
            set var $xmm7.v2_double[0] = 11; stepi; p $ecx; continue";
        let (gdb, _) = Waiting::start(&bench, &[], &bench.assemble(isa, body, &[]), &[]).debug(script);
        gdb.shows("$1 = 0\n$2 = 1\n$3 = 0x1fff\n$4 = 3\n$5 = [ PF ZF |$6 = 0x1f80\n|$7 = 11\n|exited normally");
    }
    for (isa, mode) in [(Isa::Mips, "-mfp32"), (Isa::Mipsel, "-mfp64")] {
        let body =
            "li $t0, 3; mtc1 $t0, $f2; cvt.s.w $f4, $f2; cvt.d.w $f6, $f2\nhere: cvt.w.s $f2, $f4; mfc1 $t0, $f2";
        let script = "break *here; continue; info registers f4 f6; set var $t1 = -5; stepi 2; p $t0; p $t1; continue";
        let (gdb, _) = Waiting::start(&bench, &[], &bench.assemble(isa, body, &[mode]), &[]).debug(script);
        gdb.shows("f4:|flt: 3 |f6:|dbl: 3 |$1 = 3\n$2 = -5\n|exited normally");
    }
}

#[test]
fn a_step_takes_a_branch_with_its_delay_slot() {
    let bench = Bench::new();
    let body = "li $t0, 2\n1: addiu $t0, -1\nbnez $t0, 1b\naddiu $t1, 10\nbeql $t0, $t1, 1b\naddiu $t1, 1";
    let program = bench.assemble(Isa::Mips, body, &[]);
    let look = "stepi; printf \"[%d %d]\\n\", (int)$pc - (int)&_start, $t1;".repeat(6);
    // For Linux, GDB steps by breakpoints. Otherwise it asks the stub.
    for system in ["GNU/Linux", "none"] {
        let script = format!("set osabi {system}; {look} monitor counters instructions; continue");
        let (gdb, _) = observe(&bench, &[], &program, &[], &script);
        gdb.shows("[4 0]|[8 0]|[4 10]|[8 10]|[16 20]|[24 20]|exited normally");
        let row = gdb.0.lines().find(|line| line.starts_with("instructions")).unwrap();
        assert_eq!(Vec::from_iter(row.split_whitespace()), ["instructions", "8", "8"]);
    }
}

#[test]
fn mips16_code_is_stopped_in_and_stepped() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mips, "gdb/sample.c", &["-O0", "-static", "-mips16", "-minterlink-mips16"]);
    let script = "break triple; continue; continue; backtrace; finish; next; next; p total; delete; continue";
    let (gdb, run) = observe(&bench, &[], &program, &[], script);
    gdb.shows("triple (number=1)|triple (number=2)|#1 | in add (number=2)|is $1 = 6\n|$2 = 9\n|exited with code 07");
    assert!(run.total("mips16_instructions") > 100);
}

#[test]
fn no_hit_is_lost_while_another_thread_steps_over_a_breakpoint() {
    let bench = Bench::new();
    let script = "break tick; continue; info threads; ignore 1 1000; continue; info breakpoints";
    for (isa, options) in [(Isa::Mips, &[][..]), (Isa::Mipsel, &["--turn=1"]), (Isa::X86_64, &["--turn=1"])] {
        let program = bench.build(isa, "gdb/workers.c", &["-pthread", "-static"]);
        let (gdb, _) = observe(&bench, options, &program, &[], script);
        gdb.shows("1    Thread|2    Thread|3    Thread|4    Thread|exited normally|already hit 120 times");
    }
}

#[test]
fn a_child_process_runs_through_breakpoints() {
    let bench = Bench::new();
    let (gdb, _) = observe(&bench, &[], &sample(&bench, Isa::X86_64), &["fork"], "break add; continue; detach");
    gdb.shows("Breakpoint 1, add (number=1)");
}

#[test]
fn firmware_is_debugged_from_its_source() {
    let bench = Bench::new();
    let source =
        bench.write("firmware.c", "volatile int word, *nowhere;\nint main(void) {\nword = 5;\nreturn *nowhere;\n}\n");
    let script =
        "stepi; list runtime.c:1,20; break main; continue; watch word; continue; delete; continue; backtrace; continue";
    let (gdb, _) = observe(&bench, &["--bare-metal"], &source, &[], script);
    gdb.shows("\t#include");
    gdb.shows("Breakpoint 1, main ()|New value = 5|signal SIGSEGV|#0 |main () at |firmware.c:4|terminated with signal SIGSEGV");
}
