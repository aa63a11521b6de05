//! How each form of an x86 instruction is counted, against Callgrind.

use std::collections::BTreeSet;

use crate::callgrind::{Counts, DEFAULT, by_callgrind, by_pwb, differences};
use crate::support::*;

#[test]
fn each_form_is_counted_as_by_callgrind() {
    let bench = Bench::new();
    for isa in X86 {
        let mut found = differences(&bench, &bench.build(isa, "forms/accesses.S", FREESTANDING), DEFAULT);
        // Callgrind leaves out the last block.
        found.retain(|line| !line.starts_with("finish "));
        assert_eq!(found, [""; 0], "{isa}");
    }
}

/// A form, its event, and that event's count by pwb and by Callgrind. A form runs 64 times, and its `ret` is a load.
type Artefact = (&'static str, &'static str, i64, i64);

const EVERYWHERE: &[Artefact] = &[
    ("bt ecx, ecx", "stores", 0, 64),
    ("bts ecx, ecx", "stores", 0, 128),
    ("bt [xsi], ecx", "dcache_load_misses", 3, 0),
    ("xchg [xsi], ecx", "branches", 0, 64),
    ("lock add [xsi], ecx", "branches", 0, 64),
    ("lock xadd [xsi], ecx", "branches", 0, 64),
    ("lock neg dword ptr [xsi]", "branches", 0, 64),
    ("cvtps2pd xmm1, [xsi]", "loads", 128, 192),
    ("cvtps2pi mm1, [xsi]", "loads", 128, 192),
    ("cvttps2pi mm1, [xsi]", "loads", 128, 192),
    ("punpcklbw mm1, [xsi]", "dcache_load_misses", 3, 7),
    ("punpcklwd mm1, [xsi]", "dcache_load_misses", 3, 7),
    ("punpckldq mm1, [xsi]", "dcache_load_misses", 3, 7),
];

const ON_X86_64: &[Artefact] = &[
    // Four times, at each aligned place.
    ("roundps xmm1, [xsi], 1", "loads", 8, 20),
    ("roundpd xmm1, [xsi], 1", "loads", 8, 12),
    ("rep lodsb", "branches", 128, 0),
];

const ON_I386: &[Artefact] = &[
    ("psllw mm1, [xsi]", "dcache_load_misses", 7, 3),
    ("mov eax, offset 1f; jmp eax; 1:", "indirect_branches", 64, 0),
    ("call 1f; 1: pop eax", "instructions", 256, 192),
    ("call 1f; 1: pop eax", "stores", 64, 0),
];

#[test]
fn the_true_count_stands_where_callgrind_has_an_artefact() {
    let bench = Bench::new();
    for (isa, own) in X86.into_iter().zip([ON_X86_64, ON_I386]) {
        let program = bench.build(isa, "forms/accesses.S", &[FREESTANDING, &["-DARTEFACTS"]].concat());
        let (ours, theirs) = (by_pwb(&bench, &program, DEFAULT), by_callgrind(&bench, &program, DEFAULT));
        let count =
            |counts: &Counts, form: &str, event: &str| counts.get(&(form.into(), event.into())).map_or(0, |n| *n);
        let mut untested: BTreeSet<_> = ours.keys().map(|key| key.0.as_str()).collect();
        for &(form, event, by_us, by_them) in EVERYWHERE.iter().chain(own) {
            assert_eq!([&ours, &theirs].map(|counts| count(counts, form, event)), [by_us, by_them], "{isa} {form}");
            untested.remove(form);
            // The branch of a compare-and-swap is all that is odd about an atomic update.
            for event in ["loads", "stores", "dcache_load_misses"].iter().filter(|_| (by_us, event) == (0, "branches"))
            {
                assert_eq!(count(&ours, form, event), count(&theirs, form, event), "{isa} {form} {event}");
            }
        }
        assert_eq!(untested, ["_start", "finish"].into(), "{isa}");
    }
}

#[test]
fn a_jump_to_the_next_instruction_is_taken_if_its_condition_holds() {
    let bench = Bench::new();
    let mispredictions = |target: &str| {
        let body = format!(
            "mov eax, 1; mov ecx, 3000; 0: imul eax, eax, 1103515245; add eax, 12345
            cmp eax, 0x50000000; jl {target}; 1: nop; 2: cmp eax, 0x30000000; jb 3f; nop; 3: dec ecx; jnz 0b"
        );
        let program = bench.assemble(Isa::X86_64, &body, &[]);
        let misses = |counts: Counts| counts.iter().filter(|it| it.0.1 == "branch_misses").map(|it| it.1).sum::<i64>();
        [by_pwb, by_callgrind].map(|by| misses(by(&bench, &program, DEFAULT)))
    };
    let ([ours, theirs], [_, past_a_nop]) = (mispredictions("1f"), mispredictions("2f"));
    assert_eq!(ours, past_a_nop);
    assert_ne!(theirs, past_a_nop);
}
