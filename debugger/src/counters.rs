//! The counts of a paused guest.

use pwb_counters::{ThreadId, event};
use pwb_emu::inspect::Pause;
use pwb_report::Table;

use crate::Error;

/// The run's and one thread's counts so far, of the events that are named or else of all.
pub fn counters(pause: &mut Pause, thread: ThreadId, wanted: &[String]) -> Result<Table, Error> {
    let counts = Vec::from_iter(pause.counts(None).into_iter().zip(pause.counts(Some(thread))));
    let find = |name: &String| {
        let missing = || format!("this core has no event '{name}'; counters alone shows those that it has");
        let found = counts.iter().find(|((known, _), _)| known.name == event::canonical_name(name));
        found.ok_or_else(|| Error::Mistake(missing()))
    };
    let rows: Vec<_> =
        if wanted.is_empty() { counts.iter().collect() } else { wanted.iter().map(find).collect::<Result<_, _>>()? };
    let thread = pause.thread_info(thread);
    let mut table = Table::new(["event".into(), "total".into(), format!("thread {}", thread.tid)]);
    for &((event, total), (_, own)) in rows {
        // The model can be a little behind while several TCs run.
        let (total, own) =
            if event.name == "instructions" { (pause.instructions(), thread.instructions) } else { (total, own) };
        table.push([event.name.into(), total.into(), own.into()]);
    }
    Ok(table)
}
