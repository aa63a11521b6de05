//! What happened when: the counts in stretches of time, and the stays of threads on TCs.

use std::collections::{BTreeMap, BTreeSet};

use pwb_store::{Database, Run, Share};
use serde_json::{Value, json};

use super::document::Document;
use super::{Options, omission};
use crate::Error;
use crate::number::grouped;

const MOST_STAYS: usize = 200_000;

/// Adds the sections `timeline` and `schedule`, and tells what they leave out.
pub fn add(
    document: &mut Document,
    db: &Database,
    run: &Run,
    events: usize,
    options: &Options,
) -> Result<Option<String>, Error> {
    let stretches = db.timeline(run.id)?.into_iter();
    let stretches = stretches.map(|it| json!({ "start": it.start, "end": it.end, "counts": it.counts }));
    document.add("timeline", &stretches.collect::<Value>());

    let mut intervals = db.intervals(run.id)?;
    let stored = intervals.len();
    intervals.truncate(options.limit(MOST_STAYS));
    let kept = grouped(intervals.len());
    let left_out = if intervals.len() < stored {
        Some(omission(&format!("the stays of threads on TCs after the first {kept}")))
    } else {
        run.intervals_truncated.then(|| format!("Only the first {kept} stays of threads on TCs were stored."))
    };

    let threads = Owners::new(db.threads(run.id)?, intervals.iter().map(|it| vec![it.pid, it.tid]), events);
    let tcs = Owners::new(db.tcs(run.id)?, intervals.iter().map(|it| vec![it.tc]), events);
    let stays = intervals.iter().map(|it| (tcs.index(&[it.tc]), threads.index(&[it.pid, it.tid]), it.start, it.end));
    let processes: BTreeSet<_> = threads.0.iter().map(|(key, _)| key[0]).collect();
    let thread_name = |key: &[u32]| match processes.len() {
        1 => format!("thread {}", key[1]),
        _ => format!("thread {} of process {}", key[1], key[0]),
    };
    let schedule = json!({
        "threads": threads.describe(thread_name),
        "tcs": tcs.describe(|key| format!("TC {}", key[0])),
        "stays": stays.collect::<Vec<_>>(),
        "omission": left_out,
    });
    document.add("schedule", &schedule);
    Ok(left_out)
}

/// Threads or TCs with their counts, in order of their keys.
struct Owners(Vec<(Vec<u32>, Vec<u64>)>);

impl Owners {
    /// One that ran only while nothing was collected has stays, but no share.
    fn new(shares: Vec<Share>, with_stays: impl Iterator<Item = Vec<u32>>, events: usize) -> Self {
        let mut owners: BTreeMap<_, _> = shares.into_iter().map(|share| (share.key, share.counts)).collect();
        for key in with_stays {
            owners.entry(key).or_insert_with(|| vec![0; events]);
        }
        Self(owners.into_iter().collect())
    }

    fn index(&self, key: &[u32]) -> usize {
        self.0.partition_point(|(other, _)| other.as_slice() < key)
    }

    fn describe(&self, name: impl Fn(&[u32]) -> String) -> Value {
        self.0.iter().map(|(key, counts)| json!({ "name": name(key), "counts": counts })).collect()
    }
}
