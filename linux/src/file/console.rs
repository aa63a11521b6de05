//! pwb's standard input and terminal, as the guests of a run share them.
//!
//! How a pipe cuts up its data is an accident of timing, and would change the counts. So a read waits until it can fill
//! its buffer, or with `--tty` until it has a line. That would hang a dialogue, in which the next input depends on the
//! guest's answer. Input is therefore handed over as it arrives if it comes from a terminal, or once it has paused for
//! [`PATIENCE`] in the middle of a read. A [`Recording`] has to be cut up alike each time, so it is always waited for.

use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::stdio::stdin;
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, OutputModes, Termios};

use super::{FileObject, OpenFile, Recording, Stream};
use crate::abi::Abi;
use crate::abi::generic::{O_RDONLY, O_RDWR, O_WRONLY};
use crate::call::{Call, Failure, Reply};
use crate::kernel::Kernel;

const PATIENCE: Duration = Duration::from_secs(3);

/// How long a wait on the host may go without a look at whether the run must end.
pub(super) const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

// Bits of `struct termios` that are the same on every architecture.
const ICRNL: u64 = 0x100;
const OPOST: u64 = 1;
const ICANON: u64 = 2;
const ECHO: u64 = 8;

/// Takes what a guest writes to its standard output, which is 1, or its standard error, which is 2.
pub type Listener = Box<dyn FnMut(u8, &[u8])>;

pub struct Console {
    is_terminal: bool,
    /// The guest's `struct termios`.
    pub settings: Vec<u8>,
    /// The host terminal's settings before the guest changed them.
    original: Option<Termios>,
    /// Read from the host, and not yet by a guest.
    pending: Vec<u8>,
    /// The host has reported the end of the input, and no guest has been told.
    ended: bool,
    /// Input is handed over as it arrives.
    interactive: bool,
    /// Nothing has come for a long time, so it is not worth waiting for again.
    silent: bool,
    /// A blocked call may get further when input comes.
    awaited: bool,
    hasher: Option<blake3::Hasher>,
    make_way: Box<dyn FnMut(bool)>,
    pub traces_calls: bool,
    /// What stands in for pwb's standard input, and how much of it has been fetched.
    recording: Option<(Recording, usize)>,
    pub(super) listener: Option<Listener>,
}

impl Kernel {
    /// Calls `make_way` before the guest uses the host's terminal, with whether it will leave the line finished.
    pub fn share_terminal(&mut self, make_way: Box<dyn FnMut(bool)>) {
        self.console.make_way = make_way;
    }

    /// Gives the guest's output to `listener`, and shows nothing.
    pub fn divert_output(&mut self, listener: Listener) {
        self.console.listener = Some(listener);
    }

    /// Prints each system call on standard error.
    pub fn trace_calls(&mut self) {
        self.console.traces_calls = true;
    }
}

impl Console {
    pub fn new(abi: &Abi, is_terminal: bool, recording: Option<Recording>) -> Self {
        // Those of a new Linux terminal.
        let modes = [0x500, 0x5, 0x4bf, 0xa3b | abi.constants.extended_input];
        let mut settings = Vec::new();
        modes.into_iter().for_each(|mode| abi.encoding().push(&mut settings, 4, mode.into()));
        settings.push(0);
        settings.extend(abi.constants.control_characters);
        Self {
            is_terminal,
            settings,
            original: None,
            pending: Vec::new(),
            ended: false,
            interactive: recording.is_none() && termios::isatty(stdin()),
            silent: false,
            awaited: false,
            hasher: None,
            make_way: Box::new(drop),
            traces_calls: false,
            recording: recording.map(|recording| (recording, 0)),
            listener: None,
        }
    }

    /// Standard input, output and error.
    pub fn streams(&self) -> [Rc<OpenFile>; 3] {
        [(0, O_RDONLY), (1, O_WRONLY), (2, O_WRONLY)].map(|(number, access)| {
            OpenFile::new(
                Rc::new(Stream::new(number, self.is_terminal)),
                if self.is_terminal { O_RDWR } else { access },
            )
        })
    }

    /// What `/dev/tty` opens.
    pub fn terminal(&self) -> Option<Rc<dyn FileObject>> {
        self.is_terminal.then(|| Rc::new(Stream::new(0, true)) as _)
    }

    pub fn make_way(&mut self, ends_line: bool) {
        (self.make_way)(ends_line);
    }

    /// The host's terminal echoes what the user types.
    fn make_way_for_typing(&mut self, ends_line: bool) {
        if termios::isatty(stdin()) {
            self.make_way(ends_line);
        }
    }

    /// Prints a line of pwb's own.
    pub fn print(&mut self, line: &str) {
        if self.listener.is_some() {
            return;
        }
        self.make_way(true);
        // There is nowhere left to report a failure of standard error.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    pub fn input_hash(&self) -> Option<(String, String)> {
        self.hasher.as_ref().map(|hasher| ("/dev/stdin".into(), hasher.finalize().to_string()))
    }

    pub fn take_awaited(&mut self) -> bool {
        std::mem::take(&mut self.awaited)
    }

    /// Whether input came within `timeout` of real time.
    pub fn wait_for_input(call: &mut Call, timeout: Duration) -> Reply<bool> {
        wait_for(call, stdin(), PollFlags::IN, timeout)
    }

    pub fn read(call: &mut Call, buffer: &mut [u8]) -> Reply<usize> {
        let length = Self::available(call, buffer.len())?.ok_or(Failure::Blocked)?;
        let console = &mut call.kernel.console;
        buffer[..length].copy_from_slice(console.pending.drain(..length).as_slice());
        console.hasher.get_or_insert_default().update(&buffer[..length]);
        console.ended &= length > 0;
        Ok(length)
    }

    /// How much a read of `wanted` bytes would get, or `None` if it would block.
    pub fn available(call: &mut Call, wanted: usize) -> Reply<Option<usize>> {
        loop {
            let console = &call.kernel.console;
            let held = console.pending.len();
            let line = console.is_terminal.then(|| console.pending.iter().position(|&byte| byte == b'\n')).flatten();
            if held >= wanted || line.is_some() || console.ended || (console.interactive && held > 0) {
                return Ok(Some(line.map_or(held, |end| end + 1).min(wanted)));
            }
            if console.recording.is_some() {
                Self::fetch_recorded(call, wanted - held)?;
                continue;
            }
            let patience = if console.interactive || console.silent { Duration::ZERO } else { PATIENCE };
            if Self::wait_for_input(call, patience)? {
                call.kernel.console.fetch(wanted - held)?;
            } else if held > 0 {
                call.kernel.console.interactive = true;
                call.notice("standard input paused, so it is now passed on as it arrives; counts may vary".into());
            } else {
                (call.kernel.console.silent, call.kernel.console.awaited) = (true, true);
                call.kernel.console.make_way_for_typing(false);
                return Ok(None);
            }
        }
    }

    fn fetch_recorded(call: &mut Call, most: usize) -> Reply<()> {
        let console = &mut call.kernel.console;
        let Some((recording, offset)) = &mut console.recording else { return Ok(()) };
        let Some(bytes) = recording.read(*offset, most)? else { return call.check_halt() };
        *offset += bytes.len();
        console.ended = bytes.is_empty();
        console.pending.extend(bytes);
        Ok(())
    }

    fn fetch(&mut self, most: usize) -> Reply<()> {
        let mut bytes = vec![0; most];
        match rustix::io::read(stdin(), &mut bytes) {
            Ok(0) => self.ended = true,
            Err(Errno::AGAIN | Errno::INTR) => {}
            length => self.pending.extend(&bytes[..length?]),
        }
        self.silent = false;
        self.make_way_for_typing(self.pending.last().is_none_or(|&last| last == b'\n'));
        Ok(())
    }

    /// Takes new settings. A real terminal follows those that line editors need, and keeps Ctrl-C for pwb.
    pub fn configure(&mut self, abi: &Abi, settings: Vec<u8>) {
        let mode = |index: usize, bit: u64| abi.encoding().unsigned(&settings[4 * index..][..4]) & bit != 0;
        if let (None, Ok(mut host)) = (&self.recording, termios::tcgetattr(stdin())) {
            self.original.get_or_insert_with(|| host.clone());
            host.input_modes.set(InputModes::ICRNL, mode(0, ICRNL));
            host.output_modes.set(OutputModes::OPOST, mode(1, OPOST));
            host.local_modes.set(LocalModes::ICANON, mode(3, ICANON));
            host.local_modes.set(LocalModes::ECHO, mode(3, ECHO));
            set_host_terminal(&host);
        }
        self.settings = settings;
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.original.iter().for_each(set_host_terminal);
    }
}

fn set_host_terminal(settings: &Termios) {
    // This fails only for a terminal that has gone away.
    let _ = termios::tcsetattr(stdin(), OptionalActions::Now, settings);
}

/// Whether a host descriptor gets ready within `timeout`, and before a signal comes.
pub(super) fn is_ready(fd: impl AsFd, events: PollFlags, timeout: Timespec) -> Result<bool, Errno> {
    match rustix::event::poll(&mut [PollFd::new(&fd, events)], Some(&timeout)) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

/// Waits up to `timeout` of real time for a host descriptor, unless the run must end first.
pub fn wait_for(call: &mut Call, fd: BorrowedFd, events: PollFlags, timeout: Duration) -> Reply<bool> {
    let start = Instant::now();
    loop {
        let left = Timespec::try_from(timeout.saturating_sub(start.elapsed())).map_or(GLANCE, |left| left.min(GLANCE));
        if is_ready(fd, events, left)? {
            return Ok(true);
        }
        call.check_halt()?;
        if start.elapsed() >= timeout {
            return Ok(false);
        }
    }
}
