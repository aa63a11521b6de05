//! `pwb sql`: the results of a user's query.

use pwb_store::{Rows, Value};

use crate::{Bars, Cell, Error, Format, Style, Table};

/// Columns whose numbers name something, besides those that end in `_id`.
const ID_COLUMNS: [&str; 6] = ["id", "pid", "tid", "line", "address", "part"];

/// A table for each result, with an empty line between two.
pub fn query_results(results: Vec<Rows>, bars: &Bars, format: Format, style: Style) -> Result<String, Error> {
    let text = |rows| Ok(table(rows).with_bars(bars, None, style)?.render(format, style));
    Ok(results.into_iter().map(text).collect::<Result<Vec<_>, Error>>()?.join("\n"))
}

fn table(Rows { columns, rows }: Rows) -> Table {
    let is_id: Vec<bool> = columns.iter().map(|name| name.ends_with("_id") || ID_COLUMNS.contains(&&**name)).collect();
    let mut table = Table::new(columns);
    for row in rows {
        table.push(row.into_iter().zip(&is_id).map(|(value, &is_id)| match value {
            Value::Null => Cell::Null,
            Value::Integer(id) if is_id => Cell::Id(id),
            Value::Integer(integer) => integer.into(),
            Value::Real(real) => real.into(),
            Value::Text(text) => text.into(),
        }));
    }
    table
}
