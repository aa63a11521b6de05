//! Takes one run of a path through the pipeline, instruction by instruction.

use pwb_counters::trace::{OperandKind, Path, Transfer};
use pwb_emu::arch::Condition;

use super::fixed::is_fixed_up;
use super::lanes::Lane;
use super::ledger::Charge;
use super::lookup::Incident;
use super::memory::Found;
use super::pipeline::{Finding, Pipeline, Resolution};
use super::timing::{Timed, Timing};
use crate::decode::MipsDecoder;

/// A path with the figures of its instructions.
pub struct TimedPath {
    ops: Box<[Timed]>,
    /// Its branch, if predicted.
    branch: Option<Resolution>,
}

impl TimedPath {
    pub fn new(decoder: MipsDecoder, timing: &Timing, path: &Path) -> Self {
        let ops = path.steps().iter().map(|step| {
            let op = decoder.op(&step.bytes, step.compressed);
            timing.time(&op, step, is_fixed_up(path, &op))
        });
        let site = &path.block.exit_site;
        let taken = path.exit.transfer != Transfer::Next;
        let branch =
            decoder.op(&site.bytes, site.compressed).branch.filter(|_| taken || !path.exit.decisions.is_empty());
        let branch = branch.map(|branch| Resolution {
            taken,
            mispredicted: false,
            has_delay_slot: branch.has_delay_slot,
            slot_cancelled: branch.condition == Condition::Likely && !taken,
            compressed: site.compressed,
        });
        Self { ops: ops.collect(), branch }
    }

    /// Appends all that the run adds to its instructions, besides what the path always does.
    pub fn simulate(
        &self,
        (timing, pipeline): (&Timing, &mut Pipeline),
        path: &Path,
        incidents: &[Incident],
        mispredicted: bool,
        charges: &mut Vec<Charge>,
    ) {
        let mut incidents = incidents.iter().peekable();
        let mut take = |is_fetch, index: usize| {
            let incident =
                incidents.next_if(|incident| incident.is_fetch == is_fetch && usize::from(incident.index) == index);
            incident.map_or((Found::empty(), 0), |incident| (incident.found, incident.detail))
        };
        let mut operands = path.operands().iter().enumerate().peekable();
        let mut findings = Vec::new();
        for (index, (op, step)) in self.ops.iter().zip(path.steps()).enumerate() {
            let mut charge = |lane, count| charges.push((step.id, lane, count));
            // The TLB and the cache may each have had an incident.
            let fetch = take(true, index).0 | take(true, index).0;
            count_misses(timing, None, fetch, &mut charge);
            findings.clear();
            while let Some((at, operand)) = operands.next_if(|(_, operand)| usize::from(operand.step) == index) {
                let (found, detail) = take(false, at);
                count_misses(timing, Some(operand.kind), found, &mut charge);
                findings.push(Finding { kind: operand.kind, found, detail });
            }
            pipeline.issue(timing, op, fetch, &findings, charge);
        }
        if let Some(branch) = self.branch {
            let mut charge = |lane, count| charges.push((path.block.exit_site.id, lane, count));
            match path.exit.transfer {
                _ if !mispredicted => {}
                Transfer::Return => charge(Lane::ReturnMisses, 1),
                transfer if transfer.is_indirect() => charge(Lane::IndirectMisses, 1),
                _ => charge(Lane::BranchMisses, 1),
            }
            pipeline.resolve(timing, Resolution { mispredicted, ..branch }, charge);
        }
    }
}

/// `kind` is none for a fetch.
fn count_misses(timing: &Timing, kind: Option<OperandKind>, found: Found, charge: &mut impl FnMut(Lane, u64)) {
    use Lane::*;
    if found.is_empty() {
        return;
    }
    let [micro, refill, miss, l2_miss] = match kind {
        None => [MicroFetchMisses, FetchRefills, FetchMisses, L2FetchMisses],
        Some(OperandKind::Store) => [MicroDataMisses, DataRefills, StoreMisses, L2StoreMisses],
        Some(OperandKind::Prefetch) => [MicroDataMisses, DataRefills, PrefetchMisses, L2PrefetchMisses],
        Some(_) => [MicroDataMisses, DataRefills, LoadMisses, L2LoadMisses],
    };
    let always =
        [(Found::MICRO_MISS, micro), (Found::REFILL, refill), (Found::MISS, miss), (Found::WRITEBACK, Writebacks)];
    let with_l2 = [(Found::MEMORY, l2_miss), (Found::MEMORY_WRITE, L2Writebacks)];
    let lanes = always.iter().chain(with_l2.iter().filter(|_| timing.l2_latency.is_some()));
    lanes.filter(|&&(flag, _)| found.contains(flag)).for_each(|&(_, lane)| charge(lane, 1));
}
