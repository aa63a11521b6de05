//! Counts beside source lines and instructions, as data. It needs only the database and the source files.
//!
//! Every list of counts is in the order of [`Recording::totals`].

mod command;
mod data;
mod listing;
mod sheet;
mod source;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use pwb_counters::profile::{Code, Instruction, Line, Scope};
use pwb_counters::{FileId, FunctionId, Isa, ObjectId};
use pwb_store::Recording;

pub use self::command::{Detail, Request, annotate};
pub use self::source::{SourceFinder, SourceState, SourceText};

/// An instruction in assembly language.
#[derive(Clone, Debug, Default)]
pub struct Disassembly {
    /// Its mnemonic and operands.
    pub text: String,
    /// Where it leads, if it is a jump or call to a fixed address.
    pub target: Option<u64>,
    /// It is a branch that may or may not be taken.
    pub is_conditional: bool,
}

/// What annotation needs from outside the database.
#[derive(Clone, Debug)]
pub struct Tools {
    /// Reads an instruction.
    pub disassemble: fn(Isa, &Instruction) -> Disassembly,
    /// Finds source files.
    pub sources: SourceFinder,
}

/// A function's own code.
#[derive(Clone, Debug)]
pub struct AnnotatedFunction<'a> {
    /// The file that defines it, and then the others that it has code from, in order of their ids.
    pub files: Vec<AnnotatedFile<'a>>,
    /// Those that ran, by address.
    pub instructions: Vec<AnnotatedInstruction<'a>>,
}

/// The lines of one source file that some code came from.
#[derive(Clone, Debug)]
pub struct AnnotatedFile<'a> {
    /// As the debug information has it.
    pub path: &'a str,
    /// What the file holds now.
    pub source: Rc<SourceText>,
    /// The sum over its lines.
    pub own: Vec<u64>,
    /// By number: those with code, with a call, or on which a function starts.
    pub lines: BTreeMap<u32, AnnotatedLine<'a>>,
}

/// A line of source.
#[derive(Clone, Debug)]
pub struct AnnotatedLine<'a> {
    /// The counts of the instructions compiled from it.
    pub own: Vec<u64>,
    /// The calls that it made, by callee.
    pub calls: BTreeMap<FunctionId, Calls>,
    /// The counts of each function that was inlined here, with what was inlined into that. They are the own counts of
    /// other lines.
    pub inlined: BTreeMap<&'a str, Vec<u64>>,
}

/// The calls from one place to one function.
#[derive(Clone, Debug)]
pub struct Calls {
    /// How many there were.
    pub count: u64,
    /// The cost of those that were not recursive.
    pub inclusive: Vec<u64>,
}

/// An instruction that ran.
#[derive(Clone, Debug)]
pub struct AnnotatedInstruction<'a> {
    /// Its address, bytes, line and innermost inlined function.
    pub instruction: &'a Instruction,
    /// Its mnemonic and operands.
    pub text: String,
    /// The function that its fixed target is in and the offset from that function's entry, where that is known.
    pub target: Option<(FunctionId, u64)>,
    /// How often it was taken, if it is a conditional branch.
    pub taken: Option<u64>,
    /// Its counts, stall causes included.
    pub own: Vec<u64>,
    /// The calls that it made, by callee.
    pub calls: BTreeMap<FunctionId, Calls>,
}

/// Annotates the functions and files of a recording, summed over its parts and threads.
pub struct Annotator<'a> {
    code: &'a Code,
    events: usize,
    scope: Scope,
    isa: Option<Isa>,
    tools: &'a Tools,
    entries: HashMap<(ObjectId, u64), FunctionId>,
    sources: HashMap<FileId, Rc<SourceText>>,
}

impl<'a> Annotator<'a> {
    /// `isa` is that of the run.
    pub fn new(recording: &'a Recording, isa: Option<Isa>, tools: &'a Tools) -> Self {
        let code = &recording.code;
        let functions = code.functions.iter().enumerate().filter(|(_, function)| !function.name.is_empty());
        let entries = functions.map(|(id, it)| ((it.object, it.address), FunctionId::new(id))).collect();
        let (events, scope) = (recording.totals.len(), recording.merged());
        Self { code, events, scope, isa, tools, entries, sources: HashMap::new() }
    }

    /// One function, with the code that was inlined into it.
    pub fn function(&mut self, id: FunctionId) -> AnnotatedFunction<'a> {
        let code = self.code;
        let start = code.instructions.partition_point(|instruction| instruction.function < id);
        let end = code.instructions.partition_point(|instruction| instruction.function <= id);
        let home = code.functions[id.index()].line.map(|line| line.file);
        let mut files: Vec<_> = self.lines(start..end, |_| true).into_iter().collect();
        files.sort_by_key(|&(file, _)| Some(file) != home);
        let span = code.instructions[start..end].first().zip(code.instructions[start..end].last());
        let span = span.map_or(0..0, |(first, last)| first.address..last.address.saturating_add(1));
        AnnotatedFunction {
            files: files.into_iter().map(|(file, lines)| self.with_source(file, lines)).collect(),
            instructions: (start..end).map(|index| self.instruction(index, &span)).collect(),
        }
    }

    /// One source file, with the counts of all the functions that have code from it.
    pub fn file(&mut self, id: FileId) -> AnnotatedFile<'a> {
        let lines = self.lines(0..self.code.instructions.len(), |file| file == id).remove(&id);
        self.with_source(id, lines.unwrap_or_default())
    }

    /// What a source file holds now. Each is read once.
    pub fn source(&mut self, id: FileId) -> Rc<SourceText> {
        let find = || {
            let recorded = self.code.sources.iter().find(|source| source.file == id);
            Rc::new(self.tools.sources.find(&self.code.files[id.index()], recorded))
        };
        Rc::clone(self.sources.entry(id).or_insert_with(find))
    }

    fn with_source(&mut self, id: FileId, lines: BTreeMap<u32, AnnotatedLine<'a>>) -> AnnotatedFile<'a> {
        let mut own = vec![0; self.events];
        lines.values().for_each(|line| add(&mut own, line.own.iter().copied().enumerate()));
        AnnotatedFile { path: &self.code.files[id.index()], source: self.source(id), own, lines }
    }

    /// The row in the scope of the instruction at an index of the code, if it has counts.
    fn row(&self, index: usize) -> Option<usize> {
        self.scope.instructions.binary_search_by_key(&index, |id| id.index()).ok()
    }

    fn add_own(&self, index: usize, sum: &mut [u64]) {
        self.row(index).into_iter().for_each(|row| add(sum, self.scope.instruction_counts.row(row)));
    }

    fn add_calls(&self, index: usize, sums: &mut BTreeMap<FunctionId, Calls>) {
        let first = self.scope.calls.partition_point(|call| call.site.index() < index);
        for (row, call) in (first..).zip(&self.scope.calls[first..]).take_while(|(_, it)| it.site.index() == index) {
            let sum = sums.entry(call.callee).or_insert_with(|| Calls { count: 0, inclusive: vec![0; self.events] });
            sum.count += call.count;
            add(&mut sum.inclusive, self.scope.call_counts.row(row));
        }
    }

    /// Adds up some instructions by file and line.
    fn lines(&self, indexes: Range<usize>, is_wanted: impl Fn(FileId) -> bool) -> Lines<'a> {
        let code = self.code;
        let mut lines = Lines::new();
        let is_wanted = |line: &Line| line.number != 0 && is_wanted(line.file);
        for index in indexes {
            let instruction = &code.instructions[index];
            if let Some(start) = code.functions[instruction.function.index()].line.filter(is_wanted) {
                self.line(&mut lines, start);
            }
            if let Some(place) = instruction.line.filter(is_wanted) {
                let line = self.line(&mut lines, place);
                self.add_own(index, &mut line.own);
                self.add_calls(index, &mut line.calls);
            }
            // A function that was inlined into itself holds an instruction only once.
            let mut seen = Vec::new();
            for inline in code.inline_chain(instruction.inline) {
                let Some(call) = inline.call.filter(is_wanted) else { continue };
                if !seen.contains(&(call, &inline.name)) {
                    seen.push((call, &inline.name));
                    let inlined = self.line(&mut lines, call).inlined.entry(&inline.name);
                    self.add_own(index, inlined.or_insert_with(|| vec![0; self.events]));
                }
            }
        }
        lines
    }

    fn line<'l>(&self, lines: &'l mut Lines<'a>, place: Line) -> &'l mut AnnotatedLine<'a> {
        let empty = || AnnotatedLine { own: vec![0; self.events], calls: BTreeMap::new(), inlined: BTreeMap::new() };
        lines.entry(place.file).or_default().entry(place.number).or_insert_with(empty)
    }

    /// `span` holds the addresses of its function that ran.
    fn instruction(&self, index: usize, span: &Range<u64>) -> AnnotatedInstruction<'a> {
        let instruction = &self.code.instructions[index];
        let isa = self.isa.filter(|_| !instruction.bytes.is_empty());
        let Disassembly { text, target, is_conditional } =
            isa.map(|isa| (self.tools.disassemble)(isa, instruction)).unwrap_or_default();
        let (mut own, mut calls) = (vec![0; self.events], BTreeMap::new());
        self.add_own(index, &mut own);
        self.add_calls(index, &mut calls);
        let taken = self.row(index).filter(|_| is_conditional).map(|row| self.scope.taken[row]);
        let target = target.and_then(|address| self.locate(address, instruction.function, span));
        AnnotatedInstruction { instruction, text, target, taken, own, calls }
    }

    fn locate(&self, address: u64, from: FunctionId, span: &Range<u64>) -> Option<(FunctionId, u64)> {
        let function = &self.code.functions[from.index()];
        let entry = self.entries.get(&(function.object, address)).map(|&entered| (entered, 0));
        // Other functions lie between a function and its cold part, which comes first.
        let is_inside = span.contains(&address) && address >= function.address;
        entry.or(is_inside.then(|| (from, address - function.address)))
    }
}

type Lines<'a> = BTreeMap<FileId, BTreeMap<u32, AnnotatedLine<'a>>>;

fn add(sum: &mut [u64], cells: impl Iterator<Item = (usize, u64)>) {
    cells.for_each(|(event, count)| sum[event] += count);
}
