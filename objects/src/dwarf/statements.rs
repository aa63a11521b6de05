//! Where the code of a source line starts.
//!
//! A line has many rows in the table, and reaching the line should count once. So each function, and each inlined copy
//! of one, gives its lowest row. Optimising GCC does better: it marks nothing but the start of a statement, and does so
//! in every copy that unrolling or jump threading has made. There, all rows of that same statement count.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gimli::{ColumnType, LineRow, Range};

use super::DebugInfo;
use super::units::{Unit, Units};
use crate::tables::Tables;

struct Row {
    address: u64,
    column: ColumnType,
    /// Its unit marks nothing but the starts of statements.
    is_exact: bool,
}

impl DebugInfo {
    /// The addresses at which a line is reached. `file` is the end of its path, and `function_at` tells functions apart.
    pub fn statements(&self, file: &str, line: u64, function_at: impl Fn(u64) -> usize) -> Vec<u64> {
        let dwarf = self.dwarf();
        let units = Units::new(&dwarf);
        let mut rows: Vec<_> = units.all().filter_map(|unit| self.rows(unit, file, line)).flatten().collect();
        rows.sort_by_key(|row| row.address);
        let sources = self.look_up(rows.iter().map(|row| row.address).collect(), &mut Tables::default());
        let mut first_columns = BTreeMap::new();
        rows.retain(|row| {
            let source = sources.at(row.address);
            // A statement's mark may sit on an instruction of whatever is inlined next to it.
            let copy = (function_at(row.address), source.inline.filter(|_| !row.is_exact));
            let is_first = !first_columns.contains_key(&copy);
            let column = *first_columns.entry(copy).or_insert(row.column);
            is_first || (row.is_exact && row.column == column)
        });
        let mut addresses: Vec<_> = rows.into_iter().map(|row| row.address).collect();
        addresses.dedup();
        addresses
    }

    /// Every line on which a statement starts, with the path of its file.
    pub fn lines(&self) -> BTreeSet<(String, u64)> {
        let (dwarf, mut lines) = (self.dwarf(), BTreeSet::new());
        for unit in Units::new(&dwarf).all() {
            let mut own = BTreeSet::new();
            self.each_row(unit, |row, _| {
                own.extend(row.line().filter(|_| row.is_stmt()).map(|line| (row.file_index(), line)))
            });
            lines.extend(own.into_iter().filter_map(|(file, line)| Some((unit.path(file)?, line.get()))));
        }
        lines
    }

    fn rows(&self, unit: &Unit, file: &str, line: u64) -> Option<Vec<Row>> {
        let file_count = unit.get().line_program.as_ref()?.header().file_names().len() as u64;
        let is_wanted = |&index: &u64| unit.path(index).is_some_and(|path| Path::new(&path).ends_with(file));
        let files = Some(Vec::from_iter((0..=file_count).filter(is_wanted))).filter(|files| !files.is_empty())?;
        let (mut found, mut has_unmarked) = (Vec::new(), false);
        self.each_row(unit, |row, address| {
            let is_here = files.contains(&row.file_index()) && row.line().is_some_and(|number| number.get() == line);
            found.extend((is_here && row.is_stmt()).then_some((address, row.column())));
            has_unmarked |= !row.is_stmt();
        });
        let is_exact = has_unmarked && unit.producer().is_some_and(|producer| producer.starts_with("GNU C"));
        Some(found.into_iter().map(|(address, column)| Row { address, column, is_exact }).collect())
    }

    /// Visits the rows of the code that the linker kept, each with its address.
    fn each_row(&self, unit: &Unit, mut visit: impl FnMut(&LineRow, u64)) {
        let Some(program) = unit.get().line_program.clone() else { return };
        let (mut rows, mut sequence_is_kept) = (program.rows(), None);
        while let Ok(Some((_, row))) = rows.next_row() {
            let kept = self.kept(Range { begin: row.address(), end: row.address() });
            match (*sequence_is_kept.get_or_insert(kept.is_some()), kept) {
                _ if row.end_sequence() => sequence_is_kept = None,
                (true, Some(kept)) => visit(row, kept.start),
                _ => {}
            }
        }
    }
}
