//! One-line messages for the user about what a guest did.

use std::collections::HashSet;

/// A guest that probes without end must not flood the terminal.
const MOST: usize = 20;

/// Passes each distinct message on once.
pub struct Notices {
    notify: Box<dyn FnMut(&str)>,
    given: HashSet<String>,
}

impl Notices {
    pub fn new(notify: Box<dyn FnMut(&str)>) -> Self {
        Self { notify, given: HashSet::new() }
    }

    /// Text that the guest chose must be quoted with `{:?}`, which escapes control characters.
    pub fn give(&mut self, message: String) {
        if self.given.len() <= MOST && !self.given.contains(&message) {
            (self.notify)(if self.given.len() < MOST { &message } else { "further notices are left out" });
            self.given.insert(message);
        }
    }
}
