//! What the reader's screen can show.

use std::env;
use std::io::IsTerminal;
use std::os::fd::AsFd;

/// How to lay out text for people. The default suits a file or pipe: no colour, and nothing shortened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    /// Whether to use bold and faint text.
    pub colour: bool,
    /// The columns that function names must fit into.
    pub width: Option<usize>,
}

impl Style {
    /// The style for standard output or standard error.
    pub fn of(stream: impl IsTerminal + AsFd) -> Self {
        let is_refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self {
            colour: stream.is_terminal() && !is_refused,
            width: terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into()),
        }
    }

    pub(crate) fn bold(self, text: &str) -> String {
        self.paint(1, text)
    }

    pub(crate) fn faint(self, text: &str) -> String {
        self.paint(2, text)
    }

    fn paint(self, attribute: u8, text: &str) -> String {
        if self.colour && !text.is_empty() { format!("\x1b[{attribute}m{text}\x1b[0m") } else { text.to_owned() }
    }
}
