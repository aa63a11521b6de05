//! Stores what the counter monitor saw, and reads it back.

use pwb_counters::FunctionId;
use pwb_counters::monitoring::{Monitoring, Reading, Session};

use crate::bulk::{Appender, row};
use crate::{Database, Error, RunId};

/// The samples of one TC that agree in their functions. A function is unknown where no code was, or none of it ran.
#[derive(Clone, Copy, Debug)]
pub struct SampleCount {
    /// The TC.
    pub tc: u32,
    /// The function that the pc was in.
    pub function: Option<FunctionId>,
    /// The function that the return address was in.
    pub caller: Option<FunctionId>,
    /// How many there were.
    pub count: u64,
}

pub(crate) fn write(tables: &Appender, Monitoring { session, readings, samples }: &Monitoring) -> rusqlite::Result<()> {
    let Session { megahertz, interval_microseconds, running_cycles, elapsed_cycles, turns, sampled_every } = *session;
    let session = row![megahertz, interval_microseconds, running_cycles, elapsed_cycles, turns, sampled_every];
    tables.append("raw_monitors", [session])?;
    let readings = readings.iter().enumerate().map(|(id, it)| {
        let Reading { tc, pair, is_misses, turns, cycles, counted, estimate, exact, .. } = *it;
        let (code, name, equals) = (it.code.as_str(), it.name.as_str(), it.equals.as_deref());
        row![id, tc, pair, code, name, equals, is_misses, turns, cycles, counted, estimate, exact]
    });
    tables.append("raw_readings", readings)?;
    let samples = samples.iter().enumerate().map(|(id, it)| {
        let [(function, address), (caller, return_address)] =
            [it.place, it.caller].map(|place| place.map(|(function, address)| (function.0, address)).unzip());
        row![id, it.cycle, it.tc, it.pc, function, address, it.ra, caller, return_address]
    });
    tables.append("raw_samples", samples)
}

impl Database {
    /// How the monitor ran, if it did.
    pub fn monitor_session(&self, run: RunId) -> Result<Option<Session>, Error> {
        let mut sessions = self.rows("SELECT * FROM raw_monitors WHERE run_id = ?", [run.0], |row| {
            Ok(Session {
                megahertz: row.get("mhz")?,
                interval_microseconds: row.get("interval_us")?,
                running_cycles: row.get("running_cycles")?,
                elapsed_cycles: row.get::<_, i64>("elapsed_cycles")? as u64,
                turns: row.get("turns")?,
                sampled_every: row.get("sampled_every")?,
            })
        })?;
        Ok(sessions.pop())
    }

    /// The monitor's events: those of the processor and then of each TC, pair by pair.
    pub fn readings(&self, run: RunId) -> Result<Vec<Reading>, Error> {
        self.rows("SELECT * FROM raw_readings WHERE run_id = ? ORDER BY id", [run.0], |row| {
            Ok(Reading {
                tc: row.get("tc")?,
                pair: row.get("pair")?,
                code: row.get("code")?,
                name: row.get("name")?,
                equals: row.get("equals")?,
                is_misses: row.get("is_misses")?,
                turns: row.get("turns")?,
                cycles: row.get("cycles")?,
                counted: row.get("counted")?,
                estimate: row.get("estimate")?,
                exact: row.get("exact")?,
            })
        })
    }

    /// The monitor's samples by TC and function, the commonest caller first.
    pub fn sample_counts(&self, run: RunId) -> Result<Vec<SampleCount>, Error> {
        let sql = "
            SELECT tc, function_id, ra_function_id, count(*) FROM monitor_samples WHERE run_id = ?
            GROUP BY 1, 2, 3 ORDER BY 1, 2, 4 DESC, 3";
        self.rows(sql, [run.0], |row| {
            let function = |column: usize| row.get::<_, Option<u32>>(column).map(|id| id.map(FunctionId));
            Ok(SampleCount { tc: row.get(0)?, function: function(1)?, caller: function(2)?, count: row.get(3)? })
        })
    }
}
