//! Folded stacks: a line for each calling context, with its frames between semicolons and then its own cost.

use std::io::{self, Write};

use super::source::{Source, stack};

pub fn write(source: &Source, out: &mut dyn Write) -> io::Result<()> {
    let frames: Vec<String> = source.names(|_| ()).iter().map(|name| frame(name)).collect();
    let scope = source.recording.merged();
    for context in 0..scope.contexts.len() {
        let cost = source.values(&scope.context_counts, context)[0];
        if cost != 0 {
            let mut chain: Vec<&str> = stack(&scope.contexts, context).map(|id| frames[id.index()].as_str()).collect();
            chain.reverse();
            writeln!(out, "{} {cost}", chain.join(";"))?;
        }
    }
    Ok(())
}

/// The format has no escapes. A number at the end of a name would be read as the first count of a comparison.
fn frame(name: &str) -> String {
    let name = name.replace(';', ":");
    match name.trim_end().rsplit_once(' ') {
        Some((start, last)) if last.bytes().all(|it| it.is_ascii_digit() || it == b'.') => format!("{start}_{last}"),
        _ => name,
    }
}
