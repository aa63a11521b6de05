//! The connection to GDB. Nothing here waits for long, so that pwb can always be stopped.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use gdbstub::conn::Connection;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// The longest wait before the caller can look for a reason to stop.
pub const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
const NO_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };
/// A peer that takes nothing for this long is lost.
pub const PATIENCE: Option<Duration> = Some(Duration::from_secs(5));
const BUFFER: usize = 1 << 14;

/// Whether reading would not block. A signal ends the wait early.
pub fn is_readable(source: impl AsFd, wait: Timespec) -> bool {
    poll(&mut [PollFd::new(&source, PollFlags::IN)], Some(&wait)).is_ok_and(|ready| ready > 0)
}

pub trait Stream: Read + Write + AsFd {}

impl<T: Read + Write + AsFd> Stream for T {}

pub struct Link {
    stream: Box<dyn Stream>,
    received: VecDeque<u8>,
    unsent: Vec<u8>,
}

impl Link {
    pub fn new(stream: impl Stream + 'static) -> Self {
        Self { stream: Box::new(stream), received: VecDeque::new(), unsent: Vec::new() }
    }

    /// Whether a byte has come, or the connection has ended.
    pub fn has_news(&self) -> bool {
        !self.received.is_empty() || is_readable(&self.stream, NO_WAIT)
    }

    /// The next byte, if it has come.
    pub fn take_byte(&mut self) -> io::Result<Option<u8>> {
        self.receive(NO_WAIT)
    }

    /// The next byte, if it comes within a moment.
    pub fn await_byte(&mut self) -> io::Result<Option<u8>> {
        self.receive(GLANCE)
    }

    fn receive(&mut self, wait: Timespec) -> io::Result<Option<u8>> {
        if self.received.is_empty() {
            // gdbstub leaves the acknowledgement of a packet that has no answer yet.
            self.flush()?;
            if is_readable(&self.stream, wait) {
                let mut bytes = [0; BUFFER];
                match self.stream.read(&mut bytes)? {
                    0 => return Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed")),
                    length => self.received.extend(&bytes[..length]),
                }
            }
        }
        Ok(self.received.pop_front())
    }

    /// Sends a packet that gdbstub has no call for.
    pub fn send(&mut self, packet: &str) -> io::Result<()> {
        let checksum = packet.bytes().fold(0, u8::wrapping_add);
        self.unsent.extend(format!("${packet}#{checksum:02x}").bytes());
        self.flush()
    }

    /// Shows a line on GDB's console while the guest runs.
    pub fn print(&mut self, line: &str) -> io::Result<()> {
        let digits = format!("pwb: {line}\n").bytes().map(|byte| format!("{byte:02x}")).collect::<String>();
        self.send(&format!("O{digits}"))
    }
}

impl Connection for Link {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.unsent.push(byte);
        if self.unsent.len() < BUFFER { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.write_all(&std::mem::take(&mut self.unsent))
    }
}
