//! What the simple model counts, and the events made of it.

use super::{BRANCHES, CACHES, WRITEBACKS};
use crate::books::Formula;
use crate::settings::Settings;
use crate::trace::{OperandKind, Path, Transfer};
use crate::{Accuracy, Event, InstructionId, event};

/// The lanes that change with nearly every block come first. That of a miss in the second level follows that of the first.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Lane {
    BranchMisses,
    IndirectMisses,
    Instructions,
    Loads,
    Stores,
    Branches,
    IndirectBranches,
    OtherBranches,
    FetchMisses,
    L2FetchMisses,
    LoadMisses,
    L2LoadMisses,
    StoreMisses,
    L2StoreMisses,
    LoadWritebacks,
    StoreWritebacks,
    FetchWritebacks,
    /// The first of those of [`Usage`](crate::usage::Usage).
    Usage,
}

impl Lane {
    /// That of a first-level miss of an access of this kind, or else of a fetch.
    pub fn of_miss(kind: Option<OperandKind>) -> Self {
        match kind {
            None => Self::FetchMisses,
            Some(OperandKind::Store) => Self::StoreMisses,
            Some(_) => Self::LoadMisses,
        }
    }

    /// That of a wrong prediction at the end of a path.
    pub fn of_misprediction(transfer: Transfer) -> Self {
        if transfer.is_indirect() { Self::IndirectMisses } else { Self::BranchMisses }
    }

    /// That of a write-back caused by such a miss.
    pub fn of_writeback(self) -> Self {
        match self {
            Self::FetchMisses => Self::FetchWritebacks,
            Self::StoreMisses => Self::StoreWritebacks,
            _ => Self::LoadWritebacks,
        }
    }
}

const OTHER_BRANCHES: Event = Event {
    name: "other_branches",
    callgrind: None,
    accuracy: Accuracy::Exact,
    meaning: "Returns, and jumps and calls that have a fixed target and no condition.",
};

/// Lists what each run of a path adds, whatever the state of the caches and predictors.
pub(super) fn fixed_counts(path: &Path, mut add: impl FnMut(InstructionId, Lane)) {
    for step in path.steps() {
        add(step.id, Lane::Instructions);
    }
    for operand in path.operands() {
        let lane = if operand.kind == OperandKind::Load { Lane::Loads } else { Lane::Stores };
        add(path.block.steps[usize::from(operand.step)].id, lane);
    }
    if path.exit.transfer.is_indirect() {
        add(path.block.exit_site.id, Lane::IndirectBranches);
    } else if path.exit.transfer != Transfer::Next && path.exit.decisions.is_empty() {
        add(path.block.exit_site.id, Lane::OtherBranches);
    }
    path.exit.decisions.iter().for_each(|_| add(path.block.exit_site.id, Lane::Branches));
}

/// The events, with `cycles` first. What is not simulated is left out.
pub(super) fn formulas(settings: &Settings) -> Vec<Formula> {
    let [l2, memory, branch] = ["l2.latency", "memory.latency", "branch.penalty"].map(|key| settings.number(key));
    let (branches, caches) = (settings.is_on(BRANCHES), settings.is_on(CACHES));
    let has_l2 = caches && settings.is_on("l2.size");
    let (first_level, writebacks) = (if has_l2 { l2 } else { memory }, has_l2 && settings.is_on(WRITEBACKS));
    let (issue, mispredict) = (event::CYCLES_ISSUE, event::CYCLES_MISPREDICT);
    let (icache, dcache) = (event::CYCLES_ICACHE, event::CYCLES_DCACHE);
    let lanes = [
        (true, Lane::Instructions, event::INSTRUCTIONS, Some((issue, 1))),
        (caches, Lane::Loads, event::LOADS, None),
        (caches, Lane::Stores, event::STORES, None),
        (branches, Lane::Branches, event::BRANCHES, None),
        (branches, Lane::BranchMisses, event::BRANCH_MISSES, Some((mispredict, branch))),
        (branches, Lane::IndirectBranches, event::INDIRECT_BRANCHES, None),
        (branches, Lane::IndirectMisses, event::INDIRECT_MISSES, Some((mispredict, branch))),
        (branches, Lane::OtherBranches, OTHER_BRANCHES, None),
        (caches, Lane::FetchMisses, event::ICACHE_MISSES, Some((icache, first_level))),
        (caches, Lane::LoadMisses, event::DCACHE_LOAD_MISSES, Some((dcache, first_level))),
        (caches, Lane::StoreMisses, event::DCACHE_STORE_MISSES, Some((dcache, first_level))),
        (has_l2, Lane::L2FetchMisses, event::L2_FETCH_MISSES, Some((icache, memory))),
        (has_l2, Lane::L2LoadMisses, event::L2_LOAD_MISSES, Some((dcache, memory))),
        (has_l2, Lane::L2StoreMisses, event::L2_STORE_MISSES, Some((dcache, memory))),
        (writebacks, Lane::FetchWritebacks, event::L2_FETCH_WRITEBACKS, None),
        (writebacks, Lane::LoadWritebacks, event::L2_LOAD_WRITEBACKS, None),
        (writebacks, Lane::StoreWritebacks, event::L2_STORE_WRITEBACKS, None),
    ];
    let lanes = lanes.iter().filter(|(is_counted, ..)| *is_counted);
    let cycles = |event| {
        let costs = lanes.clone().filter_map(|&(_, lane, _, cost)| Some((lane, cost?)));
        let costs = costs.filter(|(_, (cause, _))| event == event::CYCLES || event == *cause);
        Formula { event, terms: costs.map(|(lane, (_, cycles))| (lane as usize, cycles)).collect() }
    };
    let counts = lanes.clone().map(|&(_, lane, event, _)| Formula::of_lane(event, lane as usize));
    let causes = [issue, mispredict, icache, dcache].map(cycles).into_iter().filter(|cause| !cause.terms.is_empty());
    [cycles(event::CYCLES)].into_iter().chain(counts).chain(causes).collect()
}
