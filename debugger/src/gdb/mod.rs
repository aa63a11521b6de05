//! A stub for GDB's remote protocol, as an inspector of a run.
//!
//! GDB sees the first process. Its breakpoints and steps are the engine's, so they change neither memory nor a count.

mod architecture;
mod description;
mod float_image;
mod link;
mod listener;
mod memory;
mod signals;
mod stops;
mod target;

use std::error::Error;
use std::path::Path;

use gdbstub::stub::state_machine::GdbStubStateMachine;
use gdbstub::stub::{DisconnectReason, GdbStub, MultiThreadStopReason};
use pwb_emu::Halt;
use pwb_emu::inspect::{Inspector, Pause, Reason, Resume};
use rustix::process::Signal;

use self::link::Link;
pub use self::listener::{Address, Listener};
use self::target::Debuggee;

/// What the stub needs of the program that it is part of.
pub trait Host {
    /// Tells the user how to connect, to debug this file.
    fn invite(&self, program: &Path);

    /// Tells the user something in one line.
    fn warn(&self, message: &str);

    /// Why the run must end whatever GDB does. It is asked often while the stub waits.
    fn halt(&self) -> Option<Halt>;
}

/// Waits for GDB at the start of a run, and obeys it until it leaves.
pub struct Stub {
    host: Box<dyn Host>,
    is_bare_metal: bool,
    /// Until GDB has connected.
    listener: Option<Listener>,
    /// Until it has left.
    session: Option<(Protocol, Debuggee)>,
}

type Protocol = GdbStubStateMachine<'static, Debuggee, Link>;

/// How the talk at one pause has ended.
enum Outcome {
    Running(Protocol),
    /// GDB has detached, or has heard of the end.
    Left,
    Halted(Halt),
}

impl Stub {
    /// A stub that takes one connection from `listener`.
    pub fn new(listener: Listener, is_bare_metal: bool, host: Box<dyn Host>) -> Self {
        Self { host, is_bare_metal, listener: Some(listener), session: None }
    }

    fn connect(&mut self, listener: &Listener, pause: &mut Pause) -> Result<Option<Halt>, Box<dyn Error>> {
        let mut debuggee = Debuggee::new(pause, self.is_bare_metal);
        self.host.invite(debuggee.program());
        loop {
            if let Some(halt) = self.host.halt() {
                return Ok(Some(halt));
            }
            if let Some(link) = listener.accept(|refusal| self.host.warn(refusal))? {
                self.session = Some((GdbStub::new(link).run_state_machine(&mut debuggee)?, debuggee));
                return Ok(None);
            }
        }
    }

    /// Tells GDB of any stop at this pause, and answers it until it lets the guest run.
    fn talk(&self, mut protocol: Protocol, debuggee: &mut Debuggee) -> Result<Outcome, Box<dyn Error>> {
        loop {
            protocol = match protocol {
                Protocol::Idle(mut idle) => match (self.host.halt(), idle.borrow_conn()) {
                    (Some(halt), _) => return Ok(Outcome::Halted(halt)),
                    (None, link) => match link.await_byte()? {
                        Some(byte) => idle.incoming_data(debuggee, byte)?,
                        None => idle.into(),
                    },
                },
                Protocol::Running(mut running) => match debuggee.next_stop() {
                    Some((stop, remark)) => {
                        remark.iter().try_for_each(|remark| running.borrow_conn().print(remark))?;
                        running.report_stop(debuggee, stop)?
                    }
                    None => match running.borrow_conn().take_byte()? {
                        Some(byte) => running.incoming_data(debuggee, byte)?,
                        None => return Ok(Outcome::Running(running.into())),
                    },
                },
                Protocol::CtrlCInterrupt(interrupt) => {
                    debuggee.stops.interrupt();
                    interrupt.interrupt_handled(debuggee, None::<MultiThreadStopReason<u64>>)?
                }
                Protocol::Disconnected(mut gone) if gone.get_reason() == DisconnectReason::Kill => {
                    // gdbstub sends no answer, for which GDB waits. The guest dies even if it does not arrive.
                    let _ = gone.borrow_conn().send("OK");
                    return Ok(Outcome::Halted(Halt::Interrupted(Signal::KILL.as_raw())));
                }
                Protocol::Disconnected(_) => return Ok(Outcome::Left),
            };
        }
    }

    /// Gives the reason to end the run, if there is one.
    fn attend(&mut self, pause: &mut Pause, reasons: &[Reason]) -> Result<Option<Halt>, Box<dyn Error>> {
        if let Some(listener) = self.listener.take_if(|_| pause.end().is_none())
            && let Some(halt) = self.connect(&listener, pause)?
        {
            return Ok(Some(halt));
        }
        let Some((protocol, mut debuggee)) = self.session.take() else { return Ok(None) };
        debuggee.stops.arrive(pause, reasons);
        let outcome = debuggee.during(pause, |debuggee| self.talk(protocol, debuggee));
        if !matches!(outcome, Ok(Outcome::Running(_))) {
            debuggee.stops.release();
        }
        debuggee.stops.depart(pause);
        match outcome? {
            Outcome::Running(protocol) => self.session = Some((protocol, debuggee)),
            Outcome::Left => {}
            Outcome::Halted(halt) => return Ok(Some(halt)),
        }
        Ok(None)
    }
}

impl Inspector for Stub {
    fn paused(&mut self, pause: &mut Pause, reasons: &[Reason]) -> Resume {
        match self.attend(pause, reasons) {
            Ok(None) => {}
            Ok(Some(halt)) => {
                pause.explain_end(halt);
                return Resume::End;
            }
            Err(error) => self.host.warn(&format!("the run goes on without GDB: {error}")),
        }
        Resume::Continue
    }

    fn wants_pause(&mut self) -> bool {
        match &mut self.session {
            Some((Protocol::Running(running), _)) => running.borrow_conn().has_news(),
            _ => false,
        }
    }
}
