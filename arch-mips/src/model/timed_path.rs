//! Takes one run of a path through the pipeline, instruction by instruction.

use pwb_counters::trace::{OperandKind, Path, Transfer};
use pwb_emu::arch::Condition;

use super::fixed::is_fixed_up;
use super::incidents::Incident;
use super::lanes::Lane;
use super::ledger::Charge;
use super::memory::Found;
use super::pipeline::{Pipeline, Resolution};
use super::timing::{Timed, Timing};
use super::units::Finding;
use crate::decode::MipsDecoder;

/// A path with the figures of its instructions.
pub struct TimedPath {
    pub ops: Box<[Timed]>,
    /// Its branch, if predicted.
    pub branch: Option<Resolution>,
    /// If its instructions issue at least so many cycles apart and find plain hits, none waits for another. There is
    /// no such figure for a delay slot whose branch is in the path before.
    pub least_period: u64,
}

impl TimedPath {
    pub fn new(decoder: MipsDecoder, timing: &Timing, path: &Path) -> Self {
        let ops = path.steps().iter().zip(0..=u8::MAX).map(|(step, index)| {
            let op = decoder.op(&step.bytes, step.compressed);
            let divides_signed = decoder.divides_signed(step);
            Timed { step: index, divides_signed, ..timing.time(&op, step, is_fixed_up(path, &op)) }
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
        let mut ops: Box<[Timed]> = ops.collect();
        for (index, operand) in path.operands().iter().enumerate().rev() {
            let op = &mut ops[usize::from(operand.step)];
            (op.first_operand, op.operands, op.access) = (index as u8, op.operands + 1, operand.kind);
            op.is_simple &= op.operands == 1;
        }
        let mut group = 0;
        for op in &mut ops {
            group += u8::from(op.starts_group);
            op.group = group;
        }
        // A result takes a cycle more to become an address.
        let periods = ops.iter().map(|op| if op.is_simple { u64::from(op.latency) + 1 } else { u64::MAX });
        let stands_alone = branch.is_none() || ops.iter().any(|op| op.is_branch);
        Self { least_period: periods.max().filter(|_| stands_alone).unwrap_or(u64::MAX), ops, branch }
    }

    /// Appends all that the run adds to its instructions, besides what the path always does. As each instruction
    /// issues, `issued` hears how many charges there are, and how many cycles before the one after the clock that is.
    pub fn simulate(
        &self,
        (timing, pipeline): (&Timing, &mut Pipeline),
        path: &Path,
        mut incidents: &[Incident],
        mispredicted: bool,
        charges: &mut Vec<Charge>,
        mut issued: impl FnMut(usize, u64),
    ) {
        let mut operands = path.operands().iter().enumerate().peekable();
        let mut findings = Vec::new();
        for (index, (op, step)) in self.ops.iter().zip(path.steps()).enumerate() {
            let mut charge = |lane, count| charges.push((step.id, lane, count));
            let (fetch, _) = Incident::of_fetch(op.step, Found::empty()).take_all_here(&mut incidents);
            count_misses(timing, None, fetch, &mut charge);
            findings.clear();
            while let Some((at, operand)) = operands.next_if(|(_, operand)| usize::from(operand.step) == index) {
                let (found, detail) = Incident::of_operand(at as u8, Found::empty(), 0).take_all_here(&mut incidents);
                count_misses(timing, Some(operand.kind), found, &mut charge);
                findings.push(Finding { kind: operand.kind, found, detail });
            }
            pipeline.thread.fetch(timing, &mut pipeline.units, op, fetch);
            let next = pipeline.units.now + 1;
            let cycle = pipeline.thread.issue(timing, &mut pipeline.units, op, &findings, charge);
            issued(charges.len(), next.saturating_sub(cycle));
        }
        if let Some(branch) = self.branch {
            let mut charge = |lane, count| charges.push((path.block.exit_site.id, lane, count));
            if mispredicted {
                charge(misprediction_lane(path), 1);
            }
            pipeline.thread.resolve(timing, Resolution { mispredicted, ..branch });
            pipeline.wait_for_target(charge);
        }
    }
}

pub fn misprediction_lane(path: &Path) -> Lane {
    match path.exit.transfer {
        Transfer::Return => Lane::ReturnMisses,
        transfer if transfer.is_indirect() => Lane::IndirectMisses,
        _ => Lane::BranchMisses,
    }
}

/// `kind` is none for a fetch.
#[inline]
pub fn count_misses(timing: &Timing, kind: Option<OperandKind>, found: Found, charge: &mut impl FnMut(Lane, u64)) {
    use Lane::*;
    if found.is_empty() {
        return;
    }
    let [micro, refill, miss, l2_miss, uncached] = match kind {
        None => [MicroFetchMisses, FetchRefills, FetchMisses, L2FetchMisses, UncachedFetches],
        Some(OperandKind::Store) => [MicroDataMisses, DataRefills, StoreMisses, L2StoreMisses, UncachedStores],
        Some(OperandKind::Prefetch) => [MicroDataMisses, DataRefills, PrefetchMisses, L2PrefetchMisses, UncachedLoads],
        Some(_) => [MicroDataMisses, DataRefills, LoadMisses, L2LoadMisses, UncachedLoads],
    };
    let always = [
        (Found::MICRO_MISS, micro),
        (Found::REFILL, refill),
        (Found::MISS, miss),
        (Found::WRITEBACK, Writebacks),
        (Found::UNCACHED, uncached),
    ];
    let with_l2 = [(Found::MEMORY, l2_miss), (Found::MEMORY_WRITE, L2Writebacks)];
    let lanes = always.iter().chain(with_l2.iter().filter(|_| timing.l2_latency.is_some()));
    lanes.filter(|&&(flag, _)| found.contains(flag)).for_each(|&(_, lane)| charge(lane, 1));
}
