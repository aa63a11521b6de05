//! The counter monitor: what a profiler in a spare TC would learn of a run, gathered from outside the guest.
//!
//! At random intervals it ends a *turn*: it moves each TC's two counters, and the processor's, on to the next pair of
//! events, and notes where each TC is. Its clock is the cycle counter, which stands still while the core is idle, so a
//! sleep neither uses up turns nor draws samples.

mod pairs;
mod rotation;

use std::cell::RefCell;
use std::rc::Rc;

use pwb_counters::monitoring::{Monitoring, Sample, Session};
use pwb_counters::pmu::{Reach, Totals as _};
use pwb_counters::profile::Profile;
use pwb_emu::{CodeOffset, Machine, Observer, Register};

use self::rotation::{Rotation, Totals};

/// A turn lasts from 100 to 1,148 microseconds on the chip. Another mean scales both ends.
const SHORTEST_TURN: u64 = 100;
const LONGEST_TURN: u64 = 1148;
/// Beyond this, every other turn's samples are dropped, so that those left still cover the whole run evenly.
const MOST_SAMPLES: usize = 1_000_000;
/// The index of every model's first event.
const CYCLES: usize = 0;
const RETURN_ADDRESS: Register = Register::General(31);
/// This far before a return address is still the call, in MIPS16 code too, even where that ends its function.
const INTO_CALL: u64 = 2;

/// The monitor of one machine.
pub struct Monitor(Rc<RefCell<State>>);

struct State {
    session: Session,
    rotations: Vec<Rotation>,
    /// The running cycle at which the current turn ends.
    due: u64,
    random: u64,
    /// Each with the number of its turn.
    samples: Vec<(u64, Sample<CodeOffset>)>,
}

impl Monitor {
    /// The mean length of a turn on the chip, in microseconds.
    pub const DEFAULT_INTERVAL: u64 = (SHORTEST_TURN + LONGEST_TURN) / 2;

    /// Starts to watch a machine that has not run yet, unless its core has no TCs.
    pub fn attach(machine: &mut Machine, megahertz: u64, interval_microseconds: u64, seed: u64) -> Option<Self> {
        let pmu = machine.pmu();
        pmu.events.iter().find(|event| event.reach == Reach::Tc)?;
        let of_l2 = if pmu.sum("l2_writebacks").is_some() { pairs::OF_L2 } else { &[] };
        let mut rotations = vec![Rotation::new(None, &[pairs::OF_PROCESSOR, of_l2].concat(), &pmu)];
        rotations.extend((0..machine.hardware_contexts()).map(|tc| Rotation::new(Some(tc), pairs::OF_TC, &pmu)));

        let session = Session { megahertz, interval_microseconds, sampled_every: 1, ..Session::default() };
        let mut state = State { session, rotations, due: 0, random: seed, samples: Vec::new() };
        state.plan_turn();
        let state = Rc::new(RefCell::new(state));
        machine.observe(Box::new(Self(state.clone())));
        Some(Self(state))
    }

    /// Everything that the machine counted, with what the monitor saw. That is left out if some of what it
    /// watched was not collected, since its estimates would then stand beside the exact counts of something else.
    pub fn finish(self, mut machine: Machine) -> Profile {
        let mut state = self.0.borrow_mut();
        let (idle, watched) = (machine.idle_cycles(), machine.total(CYCLES, None));
        let samples = state.samples.drain(..).map(|(_, Sample { cycle, tc, pc, place, ra, caller })| {
            let [place, caller] = [place, caller].map(|offset| offset.map(|offset| machine.function_at(offset)));
            Sample { cycle, tc, pc, place, ra, caller: caller.map(|(function, call)| (function, call + INTO_CALL)) }
        });
        let samples = samples.collect();
        let profile = machine.finish();

        let by_tc = &profile.tc_totals;
        let totals = &mut |event: usize, tc: Option<usize>| {
            let chosen = by_tc.iter().enumerate().filter(|&(index, _)| tc.is_none_or(|tc| tc == index));
            chosen.map(|(_, counts)| counts[event]).sum()
        };
        let running: u64 = totals(CYCLES, None);
        if running < watched {
            return profile;
        }
        if running > state.session.running_cycles {
            state.end_turn(running, totals);
        }
        let readings = state.rotations.drain(..).flat_map(|it| it.into_readings(running, totals)).collect();
        let session = Session { elapsed_cycles: running.saturating_add(idle), ..state.session };
        Profile { monitoring: Some(Monitoring { session, readings, samples }), ..profile }
    }
}

impl Observer for Monitor {
    fn look(&mut self, machine: &mut Machine) -> u64 {
        let mut state = self.0.borrow_mut();
        let (now, running) = (machine.cycles(), machine.total(CYCLES, None));
        if running >= state.due {
            state.sample(machine, now);
            state.end_turn(running, &mut |event, tc| match tc {
                Some(tc) => machine.context_total(event, tc),
                None => machine.total(event, None),
            });
            state.plan_turn();
        }
        now.saturating_add(state.due - running)
    }
}

impl State {
    /// The jitter keeps the turns from falling into step with a loop of the guest.
    fn plan_turn(&mut self) {
        // Knuth's generator for MMIX, of which only the high bits are good.
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let mean = self.session.interval_microseconds * self.session.megahertz;
        let [shortest, longest] = [SHORTEST_TURN, LONGEST_TURN].map(|end| mean * end / Monitor::DEFAULT_INTERVAL);
        let jitter = (u128::from(self.random) * u128::from(longest - shortest)) >> u64::BITS;
        self.due = self.session.running_cycles + (shortest + jitter as u64).max(1);
    }

    fn end_turn(&mut self, running: u64, totals: &mut Totals) {
        let cycles = running - std::mem::replace(&mut self.session.running_cycles, running);
        self.rotations.iter_mut().for_each(|rotation| rotation.turn(cycles, totals));
        self.session.turns += 1;
    }

    fn sample(&mut self, machine: &mut Machine, cycle: u64) {
        if self.samples.len() + machine.hardware_contexts() > MOST_SAMPLES {
            self.session.sampled_every *= 2;
            self.samples.retain(|(turn, _)| turn.is_multiple_of(self.session.sampled_every));
        }
        if !self.session.turns.is_multiple_of(self.session.sampled_every) {
            return;
        }
        for tc in 0..machine.hardware_contexts() {
            let Some(thread) = machine.thread_on(tc) else { continue };
            // Bit 0 only says that the code is MIPS16.
            let [pc, ra] = [Register::Pc, RETURN_ADDRESS].map(|register| machine.cpu(thread).get(register) & !1);
            let [place, caller] = [pc, ra.wrapping_sub(INTO_CALL)].map(|address| machine.code_at(thread, address));
            self.samples.push((self.session.turns, Sample { cycle, tc: tc as u32, pc, place, ra, caller }));
        }
    }
}
