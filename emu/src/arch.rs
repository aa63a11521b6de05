//! What the engine needs to be told about an instruction set.

use std::rc::Rc;

use pwb_counters::pmu::{Pmu, Totals};
use pwb_counters::settings::{Domain, Setting, SettingError, Settings};
use pwb_counters::trace::{OperandKind, Step, Transfer};
use pwb_counters::{Isa, Model, Simulator};

use crate::{Cpu, Fault, Register, Space};

/// A processor that `--arch` can name.
#[derive(Clone, Copy)]
pub struct Core {
    /// Its name.
    pub name: &'static str,
    /// One line about it.
    pub summary: &'static str,
    /// The programs that it runs.
    pub isas: &'static [Isa],
    /// Its settings, with their defaults.
    pub settings: fn() -> Settings,
    /// Makes one with these settings.
    pub build: fn(&Settings, Isa) -> Result<Processor, SettingError>,
}

impl Core {
    /// The key of the setting that [`Self::clock`] makes.
    pub const CLOCK: &str = "clock.mhz";

    /// The setting for the clock, which every core has.
    pub fn clock(default: &str) -> Setting {
        Setting::new(
            Self::CLOCK,
            default,
            Domain::Number(1, 10_000),
            "Clock in MHz; it turns cycles into the guest's time",
        )
    }
}

/// A core with its settings applied.
pub struct Processor {
    /// What it runs.
    pub isa: Isa,
    /// Reads its instructions.
    pub decoder: Box<dyn Decoder>,
    /// Carries out those that Unicorn does not.
    pub arch: Box<dyn Arch>,
    /// Does the first part of the model's work, if that is split.
    pub simulator: Option<Box<dyn Simulator>>,
    /// Counts.
    pub model: Box<dyn Model>,
    /// The counters that its guests can see.
    pub pmu: Rc<Pmu>,
    /// How many hardware contexts it has. More than one need a simulator.
    pub contexts: usize,
    /// How many instructions each may execute before they are timed, while several run.
    pub run_ahead: u64,
    /// Its clock in MHz, which turns cycles into virtual time.
    pub megahertz: u64,
}

/// What decides whether a branch is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Nothing.
    Always,
    /// A test.
    Tested,
    /// A test; the delay slot runs only if it is taken.
    Likely,
    /// A count. The instruction itself repeats, and does nothing once the count is zero.
    Counted,
    /// A count, and then the result of the instruction.
    CountedAndTested,
}

/// An instruction that may lead elsewhere than to the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// How it leads there.
    pub transfer: Transfer,
    /// When it does.
    pub condition: Condition,
    /// The next instruction runs first.
    pub has_delay_slot: bool,
}

/// What the engine has to know of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decoded {
    /// Its size in bytes, if that is easier to tell than from where Unicorn finds the next.
    pub size: Option<usize>,
    /// What kind of branch it is, if any.
    pub branch: Option<Branch>,
    /// Unicorn must not run it, and [`Arch::emulate`] is called instead.
    pub traps: bool,
    /// Hardware contexts see each other through it, so it runs only when the timing has caught up with it.
    pub synchronises: bool,
}

/// Where the value of an operand is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// It is the address of this one of the accesses that Unicorn makes for the instruction.
    Access(usize),
    /// It is a general register, as it is before the instruction, plus an offset.
    Register(u8, i32),
}

/// A word that an instruction adds to its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recorded {
    /// What it is.
    pub kind: OperandKind,
    /// The size of the access in bytes.
    pub size: u16,
    /// Where it comes from.
    pub source: Source,
}

/// Why Unicorn did not complete an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// [`Decoded::traps`] chose it.
    Trap,
    /// It raised this exception.
    Exception(Exception),
}

/// A processor exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    /// MIPS `syscall`, or x86 `int $0x80`.
    Syscall,
    /// Anything that the guest would get a signal for, unless the instruction is emulated.
    Fault(Fault),
}

/// What became of an instruction that Unicorn did not complete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Emulation {
    /// It has been carried out.
    Done,
    /// It is left to whoever drives the machine.
    Defer,
    /// It has been carried out as the kernel would, with this access of so many bytes at this address.
    FixedUp(OperandKind, u16, u64),
    /// It has been carried out, and the user should be told these lines, of which there may be none.
    Noticed(Vec<String>),
    /// It has been carried out, and asks for a system call.
    Syscall,
    /// It has been carried out, and raises this afterwards.
    DoneThen(Fault),
    /// It fails.
    Fault(Fault),
    /// A real processor could run it, but pwb cannot.
    Unsupported,
}

impl Emulation {
    /// It has been carried out, perhaps with a line for the user.
    pub fn done_with(notice: Option<String>) -> Self {
        Self::Noticed(notice.into_iter().collect())
    }
}

/// What an emulated instruction can reach. The totals are those before it.
pub trait Hardware: Totals {
    /// The registers of the thread.
    fn cpu(&mut self) -> &mut dyn Cpu;

    /// The hardware context that it runs on.
    fn context(&self) -> usize;

    /// What has been counted of the event at this index on one hardware context.
    fn context_total(&mut self, event: usize, context: usize) -> u64;

    /// Puts a hardware context into one of the policy's four groups.
    fn set_group(&mut self, context: usize, group: u8);

    /// Its memory.
    fn space(&mut self) -> Space<'_>;

    /// The cycles that have passed before this instruction, idle ones included.
    fn cycles(&mut self) -> u64;
}

/// How a guest makes one of Valgrind's client requests.
pub struct ClientRequest {
    /// What must come just before the instruction, which otherwise does nothing.
    pub preamble: Vec<u8>,
    /// Points at the request's code and arguments.
    pub pointer: Register,
    /// Takes the answer.
    pub result: Register,
}

/// Reads instructions. In each method `bytes` may run on past the instruction, and `compressed` means MIPS16.
pub trait Decoder {
    /// Decodes the instruction at the start of `bytes`, of which there are at least [`Encoding::MAX`](pwb_counters::profile::Encoding::MAX).
    fn decode(&self, bytes: &[u8], compressed: bool) -> Decoded;

    /// Turns the accesses that Unicorn makes for an instruction into those that are counted.
    fn choose_operands(&self, step: &Step, operands: &mut Vec<Recorded>);

    /// If an instruction that traps may end a client request, how.
    fn client_request(&self, step: &Step) -> Option<ClientRequest>;

    /// The instruction at the start of `bytes` in assembly language.
    fn disassemble(&self, bytes: &[u8], address: u64, compressed: bool) -> String;
}

/// The part of a processor that Unicorn does not provide.
pub trait Arch {
    /// Deals with an instruction that Unicorn did not complete. It leaves the pc alone.
    fn emulate(&mut self, step: &Step, cause: Cause, hardware: &mut dyn Hardware) -> Emulation;
}
