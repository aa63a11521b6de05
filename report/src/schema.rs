//! `pwb sql --schema`: what the views hold.

use pwb_store::View;

use crate::text::wrap;
use crate::{Cell, Error, Format, Style, Table, printable};

const INDENT: &str = "  ";
const SHORTEST_MEANING: usize = 30;

/// Explains every view, or the one that is `wanted`.
pub fn schema(all: &[View], wanted: Option<&str>, format: Format, style: Style) -> Result<String, Error> {
    let views: Vec<&View> =
        all.iter().filter(|view| wanted.is_none_or(|it| it.eq_ignore_ascii_case(&view.name))).collect();
    if let Some(name) = wanted.filter(|_| views.is_empty()) {
        let known: Vec<&str> = all.iter().map(|view| view.name.as_str()).collect();
        return Err(Error::NoSuchView { name: name.into(), known: known.join(", ") });
    }
    if format == Format::Table {
        return Ok(views.into_iter().map(|view| for_people(view, style)).collect::<Vec<_>>().join("\n"));
    }
    let mut table = Table::new(["view", "one_row_for_each", "column", "meaning"]);
    for view in views {
        for column in &view.columns {
            let texts = [Some(&view.name), view.row.as_ref(), Some(&column.name), column.meaning.as_ref()];
            table.push(texts.map(|text| text.cloned().into()));
        }
    }
    Ok(table.render(format, style))
}

fn for_people(view: &View, style: Style) -> String {
    let names = view.columns.iter().map(|column| column.name.len()).max().unwrap_or(0) + 2 * INDENT.len();
    let room = style.width.map_or(usize::MAX, |width| width.saturating_sub(names).max(SHORTEST_MEANING));
    let mut table = Table::new(["", ""]);
    for column in &view.columns {
        let mut lines = wrap(column.meaning.as_deref().unwrap_or_default(), room).into_iter();
        table.push([format!("{INDENT}{}", column.name).into(), lines.next().into()]);
        lines.for_each(|line| table.push([Cell::Null, line.into()]));
    }
    let row = view.row.as_ref().map(|row| format!(": one row for each {}", printable(row))).unwrap_or_default();
    format!("{}{row}\n{}", style.bold(&printable(&view.name)), table.render(Format::Table, style))
}
