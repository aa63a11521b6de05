//! Stores a window of the pipeline, and reads it back.

use pwb_counters::pipeline::{Diagram, Listing, Span};
use pwb_counters::{FunctionId, InstructionId};

use crate::bulk::{Appender, row};
use crate::{Database, Error, RunId};

pub(crate) fn write(tables: &Appender, Diagram { spans, code }: &Diagram) -> rusqlite::Result<()> {
    let code = code.iter().map(|(id, it)| {
        let (file, line) = it.line.as_ref().map(|(file, line)| (file.as_str(), *line)).unzip();
        row![id.0, it.function_id.0, &*it.function, it.address, &*it.text, file, line]
    });
    tables.append("raw_pipeline_code", code)?;
    let spans = spans.iter().enumerate().map(|(id, it)| {
        let Span { start, cycles, tc, pid, tid, sequence, instruction, is_charged, .. } = *it;
        row![id, start, cycles, tc, pid, tid, sequence, instruction.0, &*it.state, is_charged, &*it.misses]
    });
    tables.append("raw_pipeline", spans)
}

impl Database {
    /// The window of the pipeline that a run recorded. It has no spans if there was none.
    pub fn pipeline(&self, run: RunId) -> Result<Diagram, Error> {
        let spans = self.rows("SELECT * FROM raw_pipeline WHERE run_id = ? ORDER BY id", [run.0], |row| {
            Ok(Span {
                start: row.get::<_, i64>("start_cycle")? as u64,
                cycles: row.get("cycles")?,
                tc: row.get("tc")?,
                pid: row.get("pid")?,
                tid: row.get("tid")?,
                sequence: row.get("sequence")?,
                instruction: InstructionId(row.get("code_id")?),
                state: row.get::<_, String>("state")?.into(),
                is_charged: row.get("charged")?,
                misses: row.get("misses")?,
            })
        })?;
        let code = self.rows("SELECT * FROM raw_pipeline_code WHERE run_id = ?", [run.0], |row| {
            let listing = Listing {
                function_id: FunctionId(row.get("function_id")?),
                function: row.get("function")?,
                address: row.get("address")?,
                text: row.get("instruction")?,
                line: Option::zip(row.get("file")?, row.get("line")?),
            };
            Ok((InstructionId(row.get("id")?), listing))
        })?;
        Ok(Diagram { spans, code: code.into_iter().collect() })
    }

    /// Whether a run recorded one.
    pub fn has_pipeline(&self, run: RunId) -> Result<bool, Error> {
        Ok(!self.rows("SELECT 1 FROM raw_pipeline WHERE run_id = ? LIMIT 1", [run.0], |_| Ok(()))?.is_empty())
    }
}
