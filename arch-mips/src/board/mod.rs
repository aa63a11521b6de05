//! A board for programs that run with no operating system. It drives the machine, as the Linux kernel does.
//!
//! Unicorn stays in user mode, so each privileged instruction, exception and device access comes here. Each TC is one
//! thread of the machine for the whole run, and is taken off its context while it may not issue.

mod console;
mod devices;
mod exceptions;
mod hosting;
mod instructions;
mod itc;
mod memory;
mod registers;
mod schedule;
mod state;
mod threads;

use std::ffi::OsString;
use std::path::PathBuf;

use pwb_counters::settings::Settings;
use pwb_counters::trace::Step;
use pwb_emu::arch::{self, Arch, Cause, Core, Emulation, Hardware, Processor};
use pwb_emu::{Fault, Halt, Machine, Register, Space, SpaceId, Stop};
use pwb_linux::{End, Listener, StartError};
use pwb_objects::Program;

use self::console::Console;
use self::devices::Devices;
use self::exceptions::Exception;
use self::state::{Tc, Vpe};
use crate::cores;
use crate::cp0::Cp0;
use crate::decode::MipsDecoder;
use crate::segments::is_unmapped;

/// A program for the board.
pub struct Firmware {
    /// Where it is on the host.
    pub path: PathBuf,
    /// What the database calls it.
    pub stored_path: PathBuf,
    /// What semihosting gives it, starting with `argv[0]`.
    pub args: Vec<OsString>,
}

/// A board with a program in its memory.
pub struct Board {
    cp0: Cp0,
    decoder: MipsDecoder,
    space: SpaceId,
    tcs: Vec<Tc>,
    vpes: Vec<Vpe>,
    /// MVPControl.
    control: u32,
    /// The TC that runs while MVPControl.EVP is clear.
    exclusive: usize,
    /// VPESchedule, of which the core has one.
    schedule: u32,
    /// The [`Meter::pending`](crate::cp0::Meter::pending) of the instruction that is being carried out.
    pending_branch: Option<(usize, usize)>,
    devices: Devices,
    console: Console,
    args: Vec<OsString>,
}

/// Why an instruction did not complete.
enum Upset {
    Exception(Exception),
    /// The board does not model this.
    Unsupported(String),
    /// The program is over.
    Exit(u8),
    /// The program cannot go on, for a reason that Linux would give this signal for.
    Fatal(i32, String),
}

type Done<T = ()> = Result<T, Upset>;

struct Deferring;

impl Arch for Deferring {
    fn emulate(&mut self, _: &Step, _: Cause, _: &mut dyn Hardware) -> Emulation {
        Emulation::Defer
    }
}

impl Board {
    /// Whether a program is meant for the board, because it starts where only a kernel can run.
    pub fn suits(program: &Program) -> bool {
        program.isa.is_mips() && !program.position_independent && is_unmapped(program.entry)
    }

    /// Makes a processor leave to the board what Unicorn cannot do.
    pub fn adapt(processor: &mut Processor) {
        processor.arch = Box::new(Deferring);
    }

    /// Loads a program into a machine with an adapted processor. `notify` gets one-line notices, each once.
    pub fn start(
        machine: &mut Machine,
        core: &Core,
        settings: &Settings,
        firmware: Firmware,
        notify: Box<dyn FnMut(&str)>,
    ) -> Result<Self, StartError> {
        const PID: u32 = 1;
        let decoder = MipsDecoder { big_endian: machine.isa().is_big_endian() };
        let mut cp0 = Cp0::new(cores::family(core), settings, decoder, machine.pmu());
        cp0.has_kernel = true;
        let space = machine.memory().create_space();
        let program = memory::load(&mut machine.memory().space(space), &firmware)?;
        let tcs = machine.hardware_contexts();
        let tc = |number| {
            let thread = machine.create_thread(space, None, PID, PID + number as u32);
            machine.cpu(thread).set(Register::WideFloat, program.mips_fp64.into());
            machine.cpu(thread).set(Register::Pc, program.entry);
            Tc::at_reset(number, thread)
        };
        let is_by_priority = settings.choice("policy") == "priority";
        Ok(Self {
            tcs: (0..tcs).map(tc).collect(),
            vpes: (0..cp0.vpes).map(|number| Vpe::at_reset(number, program.mips_fp64)).collect(),
            cp0,
            decoder,
            space,
            control: 0,
            exclusive: 0,
            schedule: if is_by_priority { state::GPO } else { 0 },
            pending_branch: None,
            devices: Devices::new(),
            console: Console::new(notify),
            args: firmware.args,
        })
    }

    /// Calls `make_way` before the guest uses the host's terminal, with whether it will leave the line finished.
    pub fn share_terminal(&mut self, make_way: Box<dyn FnMut(bool)>) {
        self.console.make_way = make_way;
    }

    /// Gives the guest's output to `listener`, and shows nothing.
    pub fn divert_output(&mut self, listener: Listener) {
        self.console.listener = Some(listener);
    }

    /// Runs the program to its end.
    pub fn run(mut self, machine: &mut Machine) -> End {
        let mut tc = 0;
        let upset = loop {
            if let Err(upset) = self.settle(machine, tc) {
                break upset;
            }
            let (thread, stop) = machine.run();
            tc = self.tcs.iter().position(|tc| tc.thread == thread).expect("each thread is a TC");
            let done = match stop {
                Stop::Deferred(step, cause) => match (self.carry_out(machine, tc, &step, cause), cause) {
                    (Err(Upset::Exception(exception)), Cause::Exception(arch::Exception::Fault(fault)))
                        if exception.is_error() && !machine.announce_fault(thread, fault) =>
                    {
                        Ok(())
                    }
                    (done, _) => done,
                },
                Stop::Fault(Fault::Access(bad)) => Err(Exception::of_access(bad).into()),
                Stop::Halt(halt) => return End::Halted { halt, backtrace: machine.backtrace(thread) },
                _ => {
                    self.tcs[tc].end_slice(machine.cycles());
                    Ok(())
                }
            };
            self.cp0.notices.drain(..).for_each(|notice| self.console.notice(notice));
            let done = match done {
                Err(Upset::Exception(exception)) => self.raise(machine, tc, exception),
                done => done,
            };
            if let Err(upset) = done {
                break upset;
            }
        };
        match upset {
            Upset::Exit(status) => End::Exited(status),
            Upset::Exception(_) => unreachable!("exceptions have been raised"),
            Upset::Unsupported(what) => {
                End::Halted { halt: Halt::Unsupported(what), backtrace: machine.backtrace(self.tcs[tc].thread) }
            }
            Upset::Fatal(signal, cause) => {
                End::Signaled { signal, message: format!("{cause}\n{}", machine.backtrace(self.tcs[tc].thread)) }
            }
        }
    }

    fn memory<'a>(&self, machine: &'a mut Machine) -> Space<'a> {
        machine.memory().space(self.space)
    }

    fn get(&self, machine: &mut Machine, tc: usize, register: Register) -> u32 {
        machine.cpu(self.tcs[tc].thread).get(register) as u32
    }

    fn set(&self, machine: &mut Machine, tc: usize, register: Register, value: u32) {
        machine.cpu(self.tcs[tc].thread).set(register, value.into());
    }
}

fn general(number: u32) -> Register {
    Register::General(number as u8)
}
