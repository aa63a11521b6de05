//! Groups the schedules by how they end, and says how to repeat each kind.

use std::collections::{HashMap, HashSet};

use pwb_emu::{End, Halt};
use pwb_report::{Cell, Format, Table, printable};

use super::trial::{Setup, Stream, Trial};
use crate::debug::Tracking;
use crate::job::describe_end;
use crate::output;

/// How many results are described after the table.
const MOST_DESCRIBED: usize = 8;

/// The schedules that end alike.
struct Group {
    /// The first of them.
    trial: Trial,
    count: u64,
    /// Such as `exit 0` or `deadlock`.
    outcome: String,
    /// What `pwb run` would say of it.
    message: Option<String>,
    /// The hash of both streams and the files.
    output: String,
}

pub struct Findings<'a> {
    /// That of the ordinary schedule comes first.
    groups: Vec<Group>,
    /// The places where threads meet at which none was held.
    untried: usize,
    setup: &'a Setup,
    tracking: &'a Tracking,
}

impl Group {
    fn of(trial: Trial) -> Self {
        let end = trial.end.clone().expect("it has run");
        let outcome = match &end {
            End::Exited(status) => format!("exit {status}"),
            End::Signaled { message, .. } if message.lines().next().is_some_and(|it| it.contains("deadlock")) => {
                "deadlock".into()
            }
            End::Signaled { signal, .. } => {
                format!("crash ({})", signal_hook::low_level::signal_name(*signal).unwrap_or("a signal"))
            }
            End::Halted { halt: Halt::InstructionLimit | Halt::Timeout, .. } => "no end".into(),
            End::Halted { .. } => "cut short".into(),
        };
        let hashes = trial.streams.each_ref().map(|stream| stream.hasher.finalize().to_string());
        let output = blake3::hash((hashes.concat() + &trial.files).as_bytes()).to_hex()[..8].into();
        Self { message: describe_end(end, trial.instructions).2, trial, count: 0, outcome, output }
    }

    /// Where a crash is. Two that are in other places are not the same.
    fn place(&self) -> Option<String> {
        self.message.as_ref().filter(|_| self.outcome.starts_with("crash"))?.lines().nth(1).map(String::from)
    }
}

impl<'a> Findings<'a> {
    pub fn of(trials: impl Iterator<Item = Trial>, untried: usize, setup: &'a Setup, tracking: &'a Tracking) -> Self {
        let (mut groups, mut indexes) = (Vec::<Group>::new(), HashMap::new());
        for group in trials.map(Group::of) {
            let key = (group.outcome.clone(), group.place(), group.output.clone(), group.trial.hash.clone());
            let index = *indexes.entry(key).or_insert(groups.len());
            groups.extend((index == groups.len()).then_some(group));
            groups[index].count += 1;
        }
        // One of each outcome comes first, so that many results of one kind do not crowd out another.
        let mut seen = HashSet::new();
        let (firsts, others): (Vec<_>, _) =
            groups.into_iter().partition(|it| seen.insert((it.outcome.clone(), it.place())));
        Self { groups: firsts.into_iter().chain(others).collect(), untried, setup, tracking }
    }

    pub fn is_clean(&self) -> bool {
        matches!(&self.groups[..], [only] if only.message.is_none())
    }

    /// The commands that repeat a schedule in `pwb run` and in `pwb debug`.
    fn commands(&self, group: &Group) -> [String; 2] {
        let option = |name: &str, value: String| [name.to_owned(), value];
        let mut options = Vec::from(option("--seed", group.trial.seed.to_string()));
        let is_cut = matches!(group.trial.end, Some(End::Halted { halt: Halt::InstructionLimit, .. }));
        if let Some(limit) =
            self.setup.limit.filter(|_| is_cut && self.setup.line.job().is_ok_and(|it| it.max_instructions.is_none()))
        {
            options.extend(option("--max-instructions", limit.to_string()));
        }
        let stdin = self.tracking.stdin.as_ref().map(|path| path.to_string_lossy().into_owned());
        let redirection = stdin.as_deref().map(|path| format!(" < {}", pwb_store::shell_words([path])));
        let run = self.setup.line.spell("run", &options) + &redirection.unwrap_or_default();
        options.extend(self.tracking.watch.iter().flat_map(|watch| option("--watch", watch.to_string())));
        options.extend(stdin.into_iter().flat_map(|path| option("--stdin", path)));
        [run, self.setup.line.spell("debug", &options)]
    }

    pub fn render(&self, format: Format) -> String {
        let is_for_people = format == Format::Table;
        let columns = ["result", "schedules", "outcome", "output", "state", "seed", "run", "debug"];
        let mut table = Table::new(columns[..if is_for_people { 6 } else { 8 }].iter().copied());
        for (number, group) in (1..).zip(&self.groups) {
            let Group { trial, count, outcome, output, .. } = group;
            let cells = [Cell::Id(number), (*count).into(), outcome.as_str().into(), output.as_str().into()];
            let commands = self.commands(group).map(Cell::from).into_iter().filter(|_| !is_for_people);
            table.push(
                cells.into_iter().chain([trial.hash.clone().into(), Cell::Id(trial.seed as i64)]).chain(commands),
            );
        }
        let table = table.render(format, output::style());
        if !is_for_people {
            return table;
        }
        let found = (1..).zip(&self.groups).filter(|(_, group)| self.groups.len() > 1 || group.message.is_some());
        let lines = found.take(MOST_DESCRIBED).flat_map(|(number, group)| self.describe(number, group));
        table + &String::from_iter(lines.chain(self.verdict()).map(|line| format!("{}\n", printable(&line))))
    }

    fn describe(&self, number: usize, group: &Group) -> Vec<String> {
        let (trial, usual) = (&group.trial, &self.groups[0].trial);
        let mut details = Vec::from_iter(group.message.iter().flat_map(|message| message.lines()).map(String::from));
        // A run that is cut off differs in everything.
        if group.message.is_none() && number > 1 {
            let streams =
                ["standard output", "standard error"].into_iter().zip(usual.streams.iter().zip(&trial.streams));
            details.extend(streams.filter_map(|(name, (usual, other))| compare(name, usual, other)));
            details.extend((trial.files != usual.files).then(|| "it writes something else to files".into()));
            details.extend(trial.changes.iter().cloned());
        }
        details.extend(self.commands(group));
        let remark = if number == 1 { ", as under the ordinary schedule" } else { "" };
        let heading = [String::new(), format!("Result {number}: {}{remark}", group.outcome)];
        heading.into_iter().chain(details.into_iter().map(|line| format!("  {line}"))).collect()
    }

    fn verdict(&self) -> Vec<String> {
        let (usual, count): (_, u64) = (&self.groups[0].trial, self.groups.iter().map(|group| group.count).sum());
        let mut lines = vec![String::new()];
        lines.push(match (self.groups.len(), count) {
            _ if !usual.is_threaded => "The program starts no thread or process, so it has only one schedule.".into(),
            (_, 1) => "Only the ordinary schedule was tried.".into(),
            (1, _) => format!("All {count} schedules end alike."),
            (results, _) => format!("{count} schedules have {results} different results."),
        });
        let remarks = [
            (
                self.groups.len() > MOST_DESCRIBED,
                "To repeat one that is not described, use its seed in the commands above.".into(),
            ),
            (usual.hash.is_none() && self.is_clean(), "No memory was compared; --watch and PWB_TRACK add some.".into()),
            (
                self.untried > 0,
                format!("{} of the places where threads meet were not tried; raise --schedules.", self.untried),
            ),
            (
                self.tracking.stdin.is_none() && self.setup.input.is_used() && !self.is_clean(),
                "Give the commands the same input: pwb run on standard input, pwb debug with --stdin FILE.".into(),
            ),
        ];
        lines.extend(remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)));
        lines
    }
}

/// The first line in which two streams differ.
fn compare(name: &str, usual: &Stream, other: &Stream) -> Option<String> {
    let [before, now] =
        [usual, other].map(|stream| stream.start.split_inclusive(|&byte| byte == b'\n').map(Some).chain([None]));
    let show = |line: Option<&[u8]>| {
        let text =
            |line: &[u8]| String::from_iter(String::from_utf8_lossy(line).trim_end_matches('\n').chars().take(100));
        line.map_or("nothing".into(), |line| format!("{:?}", text(line)))
    };
    match (1..).zip(before.zip(now)).find(|(_, (before, now))| before != now) {
        Some((number, (before, now))) => Some(format!("{name}, line {number}: {} -> {}", show(before), show(now))),
        None => (usual.hasher.finalize() != other.hasher.finalize()).then(|| format!("{name} differs further on")),
    }
}
