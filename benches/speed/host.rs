//! Running and measuring processes on this machine.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// A process that ran to its end and succeeded.
pub struct Finished {
    pub seconds: f64,
    pub peak_bytes: u64,
    /// A hash of the standard output. A child's peak memory is never less than this process's, so it keeps no more.
    pub output: u64,
}

pub fn measure(command: &mut Command) -> Result<Finished> {
    let (mut output, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    // A guest of pwb's has no locale, and one doubles the work of some programs.
    command.env("LC_ALL", "C").stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?);

    let start = Instant::now();
    let (status, peak_bytes) = wait(command.spawn().with_context(|| cannot_start(command))?)?;
    let seconds = start.elapsed().as_secs_f64();

    errors.rewind()?;
    output.rewind()?;
    let mut messages = Vec::new();
    errors.read_to_end(&mut messages)?;
    check(command, status, &messages)?;
    let mut hasher = DefaultHasher::new();
    for byte in io::BufReader::new(output).bytes() {
        hasher.write_u8(byte?);
    }
    Ok(Finished { seconds, peak_bytes, output: hasher.finish() })
}

/// Also returns the child's peak resident memory, which `Child::wait` does not.
fn wait(child: Child) -> io::Result<(ExitStatus, u64)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, and wait4 writes to nothing but the two locals.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        if libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) < 0 {
            return Err(io::Error::last_os_error());
        }
        usage
    };
    Ok((ExitStatus::from_raw(status), usage.ru_maxrss as u64 * 1024))
}

/// Runs a command that must succeed, and returns what it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| cannot_start(command))?;
    check(command, output.status, &output.stderr)?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {} (scripts/bench installs what the benchmark needs)", command.get_program().display())
}

fn check(command: &Command, status: ExitStatus, errors: &[u8]) -> Result<()> {
    ensure!(status.success(), "{command:?} ended with {status}\n{}", String::from_utf8_lossy(errors).trim_end());
    Ok(())
}

/// Keeps this process and its children on the core that it is on.
pub fn hold_to_one_core() -> Result<()> {
    // SAFETY: zeroes are an empty `cpu_set_t`, and the kernel is told its true size.
    let result = unsafe {
        let mut cores: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu().try_into()?, &mut cores);
        libc::sched_setaffinity(0, size_of_val(&cores), &cores)
    };
    ensure!(result == 0, "cannot keep to one core: {}", io::Error::last_os_error());
    Ok(())
}

/// The processor's model, and how many of its cores may be used.
pub fn describe() -> Result<String> {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpuinfo.lines().find_map(|line| line.strip_prefix("model name\t: ")).unwrap_or("Unknown processor");
    let cores = std::thread::available_parallelism()?.get();
    Ok(format!("{model}, {cores} {}", if cores == 1 { "core" } else { "cores" }))
}
