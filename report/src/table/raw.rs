//! A table with its values in full, for another program. Text stays text there, and on a terminal too.

use std::collections::HashSet;

use serde_json::Value;

use super::{Cell, Table};
use crate::printable;
use crate::text::{is_unprintable, replace};

/// A number as it is, and text through `escape`.
fn field(cell: &Cell, escape: impl Fn(&str) -> String) -> Option<String> {
    Some(match cell {
        Cell::Null => return None,
        Cell::Integer(integer) | Cell::Change(integer) => integer.to_string(),
        Cell::Id(id) => id.to_string(),
        Cell::Real(real) | Cell::Percent(real) => format!("{real:?}"),
        Cell::Text(text) | Cell::Figure(text) => escape(text),
        Cell::Label(label) => escape(&label.name),
    })
}

pub fn csv(table: &Table) -> String {
    const INFALLIBLE: &str = "writing rows of equal length to memory cannot fail";
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(table.columns.iter().map(|name| csv_text(name))).expect(INFALLIBLE);
    for row in &table.rows {
        writer.write_record(row.iter().map(|cell| field(cell, csv_text).unwrap_or_default())).expect(INFALLIBLE);
    }
    String::from_utf8(writer.into_inner().expect(INFALLIBLE)).expect("the fields were UTF-8")
}

/// An apostrophe keeps a spreadsheet from taking text for a formula. Where the decimal sign is a comma, spreadsheets
/// start a new cell at each semicolon.
fn csv_text(text: &str) -> String {
    const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let defuse = |piece: &str| {
        let is_formula = piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA_SIGNS);
        format!("{}{piece}", if is_formula { "'" } else { "" })
    };
    printable(text).split_inclusive(';').map(defuse).collect()
}

pub fn json(table: &Table) -> String {
    let keys: Vec<String> = distinct(&table.columns).iter().map(|name| json_text(name)).collect();
    let member = |(key, cell): (&String, &Cell)| {
        let value = match cell {
            // JSON has no infinity, but readers round this to it.
            Cell::Real(real) if real.is_infinite() => Some(format!("{}e999", real.signum())),
            _ => field(cell, json_text),
        };
        format!("{key}: {}", value.as_deref().unwrap_or("null"))
    };
    let object = |row: &Vec<Cell>| format!("  {{{}}}", keys.iter().zip(row).map(member).collect::<Vec<_>>().join(", "));
    let objects: Vec<String> = table.rows.iter().map(object).collect();
    if objects.is_empty() { "[]\n".into() } else { format!("[\n{}\n]\n", objects.join(",\n")) }
}

fn json_text(text: &str) -> String {
    let spell = |character| format!("\\u{:04x}", u32::from(character));
    replace(&Value::from(text).to_string(), is_unprintable, spell).into_owned()
}

/// Renames repeats as SQLite does, to `name:1` and so on, since an object would keep only one of them.
fn distinct(names: &[String]) -> Vec<String> {
    let mut taken = HashSet::new();
    let rename = |name: &String| {
        let mut candidates = std::iter::once(name.clone()).chain((1..).map(|number| format!("{name}:{number}")));
        candidates.find(|candidate| taken.insert(candidate.clone())).expect("the candidates never end")
    };
    names.iter().map(rename).collect()
}

pub fn markdown(table: &Table) -> String {
    markdown_with(table, |cell| field(cell, markdown_text).unwrap_or_default())
}

pub fn markdown_with(table: &Table, spell: impl Fn(&Cell) -> String) -> String {
    let line = |fields: Vec<String>| format!("| {} |\n", fields.join(" | "));
    let rule = |column| if table.is_numeric(column) { "---:" } else { "---" }.to_owned();
    let mut output = line(table.columns.iter().map(|name| markdown_text(name)).collect());
    output += &line((0..table.columns.len()).map(rule).collect());
    for row in &table.rows {
        output += &line(row.iter().map(&spell).collect());
    }
    output
}

/// Text as code, in which `#1` and `@name` do not become links either.
pub fn markdown_code(text: &str) -> String {
    let text = printable(text);
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}

pub fn markdown_text(text: &str) -> String {
    let text = printable(text);
    let mut escaped = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        // An underscore within a word is no emphasis, and most names have one.
        let is_inside_word =
            || text[..at].ends_with(char::is_alphanumeric) && text[at + 1..].starts_with(char::is_alphanumeric);
        if r"\`*[]<>|&~$".contains(character) || (character == '_' && !is_inside_word()) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
