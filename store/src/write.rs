//! Stores a run. Each `row!` lists the columns of its table in `schema/`, in order.

use std::collections::{BTreeMap, BTreeSet};
use std::time::UNIX_EPOCH;

use pwb_counters::profile::{Code, Line, Profile};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result, params};
use rustc_hash::FxHashMap;

use crate::bulk::{Appender, row};
use crate::costs::Costs;
use crate::{Database, Error, NewRun, Param, RunId, monitoring, pipeline, shell_words};

impl Database {
    /// Stores a run whole or not at all. One that failed may have an empty profile.
    pub fn insert(&mut self, run: &NewRun, profile: &Profile) -> Result<RunId, Error> {
        self.insert_and(run, profile, |_, _| Ok(()))
    }

    /// Does `more` for the new run in the same transaction.
    pub(crate) fn insert_and(
        &mut self,
        run: &NewRun,
        profile: &Profile,
        more: impl FnOnce(&Self, RunId) -> Result<(), Error>,
    ) -> Result<RunId, Error> {
        let costs = Costs::of(profile);
        let (transaction, _) = self.begin_writing()?;
        let id = self.attempt(|connection| {
            let id = insert_run(connection, run, profile)?;
            let writer = Writer { tables: Appender { connection, run: id }, profile, costs: &costs };
            writer.settings(run)?;
            writer.events()?;
            writer.code()?;
            writer.threads()?;
            writer.phases()?;
            writer.tcs()?;
            writer.instructions()?;
            writer.contexts()?;
            writer.calls()?;
            writer.jumps()?;
            crate::probes::write(&writer.tables, &run.probing)?;
            profile.monitoring.iter().try_for_each(|it| monitoring::write(&writer.tables, it))?;
            pipeline::write(&writer.tables, &profile.pipeline)?;
            Ok(id)
        })?;
        more(self, id)?;
        self.attempt(|_| transaction.commit()).map(|()| id)
    }
}

fn insert_run(connection: &Connection, run: &NewRun, profile: &Profile) -> Result<RunId> {
    let values = params![
        run.name,
        run.program,
        shell_words(run.args.iter().map(String::as_str)),
        serde_json::Value::from(run.args.as_slice()).to_string(),
        run.arch,
        run.isa.map(|isa| isa.to_string()),
        run.status.name(),
        run.exit_code,
        run.message,
        run.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64(),
        run.wall_time.as_secs_f64(),
        run.model_version,
        profile.scopes.iter().any(|scope| scope.truncated),
        profile.scopes.iter().any(|scope| scope.shares_sites),
        profile.intervals_truncated,
        run.program_hash,
    ];
    connection.execute(&format!("INSERT INTO raw_runs VALUES (NULL{})", ",?".repeat(values.len())), values)?;
    let id = connection.last_insert_rowid();
    connection.execute("INSERT INTO raw_origins VALUES (?, randomblob(16))", [id])?;
    Ok(RunId(id))
}

/// The `file_id` and `line` of a place in the source.
fn place(line: Option<Line>) -> (u32, u32) {
    line.map_or((0, 0), |line| (line.file.0 + 1, line.number))
}

/// The rows of `raw_strings` from id 1 on: the files, as [`place`] numbers them, then the names of inlined functions.
/// Also returns the id of each name.
fn strings(code: &Code) -> (Vec<&str>, FxHashMap<&str, usize>) {
    let mut strings: Vec<&str> = code.files.iter().map(String::as_str).collect();
    let mut name_ids = FxHashMap::default();
    for inline in &code.inlines {
        name_ids.entry(inline.name.as_str()).or_insert_with(|| {
            strings.push(&inline.name);
            strings.len()
        });
    }
    (strings, name_ids)
}

/// The scope of each row of `raw_instructions`, and its row there, in the order of the table's key.
/// Thousands of threads may have run the same code, so only the code is sorted.
fn in_key_order(profile: &Profile) -> Vec<(u32, u32)> {
    let code = profile.code.instructions.iter().zip(0_u32..);
    let mut keys: Vec<_> = code.map(|(it, id)| (it.function, place(it.line), id)).collect();
    keys.sort_unstable();
    // By instruction: first how many rows it has, then where its next one goes.
    let mut places = vec![0; keys.len()];
    profile.scopes.iter().flat_map(|scope| &scope.instructions).for_each(|id| places[id.index()] += 1);
    let count = keys.into_iter().fold(0, |start, (.., id)| start + std::mem::replace(&mut places[id as usize], start));
    let mut rows = vec![(0, 0); count];
    for (index, scope) in (0..).zip(&profile.scopes) {
        for (row, id) in (0..).zip(&scope.instructions) {
            rows[places[id.index()]] = (index, row);
            places[id.index()] += 1;
        }
    }
    rows
}

struct Writer<'a> {
    tables: Appender<'a>,
    profile: &'a Profile,
    costs: &'a Costs<'a>,
}

impl Writer<'_> {
    fn settings(&self, run: &NewRun) -> Result<()> {
        let params: BTreeMap<&str, &Param> = run.params.iter().map(|(key, value)| (key.as_str(), value)).collect();
        self.tables.append("raw_params", params.into_iter().map(|(key, value)| row![key, value.value()]))?;
        let inputs = BTreeSet::from_iter(&run.inputs).into_iter();
        self.tables.append("raw_inputs", inputs.map(|input| row![input.path.as_str(), input.hash.as_str()]))
    }

    fn events(&self) -> Result<()> {
        let accuracies: Vec<String> = self.profile.events.iter().map(|event| event.accuracy.to_string()).collect();
        let events = self.profile.events.iter().zip(&accuracies).enumerate().map(|(position, (event, accuracy))| {
            let total = self.costs.total.get(position);
            row![event.name, position, total, event.callgrind, accuracy.as_str(), event.meaning]
        });
        self.tables.append("raw_events", events)?;
        let lists = self.costs.lists.texts().into_iter().enumerate();
        self.tables.append("raw_counts", lists.map(|(id, list)| row![id, list]))
    }

    fn code(&self) -> Result<()> {
        let code = &self.profile.code;
        let (strings, name_ids) = strings(code);
        self.tables.append("raw_strings", (1_usize..).zip(strings).map(|(id, text)| row![id, text]))?;
        let sources = code.sources.iter().map(|it| row![it.file.0 + 1, it.hash.as_str(), it.is_newer]);
        self.tables.append("raw_sources", sources)?;

        let objects = code.objects.iter().enumerate();
        self.tables.append("raw_objects", objects.map(|(id, it)| row![id, it.path.as_str(), it.hash.as_deref()]))?;

        let functions = self.costs.functions.iter().map(|(id, (calls, costs))| {
            let it = &code.functions[id.index()];
            let (file, line) = place(it.line);
            row![id.0, it.name.as_str(), it.object.0, it.address, file, line, *calls, costs.own, costs.inclusive]
        });
        self.tables.append("raw_functions", functions)?;

        let inlines = code.inlines.iter().enumerate().map(|(id, inline)| {
            let (file, line) = place(inline.call);
            row![id, inline.parent.map(|parent| parent.0), name_ids[inline.name.as_str()], file, line]
        });
        self.tables.append("raw_inlines", inlines)?;

        let inlined = self.costs.inlined.iter();
        let inlined = inlined.map(|((function, name), it)| row![function.0, name_ids[name], it.own, it.inclusive]);
        self.tables.append("raw_inlined", inlined)
    }

    fn threads(&self) -> Result<()> {
        let scopes = self.profile.scopes.iter().zip(&self.costs.scopes).enumerate();
        let scopes = scopes.map(|(id, (it, costs))| row![id, it.part, it.pid, it.tid, it.truncated, costs.total]);
        self.tables.append("raw_scopes", scopes)?;
        self.tables.append("raw_threads", self.costs.threads.iter().map(|(&(pid, tid), &cost)| row![pid, tid, cost]))
    }

    fn phases(&self) -> Result<()> {
        let parts = (1_usize..).zip(self.profile.parts.iter().zip(&self.costs.parts));
        self.tables.append("raw_parts", parts.map(|(part, (label, &cost))| row![part, label.as_str(), cost]))?;
        let timeline = self.profile.timeline.iter().zip(&self.costs.timeline).enumerate();
        self.tables.append("raw_timeline", timeline.map(|(id, (it, &cost))| row![id, it.start, it.end, cost]))
    }

    fn tcs(&self) -> Result<()> {
        self.tables.append("raw_tcs", self.costs.tcs.iter().enumerate().map(|(tc, &cost)| row![tc, cost]))?;
        let intervals = self.profile.intervals.iter().enumerate();
        self.tables.append("raw_intervals", intervals.map(|(id, it)| row![id, it.tc, it.pid, it.tid, it.start, it.end]))
    }

    fn instructions(&self) -> Result<()> {
        let (code, scopes) = (&self.profile.code.instructions, &self.profile.scopes);
        let rows = in_key_order(self.profile).into_iter().map(|(scope, row)| {
            let (index, row) = (scope as usize, row as usize);
            let (id, taken) = (scopes[index].instructions[row], scopes[index].taken[row]);
            let (it, cost) = (&code[id.index()], self.costs.scopes[index].instructions[row]);
            let ((file, line), bytes) = (place(it.line), ValueRef::Blob(&it.bytes));
            let inline = it.inline.map(|inline| inline.0);
            row![it.function.0, file, line, id.0, scope, it.address, bytes, it.compressed, inline, cost, taken]
        });
        self.tables.append("raw_instructions", rows)
    }

    fn contexts(&self) -> Result<()> {
        let mut next_id = 0;
        let scopes = self.profile.scopes.iter().zip(&self.costs.scopes).enumerate();
        let rows = scopes.flat_map(|(scope_id, (scope, costs))| {
            let first_id = next_id;
            next_id += scope.contexts.len();
            (first_id..).zip(scope.contexts.iter().zip(&costs.contexts)).map(move |(id, (context, costs))| {
                let parent = context.parent.map(|parent| first_id + parent.index());
                row![id, parent, scope_id, context.function.0, context.calls, costs.own, costs.inclusive]
            })
        });
        self.tables.append("raw_contexts", rows)
    }

    fn calls(&self) -> Result<()> {
        let code = &self.profile.code.instructions;
        let mut sites = Vec::new();
        for (id, (scope, costs)) in self.profile.scopes.iter().zip(&self.costs.scopes).enumerate() {
            let calls = scope.calls.iter().zip(&costs.calls);
            sites.extend(
                calls.map(|(it, &cost)| (code[it.site.index()].function, it.site, it.callee, id, it.count, cost)),
            );
        }
        sites.sort_unstable();
        let sites = sites.into_iter().map(|(caller, site, callee, scope, count, cost)| {
            let instruction = &code[site.index()];
            let (file, line) = place(instruction.line);
            row![caller.0, site.0, callee.0, scope, instruction.address, file, line, count, cost]
        });
        self.tables.append("raw_call_sites", sites)?;

        let calls = self.costs.calls.iter();
        self.tables.append("raw_calls", calls.map(|((from, to), &(count, cost))| row![from.0, to.0, count, cost]))
    }

    fn jumps(&self) -> Result<()> {
        let code = &self.profile.code.instructions;
        let jumps = self.profile.scopes.iter().enumerate().flat_map(|(id, it)| it.jumps.iter().map(move |it| (id, it)));
        let jumps = jumps.map(|(scope, jump)| {
            let (site, target) = (&code[jump.site.index()], &code[jump.target.index()]);
            let (file, line) = place(target.line);
            row![
                site.function.0,
                jump.site.0,
                jump.target.0,
                scope,
                site.address,
                target.address,
                file,
                line,
                jump.count
            ]
        });
        self.tables.append("raw_jumps", jumps)
    }
}
