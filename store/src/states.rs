//! Stores the stops of a debugging session, and reads them back.

use pwb_counters::ThreadId;
use pwb_counters::profile::Profile;

use crate::bulk::{Appender, row};
use crate::{Database, Error, NewRun, RunId};

/// A moment of a run, which a repeat of the run can find again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// The instructions that all threads have run.
    pub instructions: u64,
    /// The thread that is about to run.
    pub thread: ThreadId,
    /// The address of its next instruction.
    pub address: u64,
    /// That instruction has been tried, and has failed.
    pub is_fault: bool,
    /// The program has ended.
    pub is_end: bool,
}

/// One stop of the debugger.
#[derive(Clone, Debug)]
pub struct Stop {
    /// When it was.
    pub moment: Moment,
    /// The guest's ids of the process and the thread.
    pub task: (u32, u32),
    /// The function that the thread was in.
    pub function: String,
    /// The cycles so far.
    pub cycles: u64,
    /// Why it stopped.
    pub reason: String,
    /// The hash of the tracked state.
    pub hash: String,
    /// What had changed in that since the stop before, a line for each part.
    pub changes: Vec<String>,
    /// The expressions that were tracked.
    pub watches: Vec<String>,
    /// A hash of the registers and counts, by which a replay knows that it has gone the same way.
    pub fingerprint: String,
}

/// What is stored of a session besides its run.
#[derive(Clone, Debug, Default)]
pub struct Session {
    /// Numbered from 0.
    pub stops: Vec<Stop>,
    /// The host paths at which the guest made something where nothing was.
    pub new_paths: Vec<String>,
}

fn write(tables: &Appender, session: &Session) -> rusqlite::Result<()> {
    let lists: Vec<_> = session.stops.iter().map(|it| [it.changes.join("\n"), it.watches.join("\n")]).collect();
    #[rustfmt::skip]
    let stops = session.stops.iter().zip(&lists).enumerate().map(|(step, (it, [changes, watches]))| {
        let Moment { instructions, thread, address, is_fault, is_end } = it.moment;
        row![
            step, it.task.0, it.task.1, &*it.function, &*it.hash, &*it.reason, instructions, it.cycles, address,
            &**changes, &**watches, thread.0, is_fault, is_end, &*it.fingerprint,
        ]
    });
    tables.append("raw_states", stops)?;
    tables.append("raw_new_paths", session.new_paths.iter().enumerate().map(|(id, path)| row![id, path.as_str()]))
}

impl Database {
    /// Stores a run with the session that it was made in.
    pub fn insert_session(&mut self, run: &NewRun, profile: &Profile, session: &Session) -> Result<RunId, Error> {
        self.insert_and(run, profile, |db, run| db.attempt(|connection| write(&Appender { connection, run }, session)))
    }

    /// The session of a run, which is empty unless the debugger made it.
    pub fn session(&self, run: RunId) -> Result<Session, Error> {
        let stops = self.rows("SELECT * FROM raw_states WHERE run_id = ? ORDER BY step", [run.0], |row| {
            let lines = |column| row.get(column).map(|text: String| text.lines().map(String::from).collect());
            let moment = Moment {
                instructions: row.get("instructions")?,
                thread: ThreadId(row.get("thread")?),
                address: row.get::<_, i64>("pc")? as u64,
                is_fault: row.get("is_fault")?,
                is_end: row.get("is_end")?,
            };
            Ok(Stop {
                moment,
                task: (row.get("pid")?, row.get("tid")?),
                function: row.get("function")?,
                cycles: row.get("cycles")?,
                reason: row.get("reason")?,
                hash: row.get("hash")?,
                changes: lines("changes")?,
                watches: lines("watches")?,
                fingerprint: row.get("fingerprint")?,
            })
        })?;
        let new_paths = self.rows("SELECT path FROM raw_new_paths WHERE run_id = ?", [run.0], |row| row.get(0))?;
        Ok(Session { stops, new_paths })
    }
}
