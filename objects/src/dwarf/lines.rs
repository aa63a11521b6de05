//! The line of each address, from a unit's line program.

use gimli::Range;

use super::Batch;
use super::units::Unit;
use crate::tables::Tables;

/// A row holds until the next one's address, so of several rows at one address the last counts.
pub fn fill(unit: &Unit, batch: &mut Batch, tables: &mut Tables) -> gimli::Result<()> {
    let Some(program) = unit.get().line_program.clone() else { return Ok(()) };
    let mut rows = program.rows();
    let mut previous: Option<gimli::LineRow> = None;
    let mut sequence_is_kept = false;
    while let Some((_, row)) = rows.next_row()? {
        let end = row.address();
        match previous {
            None => sequence_is_kept = batch.info.kept(Range { begin: end, end }).is_some(),
            Some(previous) if sequence_is_kept && previous.address() < end => {
                let sources = batch.within(Range { begin: previous.address(), end });
                if !sources.is_empty() {
                    let line =
                        previous.line().and_then(|number| unit.line(previous.file_index(), number.get(), tables));
                    // A later sequence for the same addresses is of a copy that the linker dropped.
                    sources.iter_mut().for_each(|(_, source)| source.line = source.line.or(line));
                }
            }
            Some(_) => {}
        }
        previous = (!row.end_sequence()).then_some(*row);
    }
    Ok(())
}
