//! Where commands come from, and what signals do to a session.

use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Read};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use pwb_emu::Watch;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use signal_hook::consts::SIGINT;

use crate::output;

const LONGEST_LINE: u64 = 1 << 16;

// What the guest is doing, which decides what Ctrl-C does.
const PAUSED: u8 = 0;
const RUNNING: u8 = 1;
/// It has been asked to stop. If it cannot, because it waits for input, another Ctrl-C ends the session.
const STOPPING: u8 = 2;

pub struct Terminal {
    /// None for a script.
    editor: Option<DefaultEditor>,
    phase: Arc<AtomicU8>,
    watch: Watch,
}

impl Terminal {
    pub fn new(watch: &Watch) -> anyhow::Result<Self> {
        let phase = Arc::new(AtomicU8::new(STOPPING));
        for signal in crate::signals::stopping() {
            let (phase, ending, nothing) = (phase.clone(), watch.signal.clone(), File::open("/dev/null")?);
            let handler = move || {
                if signal != SIGINT || phase.compare_exchange(RUNNING, STOPPING, Relaxed, Relaxed) == Err(STOPPING) {
                    ending.store(signal as usize, Relaxed);
                    // SAFETY: both are open. A read that waits for a command starts over, and finds the end.
                    unsafe { libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO) };
                }
            };
            // SAFETY: atomics and `dup2` may be used in a signal handler.
            unsafe { signal_hook::low_level::register(signal, handler) }?;
        }
        let editor = io::stdin().is_terminal().then(DefaultEditor::new).transpose()?;
        Ok(Self { editor, phase, watch: watch.clone() })
    }

    pub fn is_interactive(&self) -> bool {
        self.editor.is_some()
    }

    pub fn is_interrupted(&self) -> bool {
        self.phase.load(Relaxed) == STOPPING
    }

    /// Says that the guest runs. Unless it `can_pause`, Ctrl-C ends it.
    pub fn note_running(&self, can_pause: bool) {
        self.phase.store(if can_pause { RUNNING } else { STOPPING }, Relaxed);
    }

    /// The next line, unless there is none or a signal has ended the session.
    pub fn read(&mut self) -> Option<String> {
        // With a script there is no prompt to come back to, so there Ctrl-C ends a wait for the next line.
        self.phase.store(if self.is_interactive() { PAUSED } else { STOPPING }, Relaxed);
        let line = match &mut self.editor {
            _ if self.watch.signal.load(Relaxed) != 0 => Ok(None),
            Some(editor) => edit(editor),
            None => read_script(),
        };
        line.inspect_err(|error| output::warn(&format!("cannot read a command: {error}"))).ok()?
    }
}

fn edit(editor: &mut DefaultEditor) -> anyhow::Result<Option<String>> {
    loop {
        match editor.readline("(pwb) ") {
            Ok(line) => return Ok(editor.add_history_entry(&line).map(|_| Some(line))?),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                output::warn("that is not UTF-8")
            }
            Err(error) => return Err(error.into()),
        }
    }
}

fn read_script() -> anyhow::Result<Option<String>> {
    let mut line = Vec::new();
    let length = io::stdin().lock().take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    if length as u64 == LONGEST_LINE && !line.ends_with(b"\n") {
        io::stdin().lock().skip_until(b'\n')?;
        output::warn(&format!("a command can have at most {LONGEST_LINE} bytes"));
        line.clear();
    }
    Ok((length > 0).then(|| String::from_utf8_lossy(&line).into_owned()))
}
