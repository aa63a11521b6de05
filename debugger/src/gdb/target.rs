//! Answers GDB's requests about a paused guest.

use std::convert::Infallible;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use gdbstub::common::{Pid, Signal, Tid};
use gdbstub::target::ext::auxv::{Auxv, AuxvOps};
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::multithread::*;
use gdbstub::target::ext::base::single_register_access::{SingleRegisterAccess, SingleRegisterAccessOps};
use gdbstub::target::ext::breakpoints::*;
use gdbstub::target::ext::exec_file::{ExecFile, ExecFileOps};
use gdbstub::target::ext::monitor_cmd::{ConsoleOutput, MonitorCmd, MonitorCmdOps};
use gdbstub::target::ext::target_description_xml_override::*;
use gdbstub::target::ext::thread_extra_info::{ThreadExtraInfo, ThreadExtraInfoOps};
use gdbstub::target::{Target, TargetError, TargetResult};
use pwb_counters::{Isa, ThreadId};
use pwb_emu::Register;
use pwb_emu::inspect::{Pause, ThreadInfo};
use pwb_report::{Format, Style, printable};

use super::architecture::{AllRegisters, Described, SlotNumber};
use super::description::{self, Slot};
use super::memory;
use super::stops::{Stop, Stops, Watch, tid};
use crate::counters;

const MONITOR_HELP: &str =
    "monitor counters [EVENT]...  The counts so far, of the run and of the thread that stopped\n";

/// The first process, as GDB sees it.
pub struct Debuggee {
    /// Set by [`Self::during`]. gdbstub's state names this type and outlives a pause, so it cannot be a reference.
    pause: Option<NonNull<Pause<'static>>>,
    pub stops: Stops,
    isa: Isa,
    slots: Vec<Slot>,
    description: String,
    program: PathBuf,
    auxiliary_vector: Option<Vec<u8>>,
}

type Answer<T = ()> = TargetResult<T, Debuggee>;

impl Debuggee {
    /// At the start of the run.
    pub fn new(pause: &mut Pause, is_bare_metal: bool) -> Self {
        let (isa, thread) = (pause.isa(), pause.thread());
        let slots = description::slots(isa, pause.register(thread, Register::WideFloat) != 0);
        Self {
            pause: None,
            stops: Stops::new(pause),
            isa,
            description: description::xml(isa, is_bare_metal, &slots),
            slots,
            program: pause.objects(thread).first().map(|program| program.file.host_path.clone()).unwrap_or_default(),
            auxiliary_vector: if is_bare_metal { None } else { memory::auxiliary_vector(pause) },
        }
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Lets `work` make requests about a pause.
    pub fn during<T>(&mut self, pause: &mut Pause, work: impl FnOnce(&mut Self) -> T) -> T {
        self.pause = Some(NonNull::from(pause).cast());
        let result = work(self);
        self.pause = None;
        result
    }

    fn with_pause<T>(&mut self, work: impl FnOnce(&mut Pause, &mut Stops, &[Slot]) -> T) -> T {
        // SAFETY: `during` holds the only other reference, and does not use it. `work` must accept any lifetime, so it
        // can keep nothing of the pause.
        work(unsafe { self.pause.expect("requests come during a pause").as_mut() }, &mut self.stops, &self.slots)
    }

    fn threads(&self) -> Vec<ThreadInfo> {
        // SAFETY: as above, and no `work` is running, since that borrows `self`.
        self.stops.threads(unsafe { self.pause.expect("requests come during a pause").as_ref() })
    }

    fn thread(&self, wanted: Tid) -> Option<ThreadInfo> {
        self.threads().into_iter().find(|&thread| tid(thread) == wanted)
    }

    /// Fails if the thread has ended, or if `work` gives nothing.
    fn in_thread<T>(&mut self, tid: Tid, work: impl FnOnce(&mut Pause, ThreadId, &[Slot]) -> Option<T>) -> Answer<T> {
        let thread = self.thread(tid).ok_or(TargetError::NonFatal)?;
        self.with_pause(|pause, _, slots| work(pause, thread.id, slots)).ok_or(TargetError::NonFatal)
    }

    pub fn next_stop(&mut self) -> Option<(Stop, Option<String>)> {
        let (stop, remark) = self.with_pause(|pause, stops, _| stops.next(pause))?;
        Some((stop, remark.map(|remark| printable(&remark).into())))
    }

    /// GDB extends the sign of a MIPS address.
    fn address(&self, address: u64) -> u64 {
        address & u64::MAX >> (64 - 8 * self.isa.pointer_size())
    }

    fn set_breakpoint(&mut self, address: u64, is_hardware: bool, is_set: bool) -> Answer<bool> {
        // The lowest bit marks MIPS16 code.
        let breakpoint = (self.address(address) & !u64::from(self.isa.is_mips()), is_hardware);
        if is_set {
            self.stops.breakpoints.insert(breakpoint);
        } else {
            self.stops.breakpoints.remove(&breakpoint);
        }
        Ok(true)
    }

    fn watch(&self, address: u64, length: u64, kind: WatchKind) -> Watch {
        let address = self.address(address);
        Watch { range: address..address.saturating_add(length), kind }
    }

    fn order(&mut self, tid: Tid, is_step: bool, signal: Option<Signal>) -> Result<(), Infallible> {
        if let Some(thread) = self.thread(tid) {
            self.with_pause(|pause, stops, _| stops.order(pause, thread, is_step, signal));
        }
        Ok(())
    }
}

/// Copies as much of `whole` from `offset` on as was asked for and fits, and says how much that is.
fn transfer(whole: &[u8], offset: u64, length: usize, into: &mut [u8]) -> usize {
    let rest = whole.get(offset as usize..).unwrap_or_default();
    let length = length.min(rest.len()).min(into.len());
    into[..length].copy_from_slice(&rest[..length]);
    length
}

/// Tells gdbstub which of its optional traits are implemented.
macro_rules! supports {
    ($($method:ident -> $operations:ty),* $(,)?) => {
        $(fn $method(&mut self) -> Option<$operations> {
            Some(self)
        })*
    };
}

impl Target for Debuggee {
    type Arch = Described;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, Described, Infallible> {
        BaseOps::MultiThread(self)
    }

    supports! {
        support_breakpoints -> BreakpointsOps<'_, Self>,
        support_monitor_cmd -> MonitorCmdOps<'_, Self>,
        support_exec_file -> ExecFileOps<'_, Self>,
        support_target_description_xml_override -> TargetDescriptionXmlOverrideOps<'_, Self>,
    }

    fn support_auxv(&mut self) -> Option<AuxvOps<'_, Self>> {
        if self.auxiliary_vector.is_some() { Some(self) } else { None }
    }

    fn use_fork_stop_reason(&self) -> bool {
        false
    }

    fn use_vfork_stop_reason(&self) -> bool {
        false
    }
}

impl MultiThreadBase for Debuggee {
    fn read_registers(&mut self, registers: &mut AllRegisters, tid: Tid) -> Answer {
        self.in_thread(tid, |pause, thread, slots| {
            for slot in slots {
                let bytes = slot.read(pause, thread);
                registers.0.extend((0..slot.size).map(|index| Some(bytes.as_ref()?[index])));
            }
            Some(())
        })
    }

    fn write_registers(&mut self, registers: &AllRegisters, tid: Tid) -> Answer {
        let bytes = Vec::from_iter(registers.0.iter().flatten().copied());
        self.in_thread(tid, |pause, thread, slots| {
            let mut rest = &bytes[..];
            slots.iter().try_for_each(|slot| rest.split_off(..slot.size).map(|bytes| slot.write(pause, thread, bytes)))
        })
    }

    fn read_addrs(&mut self, address: u64, into: &mut [u8], tid: Tid) -> Answer<usize> {
        let address = self.address(address);
        self.in_thread(tid, |pause, thread, _| memory::read(&mut pause.space(thread), address, into))
    }

    fn write_addrs(&mut self, address: u64, from: &[u8], tid: Tid) -> Answer {
        let address = self.address(address);
        self.in_thread(tid, |pause, thread, _| memory::write(&mut pause.space(thread), address, from))
    }

    fn list_active_threads(&mut self, list: &mut dyn FnMut(Tid)) -> Result<(), Infallible> {
        self.threads().into_iter().map(tid).for_each(list);
        Ok(())
    }

    supports! {
        support_single_register_access -> SingleRegisterAccessOps<'_, Tid, Self>,
        support_resume -> MultiThreadResumeOps<'_, Self>,
        support_thread_extra_info -> ThreadExtraInfoOps<'_, Self>,
    }
}

impl SingleRegisterAccess<Tid> for Debuggee {
    fn read_register(&mut self, tid: Tid, number: SlotNumber, into: &mut [u8]) -> Answer<usize> {
        let bytes = self.in_thread(tid, |pause, thread, slots| slots.get(number.0)?.read(pause, thread))?;
        Ok(transfer(&bytes, 0, bytes.len(), into))
    }

    fn write_register(&mut self, tid: Tid, number: SlotNumber, bytes: &[u8]) -> Answer {
        self.in_thread(tid, |pause, thread, slots| {
            slots.get(number.0).filter(|slot| slot.size == bytes.len()).map(|slot| slot.write(pause, thread, bytes))
        })
    }
}

impl MultiThreadResume for Debuggee {
    /// The guest runs when the pause ends.
    fn resume(&mut self) -> Result<(), Infallible> {
        Ok(())
    }

    fn clear_resume_actions(&mut self) -> Result<(), Infallible> {
        self.stops.clear_orders();
        Ok(())
    }

    fn set_resume_action_continue(&mut self, tid: Tid, signal: Option<Signal>) -> Result<(), Infallible> {
        self.order(tid, false, signal)
    }

    supports! {
        support_single_step -> MultiThreadSingleStepOps<'_, Self>,
        support_scheduler_locking -> MultiThreadSchedulerLockingOps<'_, Self>,
    }
}

impl MultiThreadSingleStep for Debuggee {
    fn set_resume_action_step(&mut self, tid: Tid, signal: Option<Signal>) -> Result<(), Infallible> {
        self.order(tid, true, signal)
    }
}

impl MultiThreadSchedulerLocking for Debuggee {
    fn set_resume_action_scheduler_lock(&mut self) -> Result<(), Infallible> {
        self.stops.is_exclusive = true;
        Ok(())
    }
}

impl ThreadExtraInfo for Debuggee {
    fn thread_extra_info(&self, tid: Tid, into: &mut [u8]) -> Result<usize, Infallible> {
        let text = self.thread(tid).map_or("ended".into(), |thread| {
            let context = thread.context.filter(|_| self.isa.is_mips()).map(|number| format!("TC {number}, "));
            format!("{}{} instructions", context.unwrap_or_default(), thread.instructions)
        });
        Ok(transfer(text.as_bytes(), 0, text.len(), into))
    }
}

impl Breakpoints for Debuggee {
    supports! {
        support_sw_breakpoint -> SwBreakpointOps<'_, Self>,
        support_hw_breakpoint -> HwBreakpointOps<'_, Self>,
        support_hw_watchpoint -> HwWatchpointOps<'_, Self>,
    }
}

impl SwBreakpoint for Debuggee {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> Answer<bool> {
        self.set_breakpoint(address, false, true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> Answer<bool> {
        self.set_breakpoint(address, false, false)
    }
}

impl HwBreakpoint for Debuggee {
    fn add_hw_breakpoint(&mut self, address: u64, _: usize) -> Answer<bool> {
        self.set_breakpoint(address, true, true)
    }

    fn remove_hw_breakpoint(&mut self, address: u64, _: usize) -> Answer<bool> {
        self.set_breakpoint(address, true, false)
    }
}

impl HwWatchpoint for Debuggee {
    fn add_hw_watchpoint(&mut self, address: u64, length: u64, kind: WatchKind) -> Answer<bool> {
        self.stops.watches.push(self.watch(address, length, kind));
        Ok(true)
    }

    fn remove_hw_watchpoint(&mut self, address: u64, length: u64, kind: WatchKind) -> Answer<bool> {
        let unwanted = self.watch(address, length, kind);
        self.stops.watches.retain(|watch| *watch != unwanted);
        Ok(true)
    }
}

impl MonitorCmd for Debuggee {
    fn handle_monitor_cmd(&mut self, command: &[u8], mut console: ConsoleOutput) -> Result<(), Infallible> {
        let words = Vec::from_iter(String::from_utf8_lossy(command).split_whitespace().map(String::from));
        let text = self.with_pause(|pause, stops, _| match (words.split_first(), stops.foremost(pause)) {
            (Some((name, events)), Some(thread)) if name == "counters" => match counters(pause, thread.id, events) {
                Ok(table) => table.render(Format::Table, Style::default()),
                Err(error) => format!("{}\n", printable(&error.to_string())),
            },
            _ => MONITOR_HELP.into(),
        });
        console.write_raw(text.as_bytes());
        Ok(())
    }
}

impl Auxv for Debuggee {
    fn get_auxv(&self, offset: u64, length: usize, into: &mut [u8]) -> Answer<usize> {
        Ok(transfer(self.auxiliary_vector.as_deref().unwrap_or_default(), offset, length, into))
    }
}

impl ExecFile for Debuggee {
    fn get_exec_file(&self, _: Option<Pid>, offset: u64, length: usize, into: &mut [u8]) -> Answer<usize> {
        let path = std::path::absolute(&self.program).map_err(TargetError::Io)?;
        Ok(transfer(path.as_os_str().as_bytes(), offset, length, into))
    }
}

impl TargetDescriptionXmlOverride for Debuggee {
    fn target_description_xml(&self, _: &[u8], offset: u64, length: usize, into: &mut [u8]) -> Answer<usize> {
        Ok(transfer(self.description.as_bytes(), offset, length, into))
    }
}
