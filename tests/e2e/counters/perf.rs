//! `perf_event_open`.

use super::numbers;
use crate::support::*;

#[test]
fn it_behaves_as_its_manual_says_and_explains_each_refusal_once() {
    let bench = Bench::new();
    for isa in Isa::ALL {
        let run = bench.run(&["--set=clock.mhz=500"], bench.build(isa, "counters/perf.c", &[]), &[]);
        let raw = if isa.is_mips() { "event r9 (I-cache accesses) is not modelled" } else { "has no event r9" };
        for notice in ["do not fit the counters", "can count but not sample", "page-faults", raw, "only in kernel mode"]
        {
            assert_eq!(run.stderr.matches(notice).count(), 1, "{notice}:\n{}", run.stderr);
        }
    }
}

/// Opens a disabled raw event for each code, runs `work` with all enabled, and prints each count with its two times.
fn with_events(isa: Isa, codes: &[u32], work: &str) -> String {
    let (open, switch, show) = match isa {
        Isa::I386 => (
            "mov ebx, offset 9b; mov ecx, 0; mov edx, -1; mov esi, -1; mov edi, 0; system 336, 0",
            "mov ebx, {}; system 172, 0",
            "mov ebx, {}; mov ecx, offset data; mov edx, 24; system 3, 0; mov ebx, 1; system 4, 0",
        ),
        _ => (
            "la $a0, 9b; li $a1, 0; li $a2, -1; li $a3, -1; sw $0, 16($sp); li $v0, 4333; syscall",
            "li $a0, {}; li $v0, 4192; syscall",
            "li $a0, {}; move $a1, $s7; li $a2, 24; li $v0, 4003; syscall; li $a0, 1; li $v0, 4004; syscall",
        ),
    };
    let opens =
        codes.iter().map(|code| format!(".data; 9: .long 4, 64; .quad {code}, 0, 0, 3, 1, 0, 0; .text; {open}"));
    let region = [switch.replace("{}", "32"), work.into(), switch.replace("{}", "31")];
    let shows = (3..3 + codes.len()).map(|fd| show.replace("{}", &fd.to_string()));
    opens.chain(region).chain(shows).collect::<Vec<_>>().join("\n")
}

#[test]
fn events_take_turns_on_the_even_counter() {
    const INTEGER_INSTRUCTIONS: u32 = 14;
    const LOADS: u32 = 15;
    let bench = Bench::new();
    // With the three that disable the events, these are ten turns of 1000 instructions and one of 5. No turn ends
    // before a delay slot, and each whole turn has 250 loads.
    let work = "li $t0, 2500; nop; 1: lw $t1, 0($s7); addiu $t0, -1; bnez $t0, 1b; nop";
    let body = with_events(Isa::Mipsel, &[INTEGER_INSTRUCTIONS, LOADS], work);
    let run = |option| numbers(&bench, Isa::Mipsel, &["--set=pmu.rotation=1000", option], &body).0;
    let read = run("--model-thread=false");
    let [instructions, enabled, first_running, loads, also_enabled, second_running] = read[..] else { panic!() };
    assert_eq!([instructions, loads], [5 * 1000 + 5, 5 * 250]);
    assert_eq!([also_enabled, first_running + second_running], [enabled, enabled]);
    assert_eq!([run("--model-thread=true"), run("--trace-chunk=100")], [read.clone(), read]);
    assert_eq!(run("--set=pmu.counters=4"), [10_005, enabled, enabled, 2500, enabled, enabled]);
}

#[test]
fn five_events_share_four_counters_and_scale_to_the_true_count() {
    const BRANCHES: u32 = 0xc4;
    let bench = Bench::new();
    // With no penalties, an instruction is a cycle, and at this clock a cycle is 2 ns.
    let options = ["l2.latency=0", "memory.latency=0", "branch.penalty=0", "clock.mhz=500", "pmu.rotation=1000"];
    let options: Vec<_> = options.into_iter().flat_map(|setting| ["--set", setting]).collect();
    // Exactly ten turns, of which event k misses turns k + 2 and k + 7, counted from 1 and round to the start. A turn
    // has 500 branches, but the first and the last have 499.
    let body = with_events(Isa::I386, &[BRANCHES; 5], "mov ecx, 4998; 1: dec ecx; jnz 1b");
    let (read, _) = numbers(&bench, Isa::I386, &options, &body);
    let expected = [3998, 3998, 3998, 3999, 3999].map(|branches| [branches, 20_000, 16_000]);
    assert_eq!(read, expected.concat());
}
