//! A standard stream, which looks to the guest like a pipe or like a terminal, whatever it is on the host.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::console::wait_for;
use super::pipe::PIPE_BUF;
use super::{Console, Device, FileObject};
use crate::abi::generic::{POLLHUP, POLLIN, POLLOUT};
use crate::call::{Call, Reply};
use crate::fs::{Disk, Status};

pub struct Stream {
    number: usize,
    pub is_terminal: bool,
    /// Where writes go.
    output: BorrowedFd<'static>,
    /// A write has to wait for a reader, and the run must be able to end meanwhile.
    may_block: bool,
    /// What is written shows on a terminal of the host.
    is_on_screen: bool,
}

impl Stream {
    pub fn new(number: usize, is_terminal: bool) -> Self {
        let output = if number == 1 { rustix::stdio::stdout() } else { rustix::stdio::stderr() };
        let kind = rustix::fs::fstat(output).map(|stat| FileType::from_raw_mode(stat.st_mode));
        let is_on_screen = rustix::termios::isatty(output);
        Self { number, is_terminal, output, may_block: kind != Ok(FileType::RegularFile), is_on_screen }
    }

    fn write_some(&self, call: &mut Call, mut bytes: &[u8]) -> Reply<usize> {
        if self.may_block {
            wait_for(call, self.output, PollFlags::OUT, Duration::MAX)?;
            bytes = &bytes[..bytes.len().min(PIPE_BUF)];
        }
        if self.is_on_screen {
            call.kernel.console.make_way(bytes.ends_with(b"\n"));
        }
        match rustix::io::write(self.output, bytes) {
            Err(Errno::AGAIN | Errno::INTR) => Ok(0),
            length => Ok(length?),
        }
    }
}

impl FileObject for Stream {
    fn kind(&self) -> FileType {
        if self.is_terminal { FileType::CharacterDevice } else { FileType::Fifo }
    }

    fn status(&self) -> Reply<Status> {
        let pipe = Status::made_up(Disk::Streams, self.number as u64 + 2, FileType::Fifo, 0o600);
        Ok(if self.is_terminal { Device::Terminal.status() } else { pipe })
    }

    fn read(&self, call: &mut Call, _: u64, buffer: &mut [u8]) -> Reply<usize> {
        Console::read(call, buffer)
    }

    fn write(&self, call: &mut Call, _: u64, bytes: &[u8]) -> Reply<usize> {
        if let Some(listener) = &mut call.kernel.console.listener {
            listener(if self.number == 1 { 1 } else { 2 }, bytes);
            return Ok(bytes.len());
        }
        let mut done = 0;
        while done < bytes.len() {
            done += self.write_some(call, &bytes[done..])?;
        }
        Ok(done)
    }

    fn events(&self, call: &mut Call, wanted: u32) -> Reply<u32> {
        let (reads, writes) = (self.is_terminal || self.number == 0, self.is_terminal || self.number != 0);
        let input = if reads && wanted & POLLIN != 0 { Console::available(call, 1)? } else { None };
        let input = input.map_or(0, |length| if length > 0 || self.is_terminal { POLLIN } else { POLLHUP });
        Ok(input | if writes { POLLOUT } else { 0 })
    }

    fn unread(&self, call: &mut Call) -> Reply<usize> {
        let reads = self.is_terminal || self.number == 0;
        Ok(if reads { Console::available(call, PIPE_BUF)?.unwrap_or(0) } else { 0 })
    }
}
