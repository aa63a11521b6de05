//! Runs and functions in words. A character that would hide or reorder text is spelled out, as on a terminal.

use pwb_store::Run;
use serde_json::{Value, json};

use crate::name::{bare, shorten};
use crate::printable;
use crate::subject::{command_line, outcome};

/// A longer name is shortened where there is little room.
const LONGEST_NAME: usize = 80;

/// What the page calls a function.
pub fn named(name: &str, note: &str, object: &str, file: Option<&str>) -> Value {
    let name = printable(name);
    json!({
        "name": name,
        "short": Some(shorten(&name, LONGEST_NAME)).filter(|short| *short != name),
        "bare": bare(&name).filter(|bare| *bare != name),
        "note": printable(note),
        "object": printable(object),
        "file": file.map(printable),
    })
}

/// Adds the fields of one JSON object to another.
pub fn with(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

/// Terms and their values.
pub fn about(run: &Run) -> Vec<(&'static str, String)> {
    let core = run
        .isa
        .filter(|isa| isa.to_string() != run.arch)
        .map_or_else(|| run.arch.clone(), |isa| format!("{} ({isa} code)", run.arch));
    let facts = [
        ("Run", format!("{}, named {}", run.id, run.name)),
        ("Command", command_line(run)),
        ("Core", core),
        ("Outcome", format!("It {}.", outcome(run))),
        ("Host time", format!("{:.2} s", run.wall_seconds)),
        ("Started", run.started.clone()),
    ];
    facts.into_iter().map(|(term, value)| (term, printable(&value).into_owned())).collect()
}

/// Text of several lines.
pub fn lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}
