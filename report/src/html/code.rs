//! The source and disassembly of functions, the costliest first for as long as there is room.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use pwb_counters::FunctionId;
use pwb_counters::profile::Code;
use pwb_store::{FunctionCost, Recording};
use serde::Serialize;

use super::document::Document;
use super::{Options, weight};
use crate::annotation::{AnnotatedFile, AnnotatedFunction, Annotator, Calls};
use crate::printable;

/// No further section is begun once the sections of the document take this many bytes.
const ROOM: usize = 8_000_000;
/// A section is unpacked whole, so it holds only about this many lines and instructions.
const SECTION_ROWS: usize = 5_000;
/// The lines shown before and after those with counts, and the longest gap between them that is filled in.
const CONTEXT: u32 = 3;
const LONGEST_GAP: u32 = 16;
/// Generated source can have a whole table on one line.
const LONGEST_LINE: usize = 400;

#[derive(Serialize)]
struct Function {
    files: Vec<File>,
    instructions: Vec<Instruction>,
}

#[derive(Serialize)]
struct File {
    path: String,
    caution: Option<&'static str>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    number: u32,
    text: String,
    own: Option<Vec<u64>>,
    calls: Vec<Site>,
    inlined: Vec<(String, Vec<u64>)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Instruction {
    address: String,
    text: String,
    target: Option<String>,
    line: Option<(usize, u32)>,
    follows_gap: bool,
    taken: Option<u64>,
    own: Vec<u64>,
    calls: Vec<Site>,
}

#[derive(Serialize)]
struct Site {
    callee: u32,
    count: u64,
    inclusive: Vec<u64>,
}

/// Adds the sections of code, and tells which one each function is in.
pub fn add(
    document: &mut Document,
    mut annotator: Annotator,
    recording: &Recording,
    functions: &[&FunctionCost],
    options: &Options,
) -> HashMap<FunctionId, usize> {
    let weight_of = |it: &FunctionCost| weight(it.inclusive.iter().copied().enumerate(), &recording.totals);
    let mut ranked: Vec<_> = functions.iter().map(|it| (weight_of(it), it.id)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut waiting = ranked.into_iter().map(|(_, id)| id).peekable();

    let mut placed = HashMap::new();
    for number in 0.. {
        if waiting.peek().is_none() || document.size() >= options.limit(ROOM) {
            break;
        }
        let (mut section, mut rows) = (BTreeMap::new(), 0);
        while let Some(id) = waiting.next_if(|_| rows < SECTION_ROWS) {
            let function = Function::new(id, annotator.function(id), &recording.code);
            rows += function.instructions.len() + function.files.iter().map(|file| file.lines.len()).sum::<usize>();
            section.insert(id.0, function);
            placed.insert(id, number);
        }
        document.add(&format!("code-{number}"), &section);
    }
    placed
}

impl Function {
    fn new(id: FunctionId, function: AnnotatedFunction, code: &Code) -> Self {
        let AnnotatedFunction { files, instructions } = function;
        let entry = code.functions[id.index()].address;
        let mut next_address = None;
        let instructions = instructions.into_iter().map(|it| {
            let address = it.instruction.address;
            let expected = next_address.replace(address.wrapping_add(it.instruction.bytes.len() as u64));
            let inside = it.target.filter(|&(function, _)| function == id);
            Instruction {
                address: format!("{address:#x}"),
                text: printable(&it.text).into_owned(),
                target: inside.map(|(_, offset)| format!("{:#x}", entry.wrapping_add(offset))),
                line: it.instruction.line.and_then(|line| {
                    Some((files.iter().position(|file| file.path == code.files[line.file.index()])?, line.number))
                }),
                follows_gap: expected.is_some_and(|expected| expected != address),
                taken: it.taken,
                own: it.own,
                calls: sites(it.calls),
            }
        });
        Self { instructions: instructions.collect(), files: files.into_iter().map(File::new).collect() }
    }
}

impl File {
    fn new(mut file: AnnotatedFile) -> Self {
        let numbers = shown_lines(file.lines.keys().copied(), file.source.lines.len() as u32);
        let lines = numbers.into_iter().map(|number| {
            let text = file.source.line(number).map(line_text).unwrap_or_default();
            let Some(line) = file.lines.remove(&number) else {
                return Line { number, text, own: None, calls: Vec::new(), inlined: Vec::new() };
            };
            let inlined = line.inlined.into_iter().map(|(name, counts)| (printable(name).into_owned(), counts));
            Line { number, text, own: Some(line.own), calls: sites(line.calls), inlined: inlined.collect() }
        });
        Self { lines: lines.collect(), path: printable(file.path).into_owned(), caution: file.source.caution() }
    }
}

/// The lines that have counts, in rising order, with their surroundings in a file of `length` lines.
fn shown_lines(counted: impl Iterator<Item = u32>, length: u32) -> BTreeSet<u32> {
    let mut shown = BTreeSet::new();
    let mut previous = None;
    for number in counted {
        let near = previous.replace(number).filter(|previous| number - previous <= LONGEST_GAP);
        let first = near.unwrap_or(number.saturating_sub(CONTEXT).max(1));
        shown.extend((first..=number.saturating_add(CONTEXT).min(length)).chain([number]));
    }
    shown
}

fn line_text(line: &str) -> String {
    let cut =
        line.char_indices().nth(LONGEST_LINE).map_or(line.into(), |(at, _)| Cow::from(line[..at].to_owned() + "…"));
    cut.split('\t').map(printable).collect::<Vec<_>>().join("\t")
}

fn sites(calls: BTreeMap<FunctionId, Calls>) -> Vec<Site> {
    calls.into_iter().map(|(callee, Calls { count, inclusive })| Site { callee: callee.0, count, inclusive }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_gaps_are_filled_and_the_ends_of_the_file_respected() {
        let expected: BTreeSet<u32> = (1..=15).chain(37..=41).collect();
        assert_eq!(shown_lines([2, 12, 40].into_iter(), 41), expected);
    }

    #[test]
    fn a_missing_file_shows_only_its_counted_lines() {
        assert_eq!(shown_lines([2, 12].into_iter(), 0), BTreeSet::from([2, 12]));
    }
}
