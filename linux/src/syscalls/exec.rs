//! Replacing a process's program.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use pwb_objects::ProgramError::{Empty, NotElf, Text};
use rustix::fs::Access;
use rustix::io::Errno;

use super::{AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW, status};
use crate::abi::generic::{O_NOFOLLOW, O_RDONLY, RLIMIT_STACK, SIGSEGV};
use crate::call::{Call, Failure, Fd, Pointer, Reply, require};
use crate::file::OpenFile;
use crate::loader::{Command, Executable};
use crate::options::StartError;
use crate::signal::{Signal, SignalStack};
use crate::timer::TimerId;

/// Linux's limits on one string, on all of them with their pointers, on a `#!` line, and on scripts that run scripts.
const LONGEST_STRING: usize = 128 << 10;
const ROOM_FOR_STRINGS: usize = 2 << 20;
const LONGEST_LINE: usize = 255;
const MOST_SCRIPTS: usize = 5;

pub fn execve(call: &mut Call, folder: Fd, mut path: PathBuf, args: Pointer, env: Pointer, flags: u32) -> Reply {
    require(flags & !(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) == 0, Errno::INVAL)?;
    if folder != Fd::CWD && path.is_relative() {
        call.any_file(folder)?;
        require(flags & AT_EMPTY_PATH != 0 || !path.as_os_str().is_empty(), Errno::NOENT)?;
        path = Path::new(&format!("/dev/fd/{}", folder.0)).iter().chain(&path).collect();
    }
    let mut file = open(call, &path, if flags & AT_SYMLINK_NOFOLLOW == 0 { 0 } else { O_NOFOLLOW })?;
    let mut room = ROOM_FOR_STRINGS;
    let (mut args, env) = (read_strings(call, args, &mut room)?, read_strings(call, env, &mut room)?);
    args.resize(args.len().max(1), OsString::new());
    let mut command = Command { name: path.clone().into(), args, env };

    for _ in 0..=MOST_SCRIPTS {
        let Some(words) = interpreter_line(&file)? else { return replace_program(call, &file, path, &command) };
        let script = std::mem::replace(&mut path, words[0].clone().into());
        command.args.splice(..1, words.into_iter().chain([script.into()]));
        file = open(call, &path, 0)?;
    }
    Err(Errno::LOOP.into())
}

fn open(call: &mut Call, path: &Path, flags: u32) -> Reply<Rc<OpenFile>> {
    status::access(call, Fd::CWD, path.into(), Access::EXEC_OK.bits(), 0)?;
    call.open(Fd::CWD, path, O_RDONLY | flags, 0)
}

fn read_strings(call: &mut Call, array: Pointer, room: &mut usize) -> Reply<Vec<OsString>> {
    let (word, mut strings) = (call.abi.word(), Vec::new());
    while array != Pointer::NULL
        && let Some(string) = Pointer(call.read_integer(array.offset(word * strings.len()), word)?).given()
    {
        let string = call.read_string(string, LONGEST_STRING)?.ok_or(Errno::TOOBIG)?;
        *room = room.checked_sub(word + string.len() + 1).ok_or(Errno::TOOBIG)?;
        strings.push(OsString::from_vec(string));
    }
    Ok(strings)
}

/// The interpreter that a script names, and then the rest of its first line as one argument.
fn interpreter_line(file: &OpenFile) -> Reply<Option<Vec<OsString>>> {
    let mut start = [0; LONGEST_LINE];
    file.regular().ok_or(Errno::ACCESS)?.file.read_at(&mut start, 0)?;
    let Some(rest) = start.strip_prefix(b"#!") else { return Ok(None) };
    let is_blank = |byte: &u8| b" \t".contains(byte);
    let mut line = rest.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
    line = &line[..line.iter().rposition(|byte| !is_blank(byte)).ok_or(Errno::NOEXEC)? + 1];
    let after_blanks = |text: &'_ [u8]| text.iter().take_while(|byte| is_blank(byte)).count();
    let words = line[after_blanks(line)..].splitn(2, is_blank);
    Ok(Some(words.map(|word| OsStr::from_bytes(&word[after_blanks(word)..]).into()).collect()))
}

/// The error for a program that cannot be loaded. A shell's "not found" would mislead, so the user gets the reason.
fn refuse(call: &mut Call, path: &Path, error: &StartError) -> Failure {
    let (errno, reason) = match error {
        // Shells try this on purpose, and then run the file as a script.
        StartError::Invalid { cause: Empty | Text | NotElf, .. } => return Errno::NOEXEC.into(),
        StartError::WrongArchitecture { found, wanted, .. } => (
            Errno::NOEXEC,
            format!(
                "it is built for {found}, and this run is for {wanted}; give a --sysroot that has a build for that"
            ),
        ),
        StartError::Missing { .. } => (Errno::NOENT, error.to_string()),
        StartError::Unreadable { .. } => (Errno::ACCESS, error.to_string()),
        _ => (Errno::NOEXEC, error.to_string()),
    };
    call.notice(format!("the program could not start {path:?}: {}", reason.replace(char::is_control, "?")));
    errno.into()
}

fn replace_program(call: &mut Call, file: &OpenFile, path: PathBuf, command: &Command) -> Reply {
    let host = file.regular().ok_or(Errno::ACCESS)?;
    let executable =
        Executable::new(call, path.clone(), Ok(host.for_mapping())).map_err(|error| refuse(call, &path, &error))?;

    // From here on there is no program to go back to.
    call.remove_other_threads();
    call.release_futexes();
    call.release_vfork_parent();
    call.replace_memory();
    call.kernel.tasks.make_leader(call.caller);
    let process = call.process();
    let (pid, memory, stack_size) = (process.pid, process.memory.clone(), process.limits[RLIMIT_STACK as usize].soft);
    process.program = host.place.clone();
    process.actions = process.actions.without_handlers();
    Rc::make_mut(&mut process.descriptors).get_mut().close_for_exec();
    call.kernel.remove_timers(pid, |id| matches!(id, TimerId::Created(_)));
    let thread = call.thread();
    (thread.signals.stack, thread.calls) = (SignalStack::default(), 0);
    call.machine.restart_thread(call.caller, memory.borrow().id);
    executable
        .start(call, command)
        .map_err(|error| call.crash(Signal(SIGSEGV), &format!("{:?}", error.to_string())))?;
    memory.borrow_mut().grow_stack(call.machine.memory(), stack_size);
    call.kernel.perf.exec(call.machine, call.caller);
    Err(Failure::Diverted)
}
