//! The stack that a program starts with: its arguments, its environment and the auxiliary vector.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use pwb_emu::PAGE_SIZE;

use super::{Command, Image};
use crate::address_space::{Start, page_floor};
use crate::call::{Call, Pointer, Reply};
use crate::clock::TICKS_PER_SECOND;
use crate::user::Credentials;

const AT_NULL: u64 = 0;
const AT_PHDR: u64 = 3;
const AT_PHENT: u64 = 4;
const AT_PHNUM: u64 = 5;
const AT_PAGESZ: u64 = 6;
const AT_BASE: u64 = 7;
const AT_FLAGS: u64 = 8;
const AT_ENTRY: u64 = 9;
const AT_UID: u64 = 11;
const AT_EUID: u64 = 12;
const AT_GID: u64 = 13;
const AT_EGID: u64 = 14;
const AT_PLATFORM: u64 = 15;
const AT_HWCAP: u64 = 16;
const AT_CLKTCK: u64 = 17;
const AT_SECURE: u64 = 23;
const AT_RANDOM: u64 = 25;
const AT_EXECFN: u64 = 31;

struct Stack<'a, 'b> {
    call: &'a mut Call<'b>,
    top: u64,
}

impl Stack<'_, '_> {
    fn push(&mut self, bytes: &[u8]) -> Reply<u64> {
        self.top -= bytes.len() as u64;
        self.call.write_bytes(Pointer(self.top), bytes)?;
        Ok(self.top)
    }

    fn push_string(&mut self, string: &[u8]) -> Reply<u64> {
        self.push(&[0])?;
        self.push(string)
    }

    /// Returns the pointers to the strings, and a null pointer.
    fn push_strings(&mut self, strings: &[OsString]) -> Reply<Vec<u64>> {
        let pushed =
            strings.iter().rev().map(|string| self.push_string(string.as_bytes())).collect::<Reply<Vec<_>>>()?;
        Ok(pushed.into_iter().rev().chain([0]).collect())
    }
}

/// Returns the stack pointer.
pub fn build(call: &mut Call, command: &Command, program: &Image, interpreter: Option<&Image>) -> Reply<u64> {
    let (abi, mut random) = (call.abi, [0; 16]);
    let Credentials { user, group } = call.process().credentials;
    call.kernel.random.fill(&mut random);
    let mut stack = Stack { call, top: abi.addresses.end - 8 };
    let (end, environment) = (stack.top, stack.push_strings(&command.env)?);
    let (middle, arguments) = (stack.top, stack.push_strings(&command.args)?);
    let strings = stack.top;
    let name = stack.push_string(command.name.as_bytes())?;
    // A slightly longer string then moves no stack frame to another cache line.
    stack.top = page_floor(stack.top);
    let random = stack.push(&random)?;
    let platform = abi.platform.name.map(|name| stack.push_string(name.as_bytes())).transpose()?;

    let headers = program.program.header_table;
    let auxiliary = [
        (AT_HWCAP, abi.platform.capabilities),
        (AT_PAGESZ, PAGE_SIZE),
        (AT_CLKTCK, TICKS_PER_SECOND),
        (AT_PHDR, program.at(headers.address)),
        (AT_PHENT, headers.entry_size),
        (AT_PHNUM, headers.count),
        (AT_BASE, interpreter.map_or(0, |interpreter| interpreter.bias)),
        (AT_FLAGS, 0),
        (AT_ENTRY, program.at(program.program.entry)),
        (AT_UID, user.real().into()),
        (AT_EUID, user.effective().into()),
        (AT_GID, group.real().into()),
        (AT_EGID, group.effective().into()),
        (AT_SECURE, 0),
        (AT_RANDOM, random),
        (AT_EXECFN, name),
    ];
    let auxiliary = auxiliary.into_iter().chain(platform.map(|name| (AT_PLATFORM, name))).chain([(AT_NULL, 0)]);
    let mut words = [vec![command.args.len() as u64], arguments, environment].concat();
    let auxiliary: Vec<_> = auxiliary.flat_map(<[u64; 2]>::from).collect();
    words.extend(&auxiliary);

    let stack_pointer = (stack.top - (words.len() * abi.word()) as u64) & !15;
    call.write_words(Pointer(stack_pointer), &words)?;
    let start = Start { arguments: strings..middle, environment: middle..end, auxiliary, stack_pointer };
    call.process().memory.borrow_mut().start = start;
    Ok(stack_pointer)
}
