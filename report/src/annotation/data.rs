//! Annotations as tables for programs, with every event.

use std::collections::BTreeSet;

use pwb_counters::FunctionId;
use pwb_counters::profile::Code;

use super::{AnnotatedFile, Annotator};
use crate::subject::Subject;
use crate::{Cell, Table};

fn table(subject: &Subject, columns: &[&str]) -> Table {
    let fixed = ["function_id", "function", "object"].iter().chain(columns);
    Table::new(fixed.map(|&name| name.to_owned()).chain(subject.event_names()))
}

/// A row for each line that has counts, and a caution for each file whose text is in doubt.
pub fn lines<'a>(
    subject: &Subject,
    files: impl Iterator<Item = (Option<FunctionId>, AnnotatedFile<'a>)>,
) -> (Table, Vec<String>) {
    let (mut table, mut cautions) = (table(subject, &["file", "line", "source"]), BTreeSet::new());
    for (function, file) in files {
        let caution = file.source.caution().filter(|_| !file.source.lines.is_empty());
        cautions.extend(caution.map(|caution| format!("{} {caution}", file.source.path.display())));
        for (&number, line) in file.lines.iter().filter(|(_, line)| line.own.iter().any(|&count| count != 0)) {
            let identity = function.map_or([const { Cell::Null }; 3], |id| subject.identity(id));
            let place = [file.path.into(), Cell::Id(number.into()), file.source.line(number).into()];
            table.push(identity.into_iter().chain(place).chain(line.own.iter().map(|&count| count.into())));
        }
    }
    (table, cautions.into_iter().collect())
}

/// A row for each instruction.
pub fn instructions(subject: &Subject, code: &Code, functions: &[FunctionId], annotator: &mut Annotator) -> Table {
    let mut table = table(subject, &["address", "bytes", "disassembly", "file", "line", "inlined", "taken", "calls"]);
    for &function in functions {
        for it in annotator.function(function).instructions {
            let instruction = it.instruction;
            let details = [
                instruction.address.into(),
                instruction.bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
                it.text.into(),
                instruction.line.map(|line| code.files[line.file.index()].as_str()).into(),
                instruction.line.map(|line| Cell::Id(line.number.into())).into(),
                code.inline_chain(instruction.inline).next().map(|inline| inline.name.as_str()).into(),
                it.taken.into(),
                it.calls.values().map(|calls| calls.count).sum::<u64>().into(),
            ];
            table.push(subject.identity(function).into_iter().chain(details).chain(it.own.into_iter().map(Cell::from)));
        }
    }
    table
}
