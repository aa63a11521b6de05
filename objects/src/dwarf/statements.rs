//! Where the code of a source line starts.
//!
//! A line has many rows in the table, and reaching the line should count once. So each function, and each inlined copy
//! of one, gives its lowest row. Optimising GCC does better: it marks nothing but the start of a statement, and does so
//! in every copy that unrolling or jump threading has made. There, all rows of that same statement count.

use std::collections::BTreeMap;
use std::path::Path;

use gimli::{ColumnType, EndianSlice, Range};

use super::units::{Unit, Units};
use super::{DebugInfo, byte_order};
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
        let dwarf = self
            .sections
            .borrow_with_sup(self.supplement.as_ref(), |section| EndianSlice::new(section, byte_order(self.isa)));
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

    fn rows(&self, unit: &Unit, file: &str, line: u64) -> Option<Vec<Row>> {
        let program = unit.get().line_program.clone()?;
        let is_wanted = |&index: &u64| unit.path(index).is_some_and(|path| Path::new(&path).ends_with(file));
        let files: Vec<_> = (0..=program.header().file_names().len() as u64).filter(is_wanted).collect();
        let (mut rows, mut found) = (files.first().map(|_| program.rows())?, Vec::new());
        let (mut sequence_is_kept, mut has_unmarked) = (None, false);
        while let Ok(Some((_, row))) = rows.next_row() {
            let kept = self.kept(Range { begin: row.address(), end: row.address() });
            let is_code = *sequence_is_kept.get_or_insert(kept.is_some()) && !row.end_sequence();
            let is_here = files.contains(&row.file_index()) && row.line().is_some_and(|number| number.get() == line);
            found.extend(kept.filter(|_| is_code && is_here && row.is_stmt()).map(|kept| (kept.start, row.column())));
            has_unmarked |= !row.is_stmt();
            sequence_is_kept = sequence_is_kept.filter(|_| !row.end_sequence());
        }
        let is_exact = has_unmarked && unit.producer().is_some_and(|producer| producer.starts_with("GNU C"));
        Some(found.into_iter().map(|(address, column)| Row { address, column, is_exact }).collect())
    }
}
