//! The descriptions of the views, against the schema as the system's `sqlite3` reads it and against the manual.

use std::collections::BTreeSet;

use pwb_store::Database;

use crate::{scratch, sqlite3};

#[allow(dead_code, reason = "only the keys are checked")]
#[path = "../../src/schema/meanings.rs"]
mod source;

const SOURCE: &str = "store/src/schema/meanings.rs";

#[test]
fn every_view_and_column_is_described_and_nothing_else() {
    let (_folder, path) = scratch();
    Database::create_or_open(&path).unwrap();
    let sql = "
        SELECT v.name || '.' || c.name FROM sqlite_master v, pragma_table_info(v.name) c
        WHERE v.type = 'view' AND v.name NOT GLOB 'raw_*'";
    let real = BTreeSet::from_iter(sqlite3(&path, sql));

    let (mut listed, mut missing) = (BTreeSet::new(), Vec::new());
    for view in Database::views(&path).unwrap() {
        assert!(view.row.is_some(), "add the view {} to VIEWS in {SOURCE}", view.name);
        for column in view.columns {
            let key = format!("{}.{}", view.name, column.name);
            missing.extend(column.meaning.is_none().then(|| key.clone()));
            listed.insert(key);
        }
    }
    assert!(missing.is_empty(), "add {missing:?} to COLUMNS in {SOURCE}");
    assert_eq!(listed, real);

    let exists = |key: &str| real.iter().any(|it| it == key || it.split('.').any(|word| word == key));
    let columns = source::COLUMNS.iter().flat_map(|(keys, _)| keys.split(' '));
    let stale: Vec<_> = source::VIEWS.iter().map(|view| view.0).chain(columns).filter(|key| !exists(key)).collect();
    assert!(stale.is_empty(), "the schema has no {stale:?}; remove them from {SOURCE}");
}

#[test]
fn the_manual_has_the_same_views() {
    let manual = include_str!("../../../docs/database.md");
    let table = manual.lines().skip_while(|line| !line.starts_with("| View |")).take_while(|line| !line.is_empty());
    let in_manual = BTreeSet::from_iter(table.skip(2).map(String::from));
    let row = |view: pwb_store::View| {
        let columns: Vec<_> = view.columns.into_iter().map(|it| it.name).filter(|name| name != "run_id").collect();
        format!("| `{}` | {} | `{}` |", view.name, view.row.unwrap_or_default(), columns.join(", "))
    };
    let expected = BTreeSet::from_iter(Database::views(&scratch().1).unwrap().into_iter().map(row));
    let lines = |a: &BTreeSet<String>, b| Vec::from_iter(a.difference(b).cloned()).join("\n");
    assert!(
        in_manual == expected,
        "the table of views in docs/database.md should have\n{}\nand not\n{}",
        lines(&expected, &in_manual),
        lines(&in_manual, &expected)
    );
}
