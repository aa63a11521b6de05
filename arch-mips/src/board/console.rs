//! What the program prints, and what pwb says about it.

use std::io::{self, Write};

use pwb_linux::Listener;
use rustc_hash::FxHashSet;

use super::exceptions::SIGPIPE;
use super::{Done, Upset};

#[derive(Clone, Copy)]
pub enum Stream {
    Output = 1,
    Error,
}

pub struct Console {
    pub make_way: Box<dyn FnMut(bool)>,
    pub listener: Option<Listener>,
    notify: Box<dyn FnMut(&str)>,
    told: FxHashSet<String>,
}

impl Console {
    pub fn new(notify: Box<dyn FnMut(&str)>) -> Self {
        Self { make_way: Box::new(drop), listener: None, notify, told: FxHashSet::default() }
    }

    /// Tells the user a line, unless they have had it.
    pub fn notice(&mut self, line: String) {
        if self.told.insert(line.clone()) {
            (self.notify)(&line);
        }
    }

    pub(super) fn write(&mut self, stream: Stream, bytes: &[u8]) -> Done {
        if let Some(listener) = &mut self.listener {
            listener(stream as u8, bytes);
            return Ok(());
        }
        (self.make_way)(bytes.ends_with(b"\n"));
        let written = match stream {
            Stream::Output => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Stream::Error => io::stderr().write_all(bytes),
        };
        written.map_err(|error| Upset::Fatal(SIGPIPE, format!("cannot write the program's output: {error}")))
    }
}
