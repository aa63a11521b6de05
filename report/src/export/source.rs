//! What every format is made from: the selected counts, the chosen events, and names that tell functions apart.

use std::hash::Hash;

use pwb_counters::profile::{Context, Counts, Function};
use pwb_counters::{ContextId, FunctionId, ObjectId};
use pwb_store::{Database, Recording, RunId, Selection};
use rustc_hash::FxHashMap;

use crate::metric::Metric;
use crate::subject::{Subject, TRUNCATED};
use crate::{Error, printable};

/// The events that Callgrind has come first, in its order, since scripts read its columns by position.
const CALLGRIND_ORDER: &str = "Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw ILdmr DLdmr DLdmw Bc Bcm Bi Bim \
    AcCost1 SpLoss1 AcCost2 SpLoss2";

pub struct Source {
    pub subject: Subject,
    pub recording: Recording,
    /// The main executable, if any of it ran.
    pub program: Option<ObjectId>,
    /// The events to write; at least one.
    pub columns: Vec<Column>,
}

/// An event or a sum of events.
pub struct Column {
    pub metric: Metric,
    /// Callgrind's name for it, or else pwb's.
    pub short_name: String,
    /// Its count in the selection.
    pub total: u64,
}

impl Source {
    /// With no `events`, it takes all, or else `only_one`: that by which reports sort.
    pub fn load(
        db: &Database,
        run: RunId,
        selection: &Selection,
        events: &[String],
        only_one: bool,
    ) -> Result<Self, Error> {
        let subject = Subject::load(db, run, None)?;
        let recording = db.recording(run, selection)?;
        let totals = &recording.totals;
        let names: Vec<&String> = match events {
            [] if only_one => vec![&subject.metric.name],
            [] => totals.iter().map(|total| &total.event).collect(),
            chosen => chosen.iter().collect(),
        };
        let counts: Vec<u64> = totals.iter().map(|total| total.count).collect();
        let mut columns: Vec<Column> = Vec::new();
        for name in names {
            let metric = Metric::require(run, totals, name)?;
            let alias = totals.iter().find(|it| it.event == metric.name).and_then(|it| it.callgrind.as_ref());
            if columns.iter().all(|column| column.metric.name != metric.name) {
                let short_name = alias.unwrap_or(&metric.name).clone();
                columns.push(Column { short_name, total: metric.of(&counts), metric });
            }
        }
        if events.is_empty() {
            let rank = |column: &Column| CALLGRIND_ORDER.split(' ').position(|name| name == column.short_name);
            columns.sort_by_key(|column| rank(column).unwrap_or(usize::MAX));
        }
        Ok(Self { subject, recording, program: db.program_object(run)?, columns })
    }

    /// The value of each column in a row of counts.
    pub fn values(&self, counts: &Counts, row: usize) -> Vec<u64> {
        let mut events = vec![0; self.recording.totals.len()];
        counts.row(row).for_each(|(event, count)| events[event] = count);
        self.columns.iter().map(|column| column.metric.of(&events)).collect()
    }

    /// A printable name for each function. Readers take functions of one name and `place` for the same, so those are
    /// told apart as in reports.
    pub fn names<P: Eq + Hash>(&self, place: impl Fn(&Function) -> P) -> Vec<String> {
        let functions = &self.recording.code.functions;
        let mut namesakes = FxHashMap::<_, usize>::default();
        functions.iter().for_each(|it| *namesakes.entry((&it.name, place(it))).or_default() += 1);
        let name = |(id, it): (usize, &Function)| match self.subject.label(FunctionId::new(id)).note {
            note if note.is_empty() || namesakes[&(&it.name, place(it))] == 1 => printable(&it.name).into_owned(),
            note => printable(&format!("{} {note}", it.name)).into_owned(),
        };
        functions.iter().enumerate().map(name).collect()
    }

    /// The warning that is due if a call tree is incomplete.
    pub fn truncation(&self) -> Option<String> {
        self.recording.scopes.iter().any(|scope| scope.truncated).then(|| TRUNCATED.into())
    }

    pub fn origins(&self) -> impl Iterator<Item = &str> {
        self.recording.code.files.iter().chain([&self.subject.run.program]).map(String::as_str)
    }
}

/// The functions on the stack in a context, from its own outwards.
pub fn stack(contexts: &[Context], innermost: usize) -> impl Iterator<Item = FunctionId> {
    let parent = |&context: &usize| contexts[context].parent.map(ContextId::index);
    std::iter::successors(Some(innermost), parent).map(|context| contexts[context].function)
}
