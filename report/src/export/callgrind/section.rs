//! Writes one section: its header, then each function's costs, calls and jumps.

use std::io::{self, Write};

use pwb_counters::profile::Scope;
use pwb_counters::{FileId, FunctionId, ObjectId};
use rustc_hash::FxHashSet;

use super::Common;
use super::entries::{Entries, Entry, Kind, Places, Position};
use crate::export::source::Source;
use crate::printable;

const UNKNOWN: &str = "???";
/// A longer distance reads no better than the position itself.
const LONGEST_STEP: u64 = 100;

pub struct Section {
    pub part: u32,
    /// Counted from 1, if the section is one thread's.
    pub thread: Option<usize>,
    /// Its own `desc:` lines.
    pub about: Vec<String>,
    pub scope: Scope,
}

impl Section {
    /// A section that `is_alone` in its file is one that `callgrind_annotate` can read.
    pub(super) fn write(
        &self,
        source: &Source,
        common: &Common,
        is_alone: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let entries = Entries::new(source, &self.scope, common.layout);
        let totals = entries.totals.iter().map(u64::to_string).collect::<Vec<_>>().join(" ");
        self.write_header(source, common, out)?;
        writeln!(out, "summary: {totals}")?;
        let mut body = Body {
            out,
            places: Places { code: &source.recording.code, layout: common.layout },
            names: &common.names,
            disguised: &entries.disguised,
            // `callgrind_annotate` takes the cost of 0 calls for the caller's own. So a call that began before the
            // section did is written as one call.
            fewest_calls: is_alone.into(),
            defined: FxHashSet::default(),
            function: None,
            file: None,
            last: None,
        };
        entries.by_place.iter().try_for_each(|(&(function, at, kind), entry)| body.entry(function, at, kind, entry))?;
        writeln!(out, "\ntotals: {totals}")
    }

    fn write_header(&self, source: &Source, common: &Common, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "part: {}", self.part)?;
        if let Some(number) = self.thread {
            writeln!(out, "thread: {number}\ndesc: Thread: {} of process {}", self.scope.tid, self.scope.pid)?;
        }
        common.about.iter().chain(&self.about).try_for_each(|line| writeln!(out, "desc: {}", printable(line)))?;
        let positions = [(common.layout.instructions, " instr"), (common.layout.lines, " line")];
        let positions: String = positions.into_iter().filter_map(|(is_given, name)| is_given.then_some(name)).collect();
        writeln!(out, "\npositions:{positions}")?;
        for column in &source.columns {
            writeln!(out, "event: {} : {}", column.short_name, column.metric.name)?;
        }
        let events: Vec<&str> = source.columns.iter().map(|column| column.short_name.as_str()).collect();
        writeln!(out, "events: {}", events.join(" "))
    }
}

/// Something with a name. Each kind has its own numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Named {
    Object(ObjectId),
    File(Option<FileId>),
    Function(FunctionId),
}

/// Keeps track of what a reader knows, since a line says only what has changed.
struct Body<'a> {
    out: &'a mut dyn Write,
    places: Places<'a>,
    names: &'a [String],
    disguised: &'a FxHashSet<FileId>,
    fewest_calls: u64,
    defined: FxHashSet<Named>,
    function: Option<FunctionId>,
    file: Option<FileId>,
    /// The position of the function's last line.
    last: Option<Position>,
}

impl Body<'_> {
    fn entry(&mut self, function: FunctionId, at: Position, kind: Kind, entry: &Entry) -> io::Result<()> {
        if self.function != Some(function) {
            self.start(function)?;
        }
        if at.file != self.file {
            let is_back = at.file == self.places.entry(function).file;
            self.name(if is_back { "fe" } else { "fi" }, Named::File(at.file))?;
            self.file = at.file;
        }
        match kind {
            Kind::Cost => {}
            Kind::Call(callee) => {
                if self.object(callee) != self.object(function) {
                    self.name("cob", Named::Object(self.object(callee)))?;
                }
                let target = self.places.entry(callee);
                self.other_file("cfi", target)?;
                self.name("cfn", Named::Function(callee))?;
                writeln!(self.out, "calls={} {}", entry.count.max(self.fewest_calls), self.spell(target))?;
            }
            Kind::Jump(target) => {
                self.other_file("jfi", target)?;
                writeln!(self.out, "jump={} {}", entry.count, self.spell(target))?;
            }
            // The manual gives another order, but this is what Callgrind writes and KCachegrind reads.
            Kind::Branch(target) => {
                self.other_file("jfi", target)?;
                writeln!(self.out, "jcnd={}/{} {}", entry.count, entry.executed, self.spell(target))?;
            }
        }
        write!(self.out, "{}", self.spell(at))?;
        self.last = Some(at);
        let needed = entry.costs.iter().rposition(|&cost| cost != 0).unwrap_or(0) + 1;
        entry.costs.iter().take(needed).try_for_each(|cost| write!(self.out, " {cost}"))?;
        writeln!(self.out)
    }

    fn start(&mut self, function: FunctionId) -> io::Result<()> {
        writeln!(self.out)?;
        if self.function.is_none_or(|last| self.object(last) != self.object(function)) {
            self.name("ob", Named::Object(self.object(function)))?;
        }
        (self.function, self.file, self.last) = (Some(function), self.places.entry(function).file, None);
        self.name("fl", Named::File(self.file))?;
        self.name("fn", Named::Function(function))
    }

    fn object(&self, function: FunctionId) -> ObjectId {
        self.places.code.functions[function.index()].object
    }

    fn other_file(&mut self, key: &str, target: Position) -> io::Result<()> {
        if target.file == self.file { Ok(()) } else { self.name(key, Named::File(target.file)) }
    }

    fn name(&mut self, key: &str, named: Named) -> io::Result<()> {
        let code = self.places.code;
        let (number, prefix, name) = match named {
            Named::Object(id) => (id.0 + 1, "", code.objects[id.index()].path.as_str()),
            Named::Function(id) => (id.0 + 1, "", self.names[id.index()].as_str()),
            Named::File(None) => (1, "", UNKNOWN),
            Named::File(Some(id)) => {
                let path = code.files[id.index()].as_str();
                (id.0 + 2, if self.disguised.contains(&id) && path.starts_with('/') { "/." } else { "" }, path)
            }
        };
        let name = if name.trim().is_empty() { UNKNOWN } else { name };
        let looks_numbered =
            name.strip_prefix('(').is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
        if !self.places.layout.compress_strings && !looks_numbered {
            writeln!(self.out, "{key}={prefix}{}", printable(name))
        } else if self.defined.insert(named) {
            writeln!(self.out, "{key}=({number}) {prefix}{}", printable(name))
        } else {
            writeln!(self.out, "{key}=({number})")
        }
    }

    fn spell(&self, position: Position) -> String {
        let layout = self.places.layout;
        let last = self.last.filter(|_| layout.compress_positions);
        let address =
            || step(last.map(|it| it.address), position.address).unwrap_or_else(|| format!("{:#x}", position.address));
        let line =
            || step(last.map(|it| it.line.into()), position.line.into()).unwrap_or_else(|| position.line.to_string());
        match (layout.instructions, layout.lines) {
            (true, true) => format!("{} {}", address(), line()),
            (true, false) => address(),
            (false, _) => line(),
        }
    }
}

/// The way from one address or line to another, if it is short.
fn step(from: Option<u64>, to: u64) -> Option<String> {
    let from = from.filter(|from| from.abs_diff(to) < LONGEST_STEP && to != 0)?;
    Some(if from == to { "*".into() } else { format!("{:+}", to.wrapping_sub(from).cast_signed()) })
}
