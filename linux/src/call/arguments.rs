//! The arguments and the result of a system call, in the guest's registers and on its stack.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::io::Errno;

use super::{Call, Reply};
use crate::syscalls::Show;

/// The longest path, with its terminator.
const PATH_MAX: usize = 4096;

/// An address in the guest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pointer(pub u64);

impl Pointer {
    pub const NULL: Self = Self(0);

    pub fn offset(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes as u64))
    }

    /// For a pointer that the guest may leave out.
    pub fn given(self) -> Option<Self> {
        (self != Self::NULL).then_some(self)
    }
}

/// A guest's descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fd(pub i32);

impl Fd {
    /// Stands for the working folder.
    pub const CWD: Self = Self(-100);
}

/// A 64-bit argument, which takes two positions on a 32-bit guest.
#[derive(Clone, Copy, Debug)]
pub struct Wide(pub i64);

/// A type that a handler can take. `u64` and `i64` stand for `unsigned long` and `long`.
pub trait Argument: Sized {
    fn take(call: &mut Call) -> Reply<Self>;
}

impl Argument for u64 {
    fn take(call: &mut Call) -> Reply<Self> {
        let (convention, position) = (&call.abi.convention, call.position);
        call.position += 1;
        let block = match (call.argument_block, convention.arguments.get(position)) {
            (Some(block), _) => block,
            (None, Some(&register)) => return Ok(call.cpu().get(register)),
            (None, None) => Pointer(call.cpu().get(convention.stack_pointer)),
        };
        call.read_integer(block.offset(position * call.abi.word()), call.abi.word())
    }
}

impl Argument for i64 {
    fn take(call: &mut Call) -> Reply<Self> {
        let word = u64::take(call)?;
        Ok(if call.abi.word() == 8 { word as i64 } else { (word as i32).into() })
    }
}

impl Argument for u32 {
    fn take(call: &mut Call) -> Reply<Self> {
        Ok(u64::take(call)? as u32)
    }
}

impl Argument for i32 {
    fn take(call: &mut Call) -> Reply<Self> {
        Ok(u64::take(call)? as i32)
    }
}

impl Argument for Pointer {
    fn take(call: &mut Call) -> Reply<Self> {
        call.argument().map(Self)
    }
}

impl Argument for Fd {
    fn take(call: &mut Call) -> Reply<Self> {
        call.argument().map(Self)
    }
}

impl Argument for Wide {
    fn take(call: &mut Call) -> Reply<Self> {
        if call.abi.word() == 8 {
            return call.argument().map(Self);
        }
        if call.abi.convention.aligns_pairs {
            call.position += (call.position - call.first_position) % 2;
        }
        let (first, second) = (u64::take(call)?, u64::take(call)?);
        Ok(Self(if call.abi.isa.is_big_endian() { first << 32 | second } else { second << 32 | first } as i64))
    }
}

impl Argument for Option<PathBuf> {
    fn take(call: &mut Call) -> Reply<Self> {
        let Some(path) = Pointer::take(call)?.given() else { return Ok(None) };
        Ok(Some(OsString::from_vec(call.read_string(path, PATH_MAX)?.ok_or(Errno::NAMETOOLONG)?).into()))
    }
}

impl Argument for PathBuf {
    fn take(call: &mut Call) -> Reply<Self> {
        Ok(call.argument::<Option<Self>>()?.ok_or(Errno::FAULT)?)
    }
}

impl Call<'_> {
    /// Takes the next argument.
    pub fn argument<T: Argument>(&mut self) -> Reply<T> {
        T::take(self)
    }

    /// Takes the next argument for the table, which calls it `name`.
    pub fn named_argument<T: Argument + Show>(&mut self, name: &str) -> Reply<T> {
        let argument = T::take(self)?;
        if let Some(shown) = &mut self.shown {
            shown.push(argument.show(name));
        }
        Ok(argument)
    }

    /// Takes all further arguments from an array of words.
    pub fn take_arguments_from(&mut self, block: Pointer) {
        (self.argument_block, self.first_position, self.position) = (Some(block), 0, 0);
    }

    /// Makes the next argument the first, as for a call that names another.
    pub fn shift_arguments(&mut self) {
        self.first_position = self.position;
    }

    /// Hands the result to the guest.
    pub fn finish(&mut self, result: Result<u64, Errno>) {
        let (abi, cpu) = (self.abi, self.cpu());
        let convention = &abi.convention;
        let value = result.unwrap_or_else(|error| {
            let number = u64::from(abi.error_number(error));
            if convention.error_flag.is_some() { number } else { number.wrapping_neg() }
        });
        cpu.set(convention.number, value);
        if let Some(flag) = convention.error_flag {
            cpu.set(flag, result.is_err().into());
        }
    }
}
