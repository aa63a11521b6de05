//! Stores the hits of probes, and reads them back.

mod log;

use std::io;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};

pub use self::log::{HitLog, HitWriter};
use crate::bulk::{Appender, Field, row};
use crate::{Database, Error, RunId};

/// How many values are kept of each hit.
pub const MOST_VALUES: usize = 6;

/// The probes of a run that is about to be stored, and their hits.
#[derive(Clone, Debug, Default)]
pub struct Probing {
    /// Indexed by [`Hit::probe`].
    pub probes: Vec<Probe>,
    /// The hits that were kept, in order.
    pub log: HitLog,
}

/// Instructions that are observed under one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The function, line, address, marker or region.
    pub name: String,
    /// What about it is observed.
    pub kind: ProbeKind,
    /// How often it was hit.
    pub hits: u64,
    /// How many of those hits were kept.
    pub kept: u64,
}

/// What a probe observes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProbeKind {
    /// A function's entry.
    Entry,
    /// A function's return.
    Return,
    /// A line or an address.
    Instruction,
    /// A marker.
    Marker,
    /// The start of a region.
    Begin,
    /// The end of a region.
    End,
}

impl ProbeKind {
    const ALL: [Self; 6] = [Self::Entry, Self::Return, Self::Instruction, Self::Marker, Self::Begin, Self::End];

    /// As it is stored.
    pub fn name(self) -> &'static str {
        ["entry", "return", "instruction", "marker", "begin", "end"][self as usize]
    }

    /// What follows the name of a probe that ends a span.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Return => "%return",
            Self::End => "%end",
            _ => "",
        }
    }

    /// Whether its hits end spans.
    pub fn ends_spans(self) -> bool {
        !self.suffix().is_empty()
    }
}

impl FromSql for ProbeKind {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let name = value.as_str()?;
        Self::ALL.into_iter().find(|kind| kind.name() == name).ok_or(FromSqlError::InvalidType)
    }
}

impl Probe {
    /// Its name in `probe_events`.
    pub fn label(&self) -> String {
        format!("{}{}", self.name, self.kind.suffix())
    }
}

/// How far a run has come at one instruction of a thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clocks {
    /// Those of all threads so far.
    pub instructions: u64,
    /// Since the start of the run, idle ones included.
    pub cycles: u64,
    /// The thread's own.
    pub thread_instructions: u64,
    /// The thread's own.
    pub thread_cycles: u64,
}

/// What lies between two instructions of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The thread's own.
    pub instructions: u64,
    /// The thread's own.
    pub cycles: u64,
    /// All cycles, also those in which the thread waited.
    pub elapsed: u64,
}

impl Clocks {
    /// The span from an earlier reading to this one.
    pub fn since(self, start: Self) -> Span {
        Span {
            instructions: self.thread_instructions.saturating_sub(start.thread_instructions),
            cycles: self.thread_cycles.saturating_sub(start.thread_cycles),
            elapsed: self.cycles.saturating_sub(start.cycles),
        }
    }
}

/// An argument or a result.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Number {
    /// There is none, or it could not be read.
    #[default]
    Missing,
    /// An integer or a pointer.
    Integer(i64),
    /// A floating-point value.
    Real(f64),
}

impl<'a> Field<'a> for Number {
    fn value(self) -> ValueRef<'a> {
        match self {
            Self::Missing => ValueRef::Null,
            Self::Integer(integer) => ValueRef::Integer(integer),
            Self::Real(real) => ValueRef::Real(real),
        }
    }
}

impl FromSql for Number {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(match value {
            ValueRef::Integer(integer) => Self::Integer(integer),
            ValueRef::Real(real) => Self::Real(real),
            _ => Self::Missing,
        })
    }
}

/// One time that a probe was reached.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hit {
    /// The index of the probe.
    pub probe: u32,
    /// The guest's process id.
    pub pid: u32,
    /// The guest's thread id.
    pub tid: u32,
    /// Before the instruction.
    pub clocks: Clocks,
    /// The arguments, or the result.
    pub values: [Number; MOST_VALUES],
    /// The call or region that it ends.
    pub span: Option<Span>,
}

pub(crate) fn write(tables: &Appender, Probing { probes, log }: &Probing) -> rusqlite::Result<()> {
    let rows = probes.iter().enumerate().map(|(id, it)| row![id, it.name.as_str(), it.kind.name(), it.hits, it.kept]);
    tables.append("raw_probes", rows)?;
    let mut failure = None;
    let hits = log.read().map_while(|hit| hit.map_err(|error| failure = Some(error)).ok());
    let rows = hits.enumerate().map(|(id, Hit { probe, pid, tid, clocks, values: [a, b, c, d, e, f], span })| {
        let Clocks { instructions, cycles, thread_instructions, thread_cycles } = clocks;
        let [x, y, z] = span.map_or([None; 3], |span| [span.instructions, span.cycles, span.elapsed].map(Some));
        row![id, probe, pid, tid, instructions, cycles, thread_instructions, thread_cycles, x, y, z, a, b, c, d, e, f]
    });
    let (span, [a, b, c, d, e, f]) = log.parts();
    let filled = [true, true, true, true, true, true, true, true, span, span, span, a, b, c, d, e, f];
    tables.append_sparse("raw_hits", filled, rows)?;
    failure.map_or(Ok(()), |error: io::Error| Err(rusqlite::Error::ToSqlConversionFailure(error.into())))
}

impl Database {
    /// The probes of a run, indexed by [`Hit::probe`].
    pub fn probes(&self, run: RunId) -> Result<Vec<Probe>, Error> {
        self.rows("SELECT name, kind, hits, kept FROM raw_probes WHERE run_id = ? ORDER BY id", [run.0], |row| {
            Ok(Probe { name: row.get(0)?, kind: row.get(1)?, hits: row.get(2)?, kept: row.get(3)? })
        })
    }

    /// Visits the hits in order, for as long as `visit` says to go on.
    pub fn each_hit(&self, run: RunId, mut visit: impl FnMut(Hit) -> bool) -> Result<(), Error> {
        self.attempt(|connection| {
            let mut statement = connection.prepare("SELECT * FROM raw_hits WHERE run_id = ? ORDER BY id")?;
            let mut rows = statement.query([run.0])?;
            while let Some(row) = rows.next()? {
                let count = |column| crate::read::unsigned(row, column);
                let (instructions, cycles) = (count(5)?, count(6)?);
                let clocks = Clocks { instructions, cycles, thread_instructions: count(7)?, thread_cycles: count(8)? };
                let span = match row.get(9)? {
                    Some(instructions) => Some(Span { instructions, cycles: count(10)?, elapsed: count(11)? }),
                    None => None,
                };
                let values = std::array::from_fn(|nth| row.get(12 + nth).unwrap_or_default());
                if !visit(Hit { probe: row.get(2)?, pid: row.get(3)?, tid: row.get(4)?, clocks, values, span }) {
                    break;
                }
            }
            Ok(())
        })
    }
}
