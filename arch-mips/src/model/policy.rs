//! The policy manager: which of the thread contexts that are ready issues next.

use pwb_counters::trace::Policy;

const GROUPS: usize = 4;

/// For each step of the weighted rotation, the groups from first choice to last. They lead in 8, 4, 2 and 1 steps.
#[rustfmt::skip]
const ROTATION: [[u8; GROUPS]; 15] = [
    [3, 2, 1, 0], [2, 3, 0, 1], [3, 2, 1, 0], [1, 3, 0, 2], [3, 2, 1, 0],
    [2, 3, 0, 1], [3, 1, 2, 0], [0, 2, 1, 3], [3, 1, 2, 0], [2, 3, 0, 1],
    [3, 2, 1, 0], [1, 3, 0, 2], [3, 2, 1, 0], [2, 3, 0, 1], [3, 1, 2, 0],
];

pub struct PolicyManager {
    pub policy: Policy,
    pub turn: Turn,
    groups: Groups,
}

/// Sets of contexts are bit masks.
struct Groups {
    members: [u32; GROUPS],
    turns: [Turn; GROUPS],
    step: usize,
    /// How many have issued in this step.
    issued: u32,
}

impl PolicyManager {
    pub fn new(policy: Policy) -> Self {
        let turn = Turn(u32::MAX);
        let groups = Groups { members: [u32::MAX, 0, 0, 0], turns: [turn; GROUPS], step: 0, issued: 0 };
        Self { policy, turn, groups }
    }

    pub fn set_group(&mut self, context: usize, group: u8) {
        self.groups.members.iter_mut().for_each(|members| *members &= !(1 << context));
        self.groups.members[usize::from(group) % GROUPS] |= 1 << context;
    }

    /// Picks one of the contexts in `running` that is ready, if any is. `turn` is a copy of [`Self::turn`], which the
    /// caller's loop can keep in a register.
    #[inline(always)]
    pub fn choose(&mut self, turn: &mut Turn, running: u32, is_ready: impl Fn(usize) -> bool) -> Option<usize> {
        if self.policy == Policy::RoundRobin {
            return turn.take(running, is_ready);
        }
        let ready =
            contexts_in(running).filter(|&context| is_ready(context)).fold(0, |ready, context| ready | 1 << context);
        self.groups.choose(self.policy, ready)
    }
}

impl Groups {
    #[inline(never)]
    fn choose(&mut self, policy: Policy, ready: u32) -> Option<usize> {
        let order = ROTATION[if policy == Policy::Weighted { self.step } else { 0 }];
        let group = order.into_iter().map(usize::from).find(|&group| self.members[group] & ready != 0)?;
        let candidates = self.members[group] & ready;
        // A step lasts a cycle for each ready context of the group that wins it.
        self.issued += 1;
        if self.issued >= candidates.count_ones() {
            (self.step, self.issued) = ((self.step + 1) % ROTATION.len(), 0);
        }
        self.turns[group].take(candidates, |_| true)
    }
}

/// The contexts after the one that issued last.
#[derive(Clone, Copy)]
pub struct Turn(u32);

impl Turn {
    /// Asks one context after another, since the first is usually ready and the host can then run ahead.
    #[inline(always)]
    fn take(&mut self, candidates: u32, is_ready: impl Fn(usize) -> bool) -> Option<usize> {
        self.order(candidates).find(|&context| is_ready(context)).inspect(|&context| self.pass(context))
    }

    /// The candidates, starting with the one whose turn it is.
    #[inline(always)]
    pub fn order(self, candidates: u32) -> impl Iterator<Item = usize> {
        let later = candidates & self.0;
        contexts_in(later | (candidates ^ later) << 16).map(|bit| bit % 16)
    }

    /// Notes that a context has issued.
    #[inline(always)]
    pub fn pass(&mut self, context: usize) {
        self.0 = u32::MAX << 1 << context;
    }
}

#[inline(always)]
pub fn contexts_in(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often each of five contexts that are always ready issues in 1,700 cycles.
    fn shares(policy: Policy, groups: [u8; 5]) -> [u32; 5] {
        let (mut manager, mut shares) = (PolicyManager::new(policy), [0; 5]);
        groups.into_iter().enumerate().for_each(|(context, group)| manager.set_group(context, group));
        let mut turn = manager.turn;
        (0..17 * 100).for_each(|_| shares[manager.choose(&mut turn, 0b11111, |_| true).unwrap()] += 1);
        shares
    }

    #[test]
    fn each_policy_shares_the_cycles_out() {
        assert_eq!(shares(Policy::RoundRobin, [3, 2, 1, 1, 0]), [340; 5]);
        assert_eq!(shares(Policy::Weighted, [3, 2, 1, 1, 0]), [800, 400, 200, 200, 100]);
        assert_eq!(shares(Policy::Priority, [1, 2, 0, 2, 1]), [0, 850, 0, 850, 0]);
    }
}
