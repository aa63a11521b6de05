//! The engine's breakpoints, watchpoints and steps, driven from within the test as a debugger drives them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use pwb_counters::profile::Profile;
use pwb_emu::arch::Core;
use pwb_emu::inspect::*;
use pwb_emu::{Fault, Halt, Machine, Register};
use pwb_linux::{End, Kernel};

use crate::support::*;

struct Script<F>(F);

impl<F: FnMut(&mut Pause, &[Reason]) -> Resume> Inspector for Script<F> {
    fn paused(&mut self, pause: &mut Pause, reasons: &[Reason]) -> Resume {
        self.0(pause, reasons)
    }
}

fn cores(isa: Isa) -> impl Iterator<Item = Core> {
    pwb_arch_mips::CORES.into_iter().chain(pwb_arch_x86::CORES).filter(move |core| core.isas.contains(&isa))
}

fn run(core: Core, isa: Isa, program: &Path, inspector: Option<Box<dyn Inspector>>) -> (End, Profile) {
    let mut machine = Machine::new((core.build)(&(core.settings)(), isa).unwrap(), Default::default()).unwrap();
    let abi = if isa.is_mips() { pwb_arch_mips::abi(isa) } else { pwb_arch_x86::abi(isa) };
    let options = pwb_linux::Options { program: program.into(), args: vec!["guest".into()], ..Default::default() };
    let kernel = Kernel::start(&mut machine, abi, options, Box::new(|_| ())).unwrap();
    inspector.into_iter().for_each(|inspector| machine.attach(inspector));
    (kernel.run(&mut machine).end, machine.finish())
}

/// Runs a program on its first core, and gives what `script` has noted.
fn note<T: Default + 'static>(
    isa: Isa,
    program: &Path,
    mut script: impl FnMut(&mut Pause, &[Reason], &mut T) -> Resume + 'static,
) -> (End, T) {
    let notes = Rc::new(RefCell::new(T::default()));
    let shared = notes.clone();
    let script = Script(move |pause: &mut Pause, reasons: &[Reason]| script(pause, reasons, &mut shared.borrow_mut()));
    (run(cores(isa).next().unwrap(), isa, program, Some(Box::new(script))).0, notes.take())
}

fn place(spot: &str) -> Target {
    Target::Place(spot.parse().unwrap())
}

/// Every count of every instruction and call, by thread, and when each thread ran.
fn counts(profile: &Profile) -> BTreeMap<String, String> {
    let mut counts = BTreeMap::from([("TCs".into(), format!("{:?} {:?}", profile.tc_totals, profile.intervals))]);
    for scope in &profile.scopes {
        let name = |id: pwb_counters::InstructionId| {
            let instruction = &profile.code.instructions[id.index()];
            format!(
                "{} {} {:x}",
                scope.tid,
                profile.code.functions[instruction.function.index()].name,
                instruction.address
            )
        };
        for (row, &id) in scope.instructions.iter().enumerate() {
            counts.insert(name(id), format!("{:?}", Vec::from_iter(scope.instruction_counts.row(row))));
        }
        for call in &scope.calls {
            let callee = &profile.code.functions[call.callee.index()].name;
            counts.insert(format!("{} calls {callee}", name(call.site)), call.count.to_string());
        }
    }
    counts
}

/// Pauses after up to `longest` instructions, asks all that can be asked, and keeps changing its choices.
fn busybody(longest: u64) -> Box<dyn Inspector> {
    let (mut random, mut breakpoint, mut watchpoint, mut goal) = (longest, None, None, 0);
    Box::new(Script(move |pause: &mut Pause, reasons: &[Reason]| {
        random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let (thread, choice) = (pause.thread(), random >> 33);
        if reasons.contains(&Reason::Stepped) || reasons.contains(&Reason::Start) {
            assert_eq!(pause.instructions(), goal);
            let length = 1 + choice % longest;
            goal += length;
            pause.step(None, length);
            pause.pause_on_switch(true);
        }
        pause.stamp(choice);
        for other in pause.threads() {
            pause.register(other.id, Register::Flags);
        }
        match choice % 997 {
            0..60 => drop(pause.counts(Some(thread))),
            60..70 => pause.threads().into_iter().for_each(|other| drop(pause.frames(other.id))),
            70..74 => {
                let target = if choice & 1 == 0 { Target::Address(pause.address(thread)) } else { place("leaf") };
                breakpoint
                    .replace(pause.add_breakpoint(target))
                    .into_iter()
                    .for_each(|old| pause.remove_breakpoint(old));
            }
            74 if longest > 1 => match watchpoint.take() {
                Some(old) => pause.remove_watchpoint(old),
                None => {
                    let stack = pause.stack_pointer();
                    let watched = Watchpoint { range: stack..stack + 32, loads: true, stores: true };
                    watchpoint = Some(pause.add_watchpoint(pause.thread(), watched));
                }
            },
            _ => {}
        }
        Resume::Continue
    }))
}

#[test]
fn pauses_change_no_count_on_any_core() {
    let bench = Bench::new();
    for isa in [Isa::Mips, Isa::X86_64, Isa::I386] {
        let likely: &[_] = if isa.is_mips() { &["-mbranch-likely"] } else { &[] };
        let program = bench.build(isa, "probes/busy.c", &[&["-static", "-pthread"], likely].concat());
        for core in cores(isa) {
            let (end, plain) = run(core, isa, &program, None);
            assert!(matches!(end, End::Exited(_)), "{end:?}");
            for longest in [1, 200] {
                let (paused_end, paused) = run(core, isa, &program, Some(busybody(longest)));
                let (plain, paused) = (counts(&plain), counts(&paused));
                let difference = plain.iter().zip(&paused).find(|(plain, paused)| plain != paused);
                assert_eq!(
                    (&paused_end, difference, paused.len()),
                    (&end, None, plain.len()),
                    "{} {longest}",
                    core.name
                );
            }
        }
    }
}

#[test]
fn steps_go_through_delay_slots_and_repeats() {
    let mips = "li $t0, 2; 1: addiu $t0, -1; bnez $t0, 1b; addiu $t1, 1; bnezl $t0, 1b; addiu $t1, 8; nop";
    // The offset of each instruction, and $t1 before it. The slot of the last branch is cancelled.
    let on_mips = vec![(0, 0), (4, 0), (8, 0), (12, 0), (4, 1), (8, 1), (12, 1), (16, 2), (24, 2)];
    let x86 = "mov ecx, 2; mov rsi, rsp; rep lodsb; nop";
    // The same with rcx. A `rep` is counted once more when it finds its count at zero.
    let on_x86 = vec![(0, 0), (5, 2), (8, 2), (8, 1), (8, 0), (10, 0)];
    let bench = Bench::new();
    for (isa, body, register, expected) in [(Isa::Mips, mips, 9, on_mips), (Isa::X86_64, x86, 1, on_x86)] {
        let (_, steps) = note(isa, &bench.assemble(isa, body, &[]), move |pause, _, steps: &mut Vec<(u64, u64)>| {
            let thread = pause.thread();
            if pause.instructions() == steps.len() as u64 {
                let counted = pause.counts(None).into_iter().find(|(event, _)| event.name == "instructions");
                assert_eq!(counted.unwrap().1, steps.len() as u64);
                steps.push((pause.address(thread), pause.register(thread, Register::General(register))));
                pause.step(Some(thread), 1);
            }
            Resume::Continue
        });
        let found: Vec<_> = steps.iter().map(|&(address, value)| (address - steps[0].0, value)).collect();
        assert_eq!(found[..expected.len()], expected, "{isa}");
    }
}

#[test]
fn each_thread_has_its_own_backtrace_and_accesses_while_several_run() {
    let bench = Bench::new();
    for isa in [Isa::Mipsel, Isa::X86_64] {
        let program = bench.build(isa, "probes/busy.c", &["-no-pie", "-pthread"]);
        let atomic = symbol_address(&program, "atomic");
        let (_, seen) = note(isa, &program, move |pause, reasons, seen: &mut BTreeMap<String, usize>| {
            for reason in reasons {
                let what = match reason {
                    Reason::Start => {
                        pause.add_breakpoint(place("leaf"));
                        pause.add_watchpoint(
                            pause.thread(),
                            Watchpoint { range: atomic..atomic + 4, loads: false, stores: true },
                        );
                        continue;
                    }
                    Reason::Breakpoint(..) => {
                        let frames = pause.frames(pause.thread());
                        frames.iter().take(3).map(|frame| frame.function.as_str()).collect::<Vec<_>>().join(" ")
                    }
                    Reason::Watchpoint(..) | Reason::End => {
                        let mut bytes = [0; 4];
                        pause.space(pause.thread()).read(atomic, &mut bytes).unwrap();
                        let what = if *reason == Reason::End { "end" } else { "value" };
                        format!("{what} {}", u32::from_le_bytes(bytes))
                    }
                    _ => continue,
                };
                *seen.entry(what).or_default() += 1;
            }
            Resume::Continue
        });
        // Each of the four threads adds 120 times, and every store is seen right after it is made.
        let values = (1..=480).map(|value| format!("value {value}"));
        let mut expected: Vec<_> = values.chain(["end 480".into(), "leaf middle work".into()]).collect();
        expected.sort();
        assert_eq!(Vec::from_iter(seen.into_keys()), expected, "{isa}");
    }
}

#[test]
fn an_inspector_can_write_registers_hear_of_a_fault_and_end_the_run() {
    let bench = Bench::new();
    let program = bench.assemble(Isa::X86_64, "mov ecx, 1; cmp ecx, 1; jz 1f; mov eax, [rcx]; 1: nop", &[]);
    const ZERO: u64 = 1 << 6;
    let (end, seen) = note(Isa::X86_64, &program, |pause, reasons, seen: &mut Vec<String>| {
        let thread = pause.thread();
        match reasons {
            [Reason::Start] => pause.step(None, 2),
            [Reason::Stepped] => {
                let flags = pause.register(thread, Register::Flags);
                seen.push(format!("{} {}", pause.disassemble(thread).split(' ').next().unwrap(), flags & ZERO));
                pause.set_register(thread, Register::Flags, flags & !ZERO);
            }
            [Reason::Fault(Fault::Access(bad))] => {
                seen.push(format!("fault at {} after {}", bad.address, pause.instructions()));
                return Resume::End;
            }
            _ => seen.push(format!("{reasons:?}")),
        }
        Resume::Continue
    });
    assert_eq!(seen, ["je 64", "fault at 1 after 3", "[End]"]);
    assert!(matches!(end, End::Halted { halt: Halt::Abandoned, .. }), "{end:?}");
}
