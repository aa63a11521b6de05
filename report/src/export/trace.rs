//! Trace-event JSON: a track for each thread and each TC that shows when they met, and one for each event's rate.

use std::collections::BTreeSet;
use std::io::{self, Write};

use pwb_counters::profile::{INTERVAL_LIMIT, Interval, Stretch};
use pwb_store::{Database, Hit, Number, Probe, ProbeKind, Selection};
use serde_json::{Value, json};

use super::source::{Column, Source};
use crate::Error;
use crate::number::grouped;
use crate::subject::command_line;

/// The core appears as a process, and its TCs as threads with the ids after this one. Linux gives no id this high.
const CORE: u32 = 1 << 22;

/// Viewers cannot open a trace with many more hits of probes than this.
const MOST_HITS: usize = 1_000_000;

pub struct Trace {
    probes: Vec<Probe>,
    hits: Vec<Hit>,
    megahertz: u64,
    intervals: Vec<Interval>,
    timeline: Vec<Stretch>,
}

impl Trace {
    pub fn new(db: &Database, source: &Source, selection: &Selection, notes: &mut Vec<String>) -> Result<Self, Error> {
        let run = &source.subject.run;
        let clock = db.param(run.id, "clock.mhz")?.and_then(|text| text.parse().ok()).filter(|&it| it != 0);
        let megahertz = clock.ok_or(Error::CannotExport { run: run.id, reason: "its core has no clock" })?;
        let (mut intervals, mut timeline) = (db.intervals(run.id)?, db.timeline(run.id)?);
        timeline.retain(|stretch| stretch.end > stretch.start);
        if !selection.threads.is_empty() {
            intervals.retain(|interval| selection.threads.contains(&interval.tid));
            timeline.clear();
            notes.push("the counter tracks are left out, since they count all threads".into());
        }
        if run.intervals_truncated {
            notes.push(format!("the tracks end after the first {} turns of threads", grouped(INTERVAL_LIMIT)));
        }
        let (probes, mut hits) = (db.probes(run.id)?, Vec::new());
        db.each_hit(run.id, |hit| {
            hits.extend((selection.threads.is_empty() || selection.threads.contains(&hit.tid)).then_some(hit));
            hits.len() <= MOST_HITS
        })?;
        if hits.len() > MOST_HITS || probes.iter().any(|probe| probe.kept < probe.hits) {
            hits.truncate(MOST_HITS);
            notes.push(format!("only the first {} hits of probes are in the trace", grouped(hits.len())));
        }
        Ok(Self { probes, hits, megahertz, intervals, timeline })
    }

    pub fn write(&self, source: &Source, out: &mut dyn Write) -> io::Result<()> {
        let run = &source.subject.run;
        let about = json!({"command": command_line(run), "arch": run.arch, "clock_mhz": self.megahertz});
        write!(out, r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#)?;
        let occurs = |column: &&Column| self.timeline.iter().any(|stretch| column.metric.of(&stretch.counts) != 0);
        let counters = source.columns.iter().filter(occurs).flat_map(|column| self.rates(column));
        let events = self.track_names(source).chain(self.turns()).chain(self.hits()).chain(counters);
        for (index, event) in events.enumerate() {
            write!(out, "{}\n{event}", if index == 0 { "" } else { "," })?;
        }
        writeln!(out, "\n]}}")
    }

    fn track_names(&self, source: &Source) -> impl Iterator<Item = Value> {
        let run = &source.subject.run;
        let mut processes = BTreeSet::from([(CORE, &run.arch)]);
        processes.extend(self.intervals.iter().map(|it| (it.pid, &run.name)));
        let threads: BTreeSet<_> = self.intervals.iter().map(|it| (it.pid, it.tid)).collect();
        let tcs: BTreeSet<_> = self.intervals.iter().map(|it| it.tc).collect();
        let name = |what: &str, pid: u32, tid: u32, name: &str| json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}});
        let processes = processes.into_iter().map(move |(pid, text)| name("process_name", pid, pid, text));
        let threads = threads.into_iter().map(move |(pid, tid)| name("thread_name", pid, tid, &thread_name(tid)));
        let tcs = tcs.into_iter().map(move |tc| name("thread_name", CORE, track_of(tc), &tc_name(tc)));
        processes.chain(threads).chain(tcs)
    }

    /// Each interval twice: on the thread's track it is named after the TC, and on the TC's after the thread.
    fn turns(&self) -> impl Iterator<Item = Value> {
        self.intervals.iter().flat_map(|it| {
            let (start, end) = (self.nanoseconds(it.start), self.nanoseconds(it.end));
            let tracks =
                [("thread", it.pid, it.tid, tc_name(it.tc)), ("tc", CORE, track_of(it.tc), thread_name(it.tid))];
            tracks.map(|(category, pid, tid, name)| {
                json!({
                    "ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid,
                    "ts": start / 1e3, "dur": (end - start) / 1e3, "args": {"cycles": it.end - it.start},
                })
            })
        })
    }

    /// A call or region is a pair of events, and every other hit an instant. A pair has an id of its own, since it need
    /// not lie within one turn of its thread.
    fn hits(&self) -> impl Iterator<Item = Value> {
        let hits = self.hits.iter().filter_map(|hit| Some((hit, self.probes.get(hit.probe as usize)?)));
        hits.enumerate().flat_map(|(id, (hit, probe))| {
            let event = |phase: &str, name: &str, cycle: u64, more: (&str, Value), args: Value| {
                let time = self.nanoseconds(cycle) / 1e3;
                json!({
                    "ph": phase, "cat": "probe", "name": name, "pid": hit.pid, "tid": hit.tid, "ts": time,
                    more.0: more.1, "args": args,
                })
            };
            let mut values = json!({});
            for (nth, value) in hit.values.iter().enumerate() {
                let key = if probe.kind == ProbeKind::Return { "result".into() } else { format!("arg{nth}") };
                match *value {
                    Number::Integer(integer) => values[key] = integer.into(),
                    Number::Real(real) => values[key] = real.into(),
                    Number::Missing => {}
                }
            }
            let now = hit.clocks.cycles;
            let Some(span) = hit.span else { return vec![event("i", &probe.label(), now, ("s", "t".into()), values)] };
            let cost = json!({"instructions": span.instructions, "cycles": span.cycles});
            let begin = event("b", &probe.name, now.saturating_sub(span.elapsed), ("id", id.into()), cost);
            vec![begin, event("e", &probe.name, now, ("id", id.into()), values)]
        })
    }

    /// Stretches differ in length, so a track shows rates and not counts. It drops to 0 where no stretch follows.
    fn rates(&self, column: &Column) -> impl Iterator<Item = Value> {
        let points = self.timeline.iter().enumerate().flat_map(|(index, it)| {
            let rate = column.metric.of(&it.counts) as f64 * self.megahertz as f64 / (it.end - it.start) as f64;
            let is_last = self.timeline.get(index + 1).is_none_or(|next| next.start != it.end);
            [(it.start, rate)].into_iter().chain(is_last.then_some((it.end, 0.0)))
        });
        points.map(|(cycle, rate)| {
            let time = self.nanoseconds(cycle) / 1e3;
            json!({"ph": "C", "name": column.metric.name, "pid": CORE, "ts": time, "args": {"per µs": rate}})
        })
    }

    /// Viewers keep whole nanoseconds, and would round neighbours into each other if given less.
    fn nanoseconds(&self, cycle: u64) -> f64 {
        (u128::from(cycle) * 1000 / u128::from(self.megahertz)) as f64
    }
}

fn track_of(tc: u32) -> u32 {
    CORE + 1 + tc
}

fn tc_name(tc: u32) -> String {
    format!("TC {tc}")
}

fn thread_name(tid: u32) -> String {
    format!("thread {tid}")
}
