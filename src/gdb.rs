//! `pwb run --gdb`.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::{Context, anyhow};
use pwb_debugger::gdb::{Address, Host, Listener, Stub};
use pwb_emu::{Halt, Watch};
use pwb_objects::Program;
use pwb_store::shell_words;

use crate::compile::GUEST_FOLDER;
use crate::job::{Job, Loaded, read_regular};
use crate::output;

#[derive(clap::Args)]
pub struct GdbOption {
    /// Wait for GDB on a Unix socket or a loopback port, and let it steer the run [default: a temporary socket]
    #[arg(long, value_name = "SOCKET|PORT", require_equals = true)]
    gdb: Option<Option<Address>>,
}

impl GdbOption {
    pub fn is_given(&self) -> bool {
        self.gdb.is_some()
    }

    /// In `--gdb 1234 program`, the address is taken for the program.
    pub fn explain(&self, job: &Job, error: anyhow::Error) -> anyhow::Error {
        let run = job.describe();
        let is_missing =
            error.downcast_ref().is_some_and(|it: &std::io::Error| it.kind() == std::io::ErrorKind::NotFound);
        match self.gdb {
            Some(None) if is_missing && !run.args.is_empty() => {
                anyhow!("{error:#}; if that is where GDB is to connect, write --gdb={}", run.program)
            }
            _ => error,
        }
    }

    /// Has the run wait for GDB before its first instruction, if that was asked for.
    pub fn attach(&self, job: &Job, loaded: &mut Loaded, watch: &Watch) -> anyhow::Result<()> {
        let Some(address) = &self.gdb else { return Ok(()) };
        let place = || address.as_ref().map_or("a temporary socket".into(), Address::to_string);
        let listener =
            Listener::bind(address.as_ref()).with_context(|| format!("cannot wait for GDB on {}", place()))?;
        let sysroot = (!loaded.is_bare_metal()).then(|| job.world.library_root(loaded.machine.isa()));
        let mut commands = Vec::from_iter(sysroot.map(|root| format!("set sysroot {}", absolute(&root))));
        commands.push(format!("target remote {}", listener.name()));
        let host = Command {
            commands,
            is_compiled: job.is_source(),
            watch: watch.clone(),
            deadline: job.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        };
        let stub = Stub::new(listener, loaded.is_bare_metal(), Box::new(host));
        loaded.machine.attach(Box::new(stub));
        Ok(())
    }
}

/// GDB may be started in another folder.
fn absolute(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).display().to_string()
}

/// The `pwb run` that a stub is part of.
struct Command {
    /// What GDB has to be told.
    commands: Vec<String>,
    /// pwb has compiled the program, and the runtime's sources lie beside its `bin` folder.
    is_compiled: bool,
    watch: Watch,
    deadline: Option<Instant>,
}

impl Host for Command {
    fn invite(&self, program: &Path) {
        // GDB takes these ABIs for soft float, and would look for a function's result in the wrong registers.
        let elf = read_regular(program).ok().and_then(|bytes| Program::parse(&bytes).ok());
        let fpu = elf.is_some_and(|elf| elf.mips_fpxx || elf.mips_fp64).then_some("set mipsfpu double");
        let sources = program.ancestors().nth(2).filter(|_| self.is_compiled);
        let sources = sources.map(|folder| shell_words(["set", "substitute-path", GUEST_FOLDER, &absolute(folder)]));
        let commands = fpu.into_iter().chain(sources.as_deref()).chain(self.commands.iter().map(String::as_str));
        let (program, options) = (absolute(program), commands.flat_map(|command| ["-ex", command]));
        let words = ["gdb-multiarch"].into_iter().chain(options).chain([program.as_str()]);
        output::warn("waiting for GDB; start it in another terminal with");
        output::relay(&format!("  {}", shell_words(words)));
    }

    fn warn(&self, message: &str) {
        output::warn(message);
    }

    fn halt(&self) -> Option<Halt> {
        match self.watch.signal.load(Ordering::Relaxed) {
            0 => self.deadline.filter(|&deadline| Instant::now() >= deadline).map(|_| Halt::Timeout),
            signal => Some(Halt::Interrupted(signal as i32)),
        }
    }
}
