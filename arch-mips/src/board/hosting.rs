//! Semihosting by the Unified Hosting Interface: `sdbbp 1`, with the operation in `$25`. It reaches no file.

use pwb_emu::{Machine, PAGE_SIZE, Register};

use super::console::Stream;
use super::{Board, Done, Upset, general};

const EXIT: u32 = 1;
const WRITE: u32 = 5;
const ARGUMENT_COUNT: u32 = 9;
const ARGUMENT_LENGTH: u32 = 10;
const ARGUMENT: u32 = 11;
const LOG: u32 = 13;
const EXCEPTION: u32 = 15;

const UNSUPPORTED: [(u32, &str); 10] = [
    (2, "open"),
    (3, "close"),
    (4, "read"),
    (6, "lseek"),
    (7, "unlink"),
    (8, "fstat"),
    (14, "assert"),
    (19, "pread"),
    (20, "pwrite"),
    (22, "link"),
];

const EBADF: u32 = 9;
const EINVAL: u32 = 22;

impl Board {
    pub(super) fn call_host(&mut self, machine: &mut Machine, tc: usize) -> Done {
        let [operation, first, second, third] = [25, 4, 5, 6].map(|number| self.get(machine, tc, general(number)));
        let argument = self.args.get(first as usize).map(|argument| argument.as_encoded_bytes()).ok_or(EINVAL);
        let latest = self.vpes[self.tcs[tc].vpe].latest;
        let result = match (operation, latest) {
            (EXIT, _) => {
                machine.complete(None);
                return Err(Upset::Exit(first as u8));
            }
            (WRITE, _) if first == 1 => Ok(self.print(machine, Stream::Output, second, third)?),
            (WRITE, _) if first == 2 => Ok(self.print(machine, Stream::Error, second, third)?),
            (WRITE, _) => Err(EBADF),
            (ARGUMENT_COUNT, _) => Ok(self.args.len() as u32),
            (ARGUMENT_LENGTH, _) => argument.map(|bytes| bytes.len() as u32),
            (ARGUMENT, _) => {
                if let Ok(bytes) = argument {
                    self.memory(machine).write(second.into(), &[bytes, &[0]].concat())?;
                }
                argument.and(Ok(0))
            }
            (LOG, _) => Ok(self.log(machine, first, second as i32)?),
            (EXCEPTION, Some((exception, pc))) => {
                // The backtrace should be that of the exception, not of its handler.
                self.tcs[tc].leave_handler(machine);
                self.set(machine, tc, Register::Pc, pc);
                return Err(exception.unhandled(pc));
            }
            _ => {
                let name = UNSUPPORTED.iter().find(|row| row.0 == operation).map_or("unknown", |row| row.1);
                return Err(Upset::Unsupported(format!("sdbbp 1 # UHI operation {operation}, {name}")));
            }
        };
        self.set(machine, tc, general(2), result.unwrap_or(!0));
        self.set(machine, tc, general(3), result.err().unwrap_or_default());
        machine.complete(None);
        Ok(())
    }

    fn print(&mut self, machine: &mut Machine, stream: Stream, address: u32, length: u32) -> Done<u32> {
        let mut buffer = [0; PAGE_SIZE as usize];
        for offset in (0..length).step_by(buffer.len()) {
            let piece = &mut buffer[..(length - offset).min(PAGE_SIZE as u32) as usize];
            self.memory(machine).read(address.wrapping_add(offset).into(), piece)?;
            self.console.write(stream, piece)?;
        }
        Ok(length)
    }

    /// Prints a string with `number` in place of its first `%d`.
    fn log(&mut self, machine: &mut Machine, address: u32, number: i32) -> Done<u32> {
        let (mut text, mut byte) = (Vec::new(), [0]);
        loop {
            self.memory(machine).read(u64::from(address) + text.len() as u64, &mut byte)?;
            if byte == [0] {
                break;
            }
            text.extend(byte);
        }
        if let Some(at) = text.windows(2).position(|pair| pair == b"%d") {
            text.splice(at..at + 2, number.to_string().into_bytes());
        }
        self.console.write(Stream::Output, &text)?;
        Ok(text.len() as u32)
    }
}
