//! Loading a program and its dynamic loader, as `execve` does.

mod libraries;
mod stack;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use pwb_emu::{Backing, MappedFile, PAGE_SIZE, Protection, Region, Register};
use pwb_objects::{Program, Segment};
use rustix::io::Errno;

use crate::abi::generic::O_RDONLY;
use crate::address_space::{LOWEST_ADDRESS, READ_WRITE, page_ceiling, page_floor, zeros};
use crate::call::{Call, Failure, Fd, Pointer, Reply};
use crate::options::{Options, StartError};

/// A program or a dynamic loader.
struct Image {
    /// What messages call it.
    name: PathBuf,
    file: Rc<MappedFile>,
    bytes: Vec<u8>,
    program: Program,
    /// What is added to its addresses.
    bias: u64,
}

/// Opens a file as the guest would.
fn open(call: &mut Call, path: &Path) -> io::Result<Rc<MappedFile>> {
    match call.open(Fd::CWD, path, O_RDONLY, 0) {
        Ok(file) => Ok(file.regular().ok_or(Errno::ACCESS)?.for_mapping()),
        Err(Failure::Error(error)) => Err(error.into()),
        Err(_) => Err(Errno::INTR.into()),
    }
}

impl Image {
    fn new(call: &Call, path: PathBuf, file: io::Result<Rc<MappedFile>>) -> Result<Self, StartError> {
        let (bytes, file) = (file.and_then(|file| Ok((file.contents()?, file))))
            .map_err(|cause| StartError::Unreadable { path: path.clone(), cause })?;
        match Program::parse(&bytes) {
            Err(cause) => Err(StartError::Invalid { path, cause }),
            Ok(Program { isa, .. }) if isa != call.abi.isa => {
                Err(StartError::WrongArchitecture { path, found: isa, wanted: call.abi.isa })
            }
            Ok(program) if program.mips_nan2008 => {
                Err(StartError::Unloadable { path, reason: "it is built with -mnan=2008, which these cores lack" })
            }
            Ok(program) => Ok(Self { name: path, file, bytes, program, bias: 0 }),
        }
    }

    fn interpreter(&self, call: &mut Call) -> Result<Option<Self>, StartError> {
        let Some(path) = &self.program.interpreter else { return Ok(None) };
        match open(call, path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(libraries::missing(call, path, &self.name)),
            file => Self::new(call, file.as_ref().map_or(path, |file| &file.host_path).clone(), file).map(Some),
        }
    }

    /// Its first page and the end of its last, as linked.
    fn extent(&self) -> (u64, u64) {
        let (start, end) = self.program.segments.iter().fold((u64::MAX, 0), |(start, end), segment| {
            (start.min(segment.address), end.max(segment.address + segment.memory_size))
        });
        (page_floor(start), page_ceiling(end))
    }

    fn at(&self, linked: u64) -> u64 {
        linked.wrapping_add(self.bias)
    }

    /// Maps it where it was linked, or from `room` on if it can go anywhere. Returns where it ends.
    fn map(&mut self, call: &mut Call, room: Option<u64>) -> Result<u64, StartError> {
        let (start, end) = self.extent();
        let start_at = if self.program.position_independent { room.unwrap_or(0) } else { start };
        let range = start_at..start_at + (end - start);
        self.bias = start_at.wrapping_sub(start);
        let memory = call.process().memory.clone();
        let fits = range.start >= LOWEST_ADDRESS && range.end <= memory.borrow().mappings_end;
        let is_free = fits && memory.borrow().is_free(call.machine.memory(), range.clone());
        if !is_free || self.program.segments.iter().any(|segment| self.map_segment(call, segment).is_err()) {
            let reason = "its segments lie outside the addresses that a Linux program can use";
            return Err(StartError::Unloadable { path: self.name.clone(), reason });
        }
        Ok(range.end)
    }

    fn map_segment(&self, call: &mut Call, segment: &Segment) -> Reply<()> {
        let mut protection = Protection::empty();
        protection.set(Protection::READ, segment.readable);
        protection.set(Protection::WRITE, segment.writable);
        protection.set(Protection::EXECUTE, segment.executable);
        let (address, memory) = (self.at(segment.address), call.process().memory.clone());
        let (start, file_end) = (page_floor(address), address + segment.file_size);
        let end = if segment.file_size == 0 { start } else { page_ceiling(file_end) };
        let (backing, offset) = (Backing::File(self.file.clone()), page_floor(segment.offset));
        let region = Region { start, end, protection: READ_WRITE, backing, offset };
        memory.borrow_mut().map(call.machine.memory(), region);
        if segment.memory_size > segment.file_size && end > file_end {
            call.write_bytes(Pointer(file_end), &[0; PAGE_SIZE as usize][..(end - file_end) as usize])?;
        }
        call.space().protect(start..end, protection);
        let rest = zeros(end..page_ceiling(address + segment.memory_size), protection);
        memory.borrow_mut().map(call.machine.memory(), rest);
        Ok(())
    }
}

/// What a program is started with.
pub struct Command {
    /// The path by which it was asked for.
    pub name: OsString,
    pub args: Vec<OsString>,
    pub env: Vec<OsString>,
}

/// A program and its loader, checked as far as they can be without an address space.
pub struct Executable {
    program: Image,
    interpreter: Option<Image>,
}

/// Starts the first program of a run.
pub fn load(call: &mut Call, options: &Options) -> Result<(), StartError> {
    let file = open(call, Path::new("/proc/self/exe"));
    let executable = Executable::new(call, options.program.clone(), file)?;
    if let Some(interpreter) = &executable.interpreter {
        libraries::check(call, &executable.program, interpreter, &options.env)?;
        call.machine.foresee(&executable.program.file.guest_path, &executable.program.file.host_path);
    }
    let name = options.args.first().cloned().unwrap_or_default();
    executable.start(call, &Command { name, args: options.args.clone(), env: options.env.clone() })
}

impl Executable {
    pub fn new(call: &mut Call, path: PathBuf, file: io::Result<Rc<MappedFile>>) -> Result<Self, StartError> {
        let program = Image::new(call, path, file)?;
        Ok(Self { interpreter: program.interpreter(call)?, program })
    }

    /// Fills the caller's empty address space, and points its registers at the first instruction.
    pub fn start(self, call: &mut Call, command: &Command) -> Result<(), StartError> {
        let Self { mut program, mut interpreter } = self;
        let alignment = program.program.segments.iter().map(|segment| segment.align).fold(PAGE_SIZE, u64::max);
        let end = program.map(call, Some(call.abi.addresses.program.next_multiple_of(alignment)))?;
        let mut stack_protection = READ_WRITE;
        stack_protection.set(Protection::EXECUTE, program.program.executable_stack);
        let memory = call.process().memory.clone();
        memory.borrow_mut().lay_out(call.machine.memory(), end, stack_protection);
        if let Some(interpreter) = &mut interpreter {
            let (start, end) = interpreter.extent();
            let room = memory.borrow().find_room(end - start);
            interpreter.map(call, room)?;
        }

        let stack =
            stack::build(call, command, &program, interpreter.as_ref()).map_err(|_| StartError::Unloadable {
                path: program.name.clone(),
                reason: "its arguments and environment do not fit its stack",
            })?;
        call.process().is_static = interpreter.is_none();
        call.thread().name_after(Path::new(&command.name));
        let (first, stack_pointer) = (interpreter.as_ref().unwrap_or(&program), call.abi.convention.stack_pointer);
        let cpu = call.cpu();
        cpu.set(Register::WideFloat, (program.program.mips_fp64 || first.program.mips_fp64).into());
        cpu.set(stack_pointer, stack);
        cpu.set(Register::Pc, first.at(first.program.entry));
        Ok(())
    }
}
