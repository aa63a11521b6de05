//! Makes a database of many runs, in less time than running them would take.

use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;

/// Copies the one run of an experiment until there are `count`.
pub fn multiply(database: &Path, count: u32) -> Result<()> {
    let mut connection = Connection::open(database)?;
    let db = connection.transaction()?;
    let names = |sql: &str| db.prepare(sql)?.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>();
    let copies = format!("WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < {count})");
    for table in names("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'raw_*'")? {
        let columns = names(&format!("SELECT name FROM pragma_table_info('{table}')"))?;
        let values = columns.iter().map(|column| match (table.as_str(), column.as_str()) {
            (_, "run_id") | ("raw_runs", "id") | ("raw_points", "position" | "run") => "n".into(),
            (_, "uid") => "randomblob(16)".into(),
            _ => format!("\"{column}\""),
        });
        let values: Vec<String> = values.collect();
        if values.iter().any(|value| value == "n") {
            db.execute(
                &format!("{copies} INSERT INTO {table} SELECT {} FROM copies CROSS JOIN {table}", values.join(",")),
                [],
            )?;
        }
    }
    Ok(db.commit()?)
}
