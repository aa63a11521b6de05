//! What one thread has collected by instruction in one part.

use rustc_hash::FxHashMap;

use super::{Formula, push_row};
use crate::profile::{Jump, Scope};
use crate::trace::{Path, Transfer};
use crate::{InstructionId, PathId};

/// Stands for the taken branches among the lanes.
const TAKEN: u8 = u8::MAX;

#[derive(Default)]
pub(super) struct Sheet {
    pub charges: FxHashMap<(InstructionId, u8), u64>,
    /// How often each path has run. What a path always counts is spread over its instructions only at the end.
    pub runs: FxHashMap<PathId, u64>,
    pub jumps: FxHashMap<(InstructionId, InstructionId), u64>,
    /// By hardware context, then by lane.
    pub totals: Vec<Vec<u64>>,
}

impl Sheet {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.charges.is_empty()
    }

    pub fn totals_on(&mut self, context: usize, lanes: usize) -> &mut Vec<u64> {
        self.totals.resize_with(self.totals.len().max(context + 1), || vec![0; lanes]);
        &mut self.totals[context]
    }

    /// Fills in a scope's instructions and jumps. `fixed` names the instruction and lane of each count that a path
    /// always makes.
    pub fn write_to<'a>(
        self,
        scope: &mut Scope,
        (formulas, lane_count): (&[Formula], usize),
        path: impl Fn(PathId) -> &'a Path,
        fixed: impl Fn(&Path, &mut dyn FnMut(InstructionId, usize)),
    ) {
        let mut entries: Vec<_> = self.charges.into_iter().map(|((id, lane), count)| (id, lane, count)).collect();
        for (id, runs) in self.runs {
            let path = path(id);
            fixed(path, &mut |instruction, lane| entries.push((instruction, lane as u8, runs)));
            if !path.exit.decisions.is_empty() && path.exit.transfer != Transfer::Next {
                entries.push((path.block.exit_site.id, TAKEN, runs));
            }
        }
        entries.sort_unstable_by_key(|entry| entry.0);
        let mut lanes = vec![0; lane_count];
        for entries in entries.chunk_by(|a, b| a.0 == b.0) {
            let mut taken = 0;
            lanes.fill(0);
            for &(_, lane, count) in entries {
                *(if lane == TAKEN { &mut taken } else { &mut lanes[usize::from(lane)] }) += count;
            }
            scope.instructions.push(entries[0].0);
            scope.taken.push(taken);
            push_row(&mut scope.instruction_counts, formulas, &lanes);
        }
        scope.jumps = self.jumps.into_iter().map(|((site, target), count)| Jump { site, target, count }).collect();
        scope.jumps.sort_unstable_by_key(|jump| (jump.site, jump.target));
    }
}
