//! Reads runs back for reports. Each list of counts is in the order of [`Database::totals`].

use pwb_counters::profile::{Interval, Stretch};
use pwb_counters::{ContextId, FunctionId, Isa};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Params, Row};

use crate::selection::with_counts;
use crate::{Database, Error, Run, RunId, Selection, Status, lists};

/// An event of a run.
#[derive(Clone, Debug)]
pub struct Total {
    /// pwb's name for it.
    pub event: String,
    /// Callgrind's.
    pub callgrind: Option<String>,
    /// How often it occurred.
    pub count: u64,
    /// It is a fact about the execution, and not the result of a model.
    pub is_exact: bool,
    /// One sentence that explains it.
    pub meaning: String,
}

/// A function with its costs over all threads and parts.
#[derive(Clone, Debug)]
pub struct FunctionCost {
    /// Unique within the run.
    pub id: FunctionId,
    /// The demangled name.
    pub name: String,
    /// The path of its program or library.
    pub object: String,
    /// Its source file.
    pub file: Option<String>,
    /// How often it was called.
    pub calls: u64,
    /// The counts of its own instructions.
    pub own: Vec<u64>,
    /// The counts while it was on the stack.
    pub inclusive: Vec<u64>,
}

/// The calls from one function to another, over all threads and parts.
#[derive(Clone, Debug)]
pub struct CallCost {
    /// The function that made them.
    pub caller: FunctionId,
    /// The function that was entered.
    pub callee: FunctionId,
    /// How many there were.
    pub count: u64,
    /// The inclusive counts of those that were not recursive.
    pub inclusive: Vec<u64>,
}

/// A function that the compiler inlined into another, in one place or several.
#[derive(Clone, Debug)]
pub struct InlinedCost {
    /// The function that holds its code.
    pub function: FunctionId,
    /// Its demangled name.
    pub name: String,
    /// The counts of its own instructions.
    pub own: Vec<u64>,
    /// Those, and the counts of what was inlined into it in turn.
    pub inclusive: Vec<u64>,
}

/// A node of the call tree of one thread and part, with its counts reduced to one figure.
#[derive(Clone, Copy, Debug)]
pub struct ContextCost {
    /// Unique within the run.
    pub id: ContextId,
    /// The caller's context; none for a root.
    pub parent: Option<ContextId>,
    /// The function that ran.
    pub function: FunctionId,
    /// How often it was entered by a call.
    pub calls: u64,
    /// The cost of the function's own instructions here.
    pub own: u64,
    /// The cost of the subtree.
    pub inclusive: u64,
}

/// What one TC or one thread counted.
#[derive(Clone, Debug)]
pub struct Share {
    /// The number of the TC, or the ids of the process and the thread.
    pub key: Vec<u32>,
    /// Its counts.
    pub counts: Vec<u64>,
}

const RUNS: &str = "
    SELECT id, name, program, args, arch, status, exit_code, message, started,
        strftime('%Y-%m-%d %H:%M', started, 'localtime'), wall_seconds, truncated,
        (SELECT total FROM raw_events e WHERE e.run_id = runs.id AND e.name = 'instructions'),
        (SELECT total FROM raw_events e WHERE e.run_id = runs.id AND e.name = 'cycles'), isa, intervals_truncated, shares_sites
    FROM runs";

/// The two lists of each row `x`.
const WITH_LISTS: &str = "
    CROSS JOIN raw_counts own ON own.run_id = x.run_id AND own.id = x.self_id
    CROSS JOIN raw_counts inclusive ON inclusive.run_id = x.run_id AND inclusive.id = x.inclusive_id";

impl Database {
    /// Every run, oldest first.
    pub fn runs(&self) -> Result<Vec<Run>, Error> {
        self.rows(&format!("{RUNS} ORDER BY id"), [], run_of)
    }

    /// One run.
    pub fn run(&self, id: RunId) -> Result<Run, Error> {
        let run = self.rows(&format!("{RUNS} WHERE id = ?"), [id.0], run_of)?.pop();
        run.ok_or_else(|| Error::NoSuchRun { path: self.path().to_owned(), run: id.to_string() })
    }

    /// The events of a run, in its core's order.
    pub fn totals(&self, run: RunId) -> Result<Vec<Total>, Error> {
        let sql = "
            SELECT name, callgrind, total, accuracy = 'exact', meaning FROM raw_events
            WHERE run_id = ? ORDER BY position";
        self.rows(sql, [run.0], |row| {
            let (event, callgrind, count, is_exact, meaning) = row.try_into()?;
            Ok(Total { event, callgrind, count, is_exact, meaning })
        })
    }

    /// The functions of a run.
    pub fn functions(&self, run: RunId) -> Result<Vec<FunctionCost>, Error> {
        let counts = self.counts_reader(run)?;
        let sql = format!(
            "SELECT x.id, name, object, file, calls, own.list, inclusive.list
            FROM raw_named_functions x {WITH_LISTS} WHERE x.run_id = ? ORDER BY x.id"
        );
        self.rows(&sql, [run.0], |row| {
            Ok(FunctionCost {
                id: FunctionId(row.get(0)?),
                name: row.get(1)?,
                object: row.get(2)?,
                file: row.get(3)?,
                calls: row.get(4)?,
                own: counts(row, 5)?,
                inclusive: counts(row, 6)?,
            })
        })
    }

    /// The edges of a run's call graph.
    pub fn calls(&self, run: RunId) -> Result<Vec<CallCost>, Error> {
        let counts = self.counts_reader(run)?;
        let sql = "
            SELECT caller_id, callee_id, count, list
            FROM raw_calls x CROSS JOIN raw_counts c ON c.run_id = x.run_id AND c.id = x.inclusive_id
            WHERE x.run_id = ? ORDER BY caller_id, callee_id";
        self.rows(sql, [run.0], |row| {
            let (caller, callee) = (FunctionId(row.get(0)?), FunctionId(row.get(1)?));
            Ok(CallCost { caller, callee, count: row.get(2)?, inclusive: counts(row, 3)? })
        })
    }

    /// What was inlined into each function of a run.
    pub fn inlined(&self, run: RunId) -> Result<Vec<InlinedCost>, Error> {
        let counts = self.counts_reader(run)?;
        let sql = format!(
            "SELECT function_id, text, own.list, inclusive.list FROM raw_inlined x {WITH_LISTS}
            CROSS JOIN raw_strings name ON name.run_id = x.run_id AND name.id = x.name_id
            WHERE x.run_id = ? ORDER BY function_id, text"
        );
        self.rows(&sql, [run.0], |row| {
            let (function, name) = (FunctionId(row.get(0)?), row.get(1)?);
            Ok(InlinedCost { function, name, own: counts(row, 2)?, inclusive: counts(row, 3)? })
        })
    }

    /// The selected contexts, parents first. There can be millions, so `measure` reduces each list of counts at once.
    pub fn contexts(
        &self,
        run: RunId,
        selection: &Selection,
        measure: impl Fn(&[u64]) -> u64,
    ) -> Result<Vec<ContextCost>, Error> {
        let counts = self.counts_reader(run)?;
        let scopes: Vec<_> = self.scopes(run, selection)?.iter().map(|scope| scope.id.to_string()).collect();
        let sql = format!(
            "SELECT x.id, parent_id, function_id, calls, own.list, inclusive.list
            FROM raw_contexts x {WITH_LISTS} WHERE x.run_id = ? AND scope_id IN ({}) ORDER BY x.id",
            scopes.join(",")
        );
        self.rows(&sql, [run.0], |row| {
            Ok(ContextCost {
                id: ContextId(row.get(0)?),
                parent: row.get::<_, Option<u32>>(1)?.map(ContextId),
                function: FunctionId(row.get(2)?),
                calls: row.get(3)?,
                own: measure(&counts(row, 4)?),
                inclusive: measure(&counts(row, 5)?),
            })
        })
    }

    /// The counts of each TC, in order.
    pub fn tcs(&self, run: RunId) -> Result<Vec<Share>, Error> {
        self.shares(run, "raw_tcs", &["tc"])
    }

    /// The counts of each thread, in order.
    pub fn threads(&self, run: RunId) -> Result<Vec<Share>, Error> {
        self.shares(run, "raw_threads", &["pid", "tid"])
    }

    /// When each thread was on which TC, in order of their starts.
    pub fn intervals(&self, run: RunId) -> Result<Vec<Interval>, Error> {
        let sql = "SELECT tc, pid, tid, start_cycle, end_cycle FROM raw_intervals WHERE run_id = ? ORDER BY id";
        self.rows(sql, [run.0], |row| {
            let (start, end) = (unsigned(row, 3)?, unsigned(row, 4)?);
            Ok(Interval { tc: row.get(0)?, pid: row.get(1)?, tid: row.get(2)?, start, end })
        })
    }

    /// The counts in successive stretches of time.
    pub fn timeline(&self, run: RunId) -> Result<Vec<Stretch>, Error> {
        let counts = self.counts_reader(run)?;
        self.rows(&with_counts("start_cycle, end_cycle", "raw_timeline", "x.id"), [run.0], |row| {
            Ok(Stretch { start: unsigned(row, 1)?, end: unsigned(row, 2)?, counts: counts(row, 0)? })
        })
    }

    fn shares(&self, run: RunId, table: &str, key: &[&str]) -> Result<Vec<Share>, Error> {
        let (counts, columns) = (self.counts_reader(run)?, key.join(", "));
        self.rows(&with_counts(&columns, table, &columns), [run.0], |row| {
            Ok(Share { key: key.iter().map(|&name| row.get(name)).collect::<Result<_, _>>()?, counts: counts(row, 0)? })
        })
    }

    /// A function that reads one of the run's lists from a column.
    pub(crate) fn counts_reader(
        &self,
        run: RunId,
    ) -> Result<impl Fn(&Row<'_>, usize) -> rusqlite::Result<Vec<u64>>, Error> {
        let events = self.totals(run)?.len();
        Ok(move |row: &Row<'_>, column: usize| {
            let damaged = || FromSqlError::Other("a list of counts is damaged".into()).into();
            lists::parse(row.get_ref(column)?.as_str()?, events).ok_or_else(damaged)
        })
    }

    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Error> {
        self.attempt(|connection| connection.prepare(sql)?.query_map(params, read)?.collect())
    }
}

/// An address or a time, which is stored with its top bit as a sign.
pub(crate) fn unsigned(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

fn run_of(row: &Row<'_>) -> rusqlite::Result<Run> {
    let isa: Option<String> = row.get(14)?;
    Ok(Run {
        id: RunId(row.get(0)?),
        name: row.get(1)?,
        program: row.get(2)?,
        args: row.get(3)?,
        arch: row.get(4)?,
        status: row.get(5)?,
        exit_code: row.get(6)?,
        message: row.get(7)?,
        started: row.get(8)?,
        started_local: row.get(9)?,
        wall_seconds: row.get(10)?,
        truncated: row.get(11)?,
        shares_sites: row.get("shares_sites")?,
        instructions: row.get(12)?,
        cycles: row.get(13)?,
        isa: Isa::ALL.into_iter().find(|known| Some(known.to_string()) == isa),
        intervals_truncated: row.get(15)?,
    })
}

impl FromSql for Status {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let name = value.as_str()?;
        Self::ALL.into_iter().find(|status| status.name() == name).ok_or(FromSqlError::InvalidType)
    }
}
