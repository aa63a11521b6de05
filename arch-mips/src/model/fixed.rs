//! What each run of a path counts, whatever the state of the core.

use pwb_counters::InstructionId;
use pwb_counters::trace::{OperandKind, Path, Transfer};

use super::lanes::Lane;
use crate::decode::{Class, MipsDecoder, Op, Reg};

/// Whether the kernel carried out an instruction of a path, because its access was not aligned.
pub fn is_fixed_up(path: &Path, op: &Op) -> bool {
    path.block.fixed_up && op.class.accesses_memory()
}

/// Calls `add` for each event of each instruction.
pub fn count(decoder: MipsDecoder, path: &Path, mut add: impl FnMut(InstructionId, Lane)) {
    use Class::*;
    for step in path.steps() {
        let op = decoder.op(&step.bytes, step.compressed);
        let is_dsp = matches!(op.class, DspAlu | DspSaturating | DspMac | DspSaturatingMac);
        let lanes = [
            (Lane::Integer, !op.uses_fpu()),
            (Lane::Float, op.uses_fpu()),
            (Lane::Compressed, step.compressed),
            (Lane::Dsp, is_dsp),
            (Lane::MultiplyDivide, matches!(op.class, Multiply | MultiplyWide | MultiplyAdd | Divide)),
            (Lane::Nops, matches!(op.class, Logic | Arithmetic) && op.result == Reg::NONE),
            (Lane::Jumps, decoder.is_absolute_jump(step)),
            (Lane::StoreConditionals, op.class == StoreConditional),
            (Lane::Prefetches, op.class == Prefetch),
            (Lane::Unaligned, is_fixed_up(path, &op)),
        ];
        lanes.into_iter().filter(|&(_, counts)| counts).for_each(|(lane, _)| add(step.id, lane));
    }
    for operand in path.operands() {
        let id = path.block.steps[usize::from(operand.step)].id;
        match operand.kind {
            OperandKind::Load => add(id, Lane::Loads),
            OperandKind::Store => add(id, Lane::Stores),
            OperandKind::Prefetch | OperandKind::Value => {}
        }
    }
    let site = path.block.exit_site.id;
    match path.exit.transfer {
        _ if !path.exit.decisions.is_empty() => add(site, Lane::Branches),
        Transfer::Return => add(site, Lane::Returns),
        transfer if transfer.is_indirect() => add(site, Lane::IndirectBranches),
        Transfer::Jump | Transfer::Call if !decoder.is_absolute_jump(&path.block.exit_site) => {
            add(site, Lane::OtherBranches)
        }
        _ => {}
    }
}
