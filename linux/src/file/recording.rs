//! Standard input that any number of runs can read from its start.

use std::fs::File;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use rustix::event::PollFlags;

use super::console::{GLANCE, is_ready};

/// A source that is read only as far as some run asks, and all that has come from it.
#[derive(Clone, Default)]
pub struct Recording(Arc<Mutex<Tape>>);

#[derive(Default)]
struct Tape {
    /// None once it has ended.
    source: Option<File>,
    bytes: Vec<u8>,
}

impl Recording {
    /// Records from a file or a pipe. The default recording is empty.
    pub fn of(source: File) -> Self {
        Self(Arc::new(Mutex::new(Tape { source: Some(source), bytes: Vec::new() })))
    }

    /// Whether any run has been given some input.
    pub fn is_used(&self) -> bool {
        !self.0.lock().expect("no reader panics").bytes.is_empty()
    }

    /// Up to `most` bytes from `offset` on, which are none at the end. `None` if they have yet to come.
    pub(super) fn read(&self, offset: usize, most: usize) -> io::Result<Option<Vec<u8>>> {
        let Tape { source, bytes } = &mut *self.0.lock().expect("no reader panics");
        if let Some(file) = source.as_mut().filter(|_| offset == bytes.len()) {
            if !is_ready(&*file, PollFlags::IN, GLANCE)? {
                return Ok(None);
            }
            let mut more = vec![0; most];
            match file.read(&mut more)? {
                0 => *source = None,
                length => bytes.extend(&more[..length]),
            }
        }
        Ok(Some(bytes[offset..bytes.len().min(offset + most)].to_vec()))
    }
}
