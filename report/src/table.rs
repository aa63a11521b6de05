//! Rows of typed cells, which can be shown to a person or handed to another program.

mod aligned;
mod bars;
mod raw;

use std::str::FromStr;

pub use self::bars::{Bars, chart};
pub use self::raw::{markdown_code, markdown_text};
use crate::Style;

/// How to print a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns, for people.
    #[default]
    Table,
    /// Comma-separated values that are safe to open in a spreadsheet.
    Csv,
    /// An array of objects keyed by column name.
    Json,
    /// A GitHub-flavoured Markdown table.
    Markdown,
}

impl Format {
    /// Each format with its name on the command line.
    pub const NAMES: [(&'static str, Self); 4] =
        [("table", Self::Table), ("csv", Self::Csv), ("json", Self::Json), ("markdown", Self::Markdown)];
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|&(_, format)| format).ok_or_else(|| format!("there is no format '{text}'"))
    }
}

/// A value in a table. Only [`Format::Table`] rounds or decorates it.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// No value.
    Null,
    /// A quantity, shown with thousands separators.
    Integer(i128),
    /// A rise or a fall, shown with its sign.
    Change(i128),
    /// Text that stands among numbers, and is aligned as they are.
    Figure(String),
    /// A number that names something, shown without them.
    Id(i64),
    /// A real.
    Real(f64),
    /// A fraction, where 1.0 is shown as 100%.
    Percent(f64),
    /// Text.
    Text(String),
    /// A function's name, shortened to fit the terminal. It belongs in the last column.
    Label(Box<Label>),
}

/// A name with what surrounds it on the screen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Label {
    /// Indentation or tree lines.
    pub lead: String,
    /// The name.
    pub name: String,
    /// A remark after it.
    pub note: String,
    /// Whether the name stands out.
    pub bold: bool,
}

impl Label {
    /// Adds to the note.
    pub(crate) fn remark(&mut self, remark: &str) {
        self.note = format!("{} {remark}", self.note).trim_start().to_owned();
    }
}

macro_rules! cells_from {
    ($($type:ty => $variant:ident,)*) => {$(
        impl From<$type> for Cell {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

cells_from! {
    u32 => Integer,
    u64 => Integer,
    i64 => Integer,
    f64 => Real,
    &str => Text,
    String => Text,
    Label => Label,
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}

/// Named columns and rows of cells.
#[derive(Clone, Debug, Default)]
pub struct Table {
    columns: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A table with no rows yet.
    pub fn new(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), rows: Vec::new() }
    }

    /// Adds a row. Cells missing from its end are null.
    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        let mut row: Vec<Cell> = row.into_iter().collect();
        assert!(row.len() <= self.columns.len(), "a row has more cells than the table has columns");
        row.resize(self.columns.len(), Cell::Null);
        self.rows.push(row);
    }

    /// The table as lines of text. Only [`Format::Table`] uses the style.
    pub fn render(&self, format: Format, style: Style) -> String {
        match format {
            Format::Table => aligned::render(self, style),
            Format::Csv => raw::csv(self),
            Format::Json => raw::json(self),
            Format::Markdown => raw::markdown(self),
        }
    }

    /// The table in Markdown, with its numbers and names as the terminal shows them.
    pub(crate) fn markdown_for_people(&self) -> String {
        raw::markdown_with(self, |cell| match cell {
            Cell::Label(label) => {
                // In a table, a bar ends the cell even within code.
                format!("{} {}", markdown_code(&label.name).replace('|', r"\|"), markdown_text(&label.note))
                    .trim_end()
                    .into()
            }
            _ => markdown_text(&aligned::text(cell, 3)),
        })
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &Cell> {
        self.rows.iter().map(move |row| &row[column])
    }

    /// Whether a column has numbers and no text, and so is aligned on the right.
    fn is_numeric(&self, column: usize) -> bool {
        let mut values = self.cells(column).filter(|cell| **cell != Cell::Null).peekable();
        values.peek().is_some() && values.all(|cell| !matches!(cell, Cell::Text(_) | Cell::Label(_)))
    }
}

#[cfg(test)]
mod tests;
