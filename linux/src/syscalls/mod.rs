//! The system calls. [`table`] lists them all, and each other module serves one family.

mod attributes;
mod buffers;
mod children;
mod clone;
mod descriptors;
mod epoll;
mod events;
mod exec;
mod folders;
mod futex;
mod identity;
mod ioctl;
mod legacy;
mod locks;
mod memory;
mod messages;
mod names;
mod poll;
mod signals;
mod socket_options;
mod sockets;
mod status;
mod strace;
mod system;
mod table;
mod thread;
mod time;
mod timers;
mod transfer;

pub use descriptors::install;
use rustix::io::Errno;
pub use strace::{Show, Shown};
use table::SYSCALLS;

use crate::call::{Call, Failure, Pointer, Reply};

const AT_SYMLINK_NOFOLLOW: u32 = 0x100;
const AT_REMOVEDIR: u32 = 0x200;
const AT_EMPTY_PATH: u32 = 0x1000;

/// A row of the table.
struct Syscall {
    name: &'static str,
    /// In the order of [`Numbering`](crate::abi::Numbering).
    numbers: [Option<usize>; 3],
    handler: Option<fn(&mut Call) -> Reply>,
}

/// Each numbering's calls, by number.
static BY_NUMBER: [[Option<&Syscall>; 512]; 3] = {
    let mut index = [[None; 512]; 3];
    let mut cell = 0;
    while cell < 3 * SYSCALLS.len() {
        let (syscall, column) = (&SYSCALLS[cell / 3], cell % 3);
        if let Some(number) = syscall.numbers[column] {
            assert!(index[column][number].replace(syscall).is_none(), "two calls have one number");
        }
        cell += 1;
    }
    index
};

/// Makes the call that the caller's registers describe.
pub fn dispatch(call: &mut Call) -> Reply {
    let number = number_of(call);
    by_number(call, number)
}

/// The name of the call in which the caller is blocked.
pub fn name_of(call: &mut Call) -> &'static str {
    let number = number_of(call);
    find(call, number).map_or("a system call", |syscall| syscall.name)
}

fn number_of(call: &mut Call) -> u32 {
    let register = call.abi.convention.number;
    call.cpu().get(register) as u32
}

fn find(call: &Call, number: u32) -> Option<&'static Syscall> {
    let index = u64::from(number).wrapping_sub(call.abi.convention.first_number);
    BY_NUMBER[call.abi.numbering as usize].get(index as usize).copied().flatten()
}

fn by_number(call: &mut Call, number: u32) -> Reply {
    let Some(syscall) = find(call, number) else {
        let what = format!("system call {number}");
        return strace::traced(call, &format!("syscall_{number}"), |call| unsupported(call, &what));
    };
    make(call, syscall)
}

/// Makes a call of the table on behalf of an older one, which has the arguments in memory.
fn by_name(call: &mut Call, name: &str, arguments: Pointer) -> Reply {
    call.take_arguments_from(arguments);
    make(call, SYSCALLS.iter().find(|syscall| syscall.name == name).expect("the table has every call"))
}

fn make(call: &mut Call, syscall: &Syscall) -> Reply {
    let reply = strace::traced(call, syscall.name, |call| match syscall.handler {
        Some(handler) => handler(call),
        None => unsupported(call, &format!("the system call {}", syscall.name)),
    });
    if matches!(reply, Err(Failure::Error(Errno::NOSPC | Errno::DQUOT))) {
        call.kernel.fs.files.observations().inspect(|observations| observations.note_lack_of_room());
    }
    if !matches!(reply, Err(Failure::Blocked)) {
        let thread = call.thread();
        (thread.calls, thread.last_call) = (thread.calls + 1, syscall.name);
    }
    reply
}

/// The call whose first argument is the number of another.
fn indirect(call: &mut Call, number: u32) -> Reply {
    if u64::from(number) == call.abi.convention.first_number {
        return fail(call, Errno::NOSYS);
    }
    call.shift_arguments();
    by_number(call, number)
}

fn unsupported(call: &mut Call, what: &str) -> Reply {
    call.notice(format!("{what} is not supported, so the program got ENOSYS"));
    fail(call, Errno::NOSYS)
}

/// For a call whose answer never varies.
fn answer(_: &mut Call, value: u32) -> Reply {
    Ok(value.into())
}

/// For a call that programs expect to be refused.
fn fail(_: &mut Call, error: Errno) -> Reply {
    Err(error.into())
}

/// The size of an integer that comes in two sizes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Width {
    /// That of `long`.
    Long,
    /// 64 bits on every architecture.
    Bits64,
}

impl Width {
    fn size(self, call: &Call) -> usize {
        if self == Self::Long { call.abi.word() } else { 8 }
    }

    /// The largest signed integer of this size.
    fn largest(self, call: &Call) -> u64 {
        u64::MAX >> (65 - 8 * self.size(call))
    }
}
