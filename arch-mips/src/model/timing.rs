//! A core's figures, and each instruction with the figures that apply to it.

use std::ops::Range;

use pwb_counters::settings::Settings;
use pwb_counters::trace::{OperandKind, Step};

use super::lanes::Lane;
use crate::decode::{Class, Op, Reg};

/// What an instruction occupies, besides its slot in the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    None,
    Multiplier,
    /// The multiplier, which takes only three `mul` in a row.
    ShortMultiplier,
    /// The multiplier, until the result is there.
    Divider,
    /// The way into the FPU.
    FpuPort,
    /// That, and its arithmetic for so many cycles.
    Fpu(u16),
    /// Everything that is outstanding in the memory system.
    Barrier,
    /// The whole core for so many cycles, while the kernel does the instruction's work.
    Kernel(u16),
}

/// An instruction as a pipeline sees it.
#[derive(Clone, Copy, Debug)]
pub struct Timed {
    pub inputs: [Reg; 3],
    pub address: [Reg; 2],
    pub result: Reg,
    /// After how many cycles a dependent instruction can issue.
    pub latency: u16,
    /// The same for a multiply-add that builds on the result, if that is sooner.
    pub chain_latency: Option<u16>,
    /// What the wait for the result counts as.
    pub blame: Lane,
    pub unit: Unit,
    pub is_branch: bool,
    /// It takes the address pipe, if there are two.
    pub second_pipe: bool,
    /// It starts a group of instructions that are fetched together.
    pub starts_group: bool,
    /// How many of its path's instructions do, up to itself.
    pub group: u8,
    /// Which words of the record are its, and what they are. A path fills these in.
    pub first_operand: u8,
    pub operands: u8,
    pub access: OperandKind,
    pub divides_signed: bool,
    /// Its place in the path.
    pub step: u8,
    /// Two of its inputs. The second is for its address, if it has one.
    pub main_inputs: [Reg; 2],
    pub has_address: bool,
    /// It has no other inputs and at most one operand, and needs no unit or accumulator.
    pub is_simple: bool,
}

impl Timed {
    /// The indexes of its words.
    #[inline(always)]
    pub fn operands(&self) -> Range<u8> {
        self.first_operand..self.first_operand + self.operands
    }
}

/// The figures that the pipeline reads as it runs, in cycles unless they are lengths of queues.
#[derive(Clone, Debug)]
pub struct Timing {
    /// Instructions wait in a queue of this length for each of two pipes. Zero means one pipe, in order.
    pub issue_queue: usize,
    pub fetch_lead: u64,
    pub taken_branch: u64,
    pub mispredict: u64,
    pub mispredict_compressed: u64,
    pub micro_tlb_miss: u64,
    pub tlb_refill: u64,
    pub l2_latency: Option<u64>,
    pub memory_latency: u64,
    pub open_row_latency: u64,
    pub line_read: u64,
    pub line_write: u64,
    pub load_queue: usize,
    pub fill_queue: usize,
    pub stores_merge: bool,
    pub multiply_window: u64,
    pub divide_per_byte: u64,
    /// Cycles of the core in a cycle of the FPU.
    pub fpu_ratio: u64,
    fetch_bytes: u64,
    unaligned: u16,
    /// The cost of each floating-point instruction if there is no FPU.
    fpu_trap: Option<u16>,
    /// By class.
    classes: Vec<(u16, Lane, Unit)>,
    chain_latency: u16,
}

impl Timing {
    pub fn new(settings: &Settings) -> Self {
        let number = |key| settings.number(key);
        let fpu = settings.choice("fpu");
        let fpu_ratio = if fpu == "half" { 2 } else { 1 };
        let classes = Class::ALL.iter().map(|&class| figures(class, settings, fpu_ratio as u16));
        Self {
            issue_queue: number("pipeline.issue_queue") as usize,
            fetch_lead: number("fetch.lead"),
            taken_branch: number("fetch.taken_branch"),
            mispredict: number("branch.penalty"),
            mispredict_compressed: number("branch.penalty") + number("branch.penalty_mips16"),
            micro_tlb_miss: number("tlb.micro_miss"),
            tlb_refill: number("tlb.refill"),
            l2_latency: (number("l2.size") > 0).then(|| number("l2.latency")),
            memory_latency: number("memory.latency"),
            open_row_latency: number("memory.latency").saturating_sub(number("memory.open_row_saving")),
            line_read: number("memory.line_read"),
            line_write: number("memory.line_write"),
            load_queue: number("memory.load_queue") as usize,
            fill_queue: number("memory.fill_queue") as usize,
            stores_merge: settings.choice("memory.stores") == "merge",
            multiply_window: number("latency.mul_window"),
            divide_per_byte: number("latency.divide_per_byte"),
            fpu_ratio,
            fetch_bytes: number("fetch.bytes"),
            unaligned: number("trap.unaligned") as u16,
            fpu_trap: (fpu == "none").then(|| number("trap.fpu") as u16),
            classes: classes.collect(),
            chain_latency: number("latency.madd_chain") as u16,
        }
    }

    /// `fixed_up` means that the kernel carried out its unaligned access.
    pub fn time(&self, op: &Op, step: &Step, fixed_up: bool) -> Timed {
        let (mut latency, blame, mut unit) = self.classes[op.class as usize];
        if let Some(cycles) = self.fpu_trap.filter(|_| op.uses_fpu()).or(fixed_up.then_some(self.unaligned)) {
            (latency, unit) = (1, Unit::Kernel(cycles));
        }
        let chains =
            matches!(op.class, Class::MultiplyWide | Class::MultiplyAdd | Class::DspMac | Class::DspSaturatingMac);
        let inputs = op.inputs.map(|input| if chains { input.chained().unwrap_or(input) } else { input });
        let [mut data, mut address] =
            [&inputs[..], &op.address].map(|inputs| inputs.iter().copied().filter(|&input| input != Reg::NONE));
        let (first, base) = (data.next(), address.next());
        let main_inputs = [first, base.or_else(|| data.next())].map(Option::unwrap_or_default);
        Timed {
            inputs,
            main_inputs,
            has_address: base.is_some(),
            step: 0,
            group: 0,
            address: op.address,
            result: op.result,
            latency,
            chain_latency: chains.then_some(self.chain_latency),
            blame,
            unit,
            is_branch: op.branch.is_some(),
            first_operand: 0,
            is_simple: unit == Unit::None && op.result.chained().is_none() && data.chain(address).next().is_none(),
            operands: 0,
            divides_signed: false,
            access: OperandKind::Load,
            second_pipe: op.class.accesses_memory() || matches!(op.class, Class::Control | Class::ConditionalMove),
            starts_group: step.address.wrapping_sub(1) / self.fetch_bytes != (step.end() - 1) / self.fetch_bytes,
        }
    }
}

/// The latency of a class, what waiting for it counts as, and its unit.
fn figures(class: Class, settings: &Settings, fpu_ratio: u16) -> (u16, Lane, Unit) {
    use Class::*;
    let cycles = |group: &str, name: &str| settings.number(&format!("{group}.{name}")) as u16;
    let integer = |name, blame, unit| (cycles("latency", name), blame, unit);
    let float = |name, unit| (fpu_ratio * cycles("fpu", name), Lane::Fpu, unit);
    let pipelined = Unit::Fpu(fpu_ratio);
    // The next operation can start a few FPU cycles before the result is there.
    let blocking =
        |name, overlap: u16| float(name, Unit::Fpu(fpu_ratio * cycles("fpu", name).saturating_sub(overlap).max(1)));
    match class {
        Logic | Control | System | Store | Prefetch => integer("logic", Lane::Alu, Unit::None),
        Arithmetic => integer("arithmetic", Lane::Alu, Unit::None),
        ConditionalMove => integer("conditional_move", Lane::Alu, Unit::None),
        Load | StoreConditional => integer("load", Lane::LoadUse, Unit::None),
        Sync => integer("logic", Lane::Alu, Unit::Barrier),
        Multiply => integer("mul", Lane::Multiplier, Unit::ShortMultiplier),
        MultiplyWide | MultiplyAdd => integer("mult", Lane::Multiplier, Unit::Multiplier),
        Divide => integer("divide", Lane::Multiplier, Unit::Divider),
        FromAccumulator => integer("mfhi", Lane::Multiplier, Unit::Multiplier),
        ToAccumulator => integer("mthi", Lane::Multiplier, Unit::Multiplier),
        FromSystem => integer("mfc0", Lane::System, Unit::None),
        DspAlu => integer("dsp", Lane::Alu, Unit::None),
        DspSaturating => integer("dsp_saturating", Lane::Alu, Unit::None),
        DspMac => integer("dsp_mac", Lane::Multiplier, Unit::Multiplier),
        DspSaturatingMac => integer("dsp_mac_saturating", Lane::Multiplier, Unit::Multiplier),
        FloatLoad | FloatStore => float("load", Unit::FpuPort),
        FloatTransfer => float("transfer", Unit::FpuPort),
        FloatAdd => float("add", pipelined),
        FloatCompare => float("compare", pipelined),
        FloatToInteger => float("to_integer", pipelined),
        FloatNarrow => float("to_single", pipelined),
        FloatMultiplySingle => blocking("multiply_single", 3),
        FloatMultiplyDouble => blocking("multiply_double", 3),
        FloatDivideSingle => blocking("divide_single", 3),
        FloatDivideDouble => blocking("divide_double", 3),
        FloatReciprocalSingle => blocking("recip_single", 3),
        FloatReciprocalDouble => blocking("recip_double", 4),
        FloatReciprocalRootDouble => blocking("rsqrt_double", 4),
    }
}
