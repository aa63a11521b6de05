//! The costs, calls and jumps of a scope, each at the position where the file puts it.
//!
//! A call's cost is that of the callee's outermost activations, so the calls into a function add up to its inclusive
//! cost. The calls *out of* it can add up to more than the total: in `f > g > f > h`, the cost of `h` is in both of
//! `f`'s calls. `callgrind_annotate --inclusive` shows that sum for each name `file:function` that nothing calls, so
//! such an *overdrawn* function must make all its calls under the name by which it is called.

use std::collections::BTreeMap;

use pwb_counters::profile::{Code, Instruction, Line, Scope};
use pwb_counters::{FileId, FunctionId, InstructionId, event};
use rustc_hash::FxHashSet;

use super::Layout;
use crate::export::source::Source;

/// What the layout leaves out is 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub address: u64,
    pub file: Option<FileId>,
    pub line: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Cost,
    Call(FunctionId),
    Jump(Position),
    Branch(Position),
}

#[derive(Default)]
pub struct Entry {
    /// The number of calls or jumps.
    pub count: u64,
    /// How often a branch ran.
    pub executed: u64,
    /// One for each column; none for a jump.
    pub costs: Vec<u64>,
}

pub struct Entries {
    pub by_place: BTreeMap<(FunctionId, Position, Kind), Entry>,
    /// One for each column.
    pub totals: Vec<u64>,
    /// The files of overdrawn functions that are called only from other files. `callgrind_annotate` strips its working
    /// folder from a function's file but not from a callee's, so these need a path that it does not recognise.
    pub disguised: FxHashSet<FileId>,
}

impl Entries {
    pub fn new(source: &Source, scope: &Scope, layout: Layout) -> Self {
        let code = &source.recording.code;
        let places = Places { code, layout };
        let (mut list, mut totals) = (Vec::new(), vec![0; source.columns.len()]);
        let mut spent = BTreeMap::<FunctionId, Vec<u64>>::new();
        for (row, id) in scope.instructions.iter().enumerate() {
            let (instruction, costs) = (&code.instructions[id.index()], source.values(&scope.instruction_counts, row));
            add(&mut totals, &costs);
            add(spent.entry(instruction.function).or_default(), &costs);
            list.push((
                (instruction.function, places.of(instruction), Kind::Cost),
                Entry { costs, ..Entry::default() },
            ));
        }

        let costs = (0..scope.calls.len()).map(|row| source.values(&scope.call_counts, row));
        let calls: Vec<_> = scope.calls.iter().map(|it| (it, &code.instructions[it.site.index()])).zip(costs).collect();
        calls.iter().for_each(|((_, site), costs)| add(spent.entry(site.function).or_default(), costs));
        spent.retain(|_, spent| spent.iter().zip(&totals).any(|(spent, total)| spent > total));
        let overdrawn = |function| spent.contains_key(&function);
        let mut called_at_home = FxHashSet::default();
        for ((call, site), costs) in calls {
            if call.count != 0 || costs.iter().any(|&cost| cost != 0) {
                let position = if overdrawn(site.function) { places.in_own_file(site) } else { places.of(site) };
                called_at_home.extend((position.file == places.entry(call.callee).file).then_some(call.callee));
                let entry = Entry { count: call.count, executed: 0, costs };
                list.push(((site.function, position, Kind::Call(call.callee)), entry));
            }
        }
        let strangers = spent.keys().filter(|function| !called_at_home.contains(function));
        let disguised = strangers.filter_map(|&function| places.entry(function).file).collect();

        for jump in scope.jumps.iter().filter(|jump| jump.count != 0) {
            let site = &code.instructions[jump.site.index()];
            let target = places.of(&code.instructions[jump.target.index()]);
            let executed = branch_executions(source, scope, jump.site);
            let kind = if executed.is_some() { Kind::Branch(target) } else { Kind::Jump(target) };
            let entry = Entry { count: jump.count, executed: executed.unwrap_or(0).max(jump.count), costs: Vec::new() };
            list.push(((site.function, places.of(site), kind), entry));
        }

        let mut by_place = BTreeMap::<_, Entry>::new();
        for (key, entry) in list {
            let sum = by_place.entry(key).or_default();
            sum.count += entry.count;
            sum.executed += entry.executed;
            add(&mut sum.costs, &entry.costs);
        }
        Self { by_place, totals, disguised }
    }
}

fn add(sum: &mut Vec<u64>, costs: &[u64]) {
    sum.resize(costs.len(), 0);
    sum.iter_mut().zip(costs).for_each(|(sum, cost)| *sum += cost);
}

/// How often an instruction ran, if it is a conditional branch that was taken.
fn branch_executions(source: &Source, scope: &Scope, id: InstructionId) -> Option<u64> {
    let row = scope.instructions.binary_search(&id).ok().filter(|&row| scope.taken[row] != 0)?;
    let mut counts = scope.instruction_counts.row(row);
    let executed = counts.find(|&(column, _)| source.recording.totals[column].event == event::INSTRUCTIONS.name);
    executed.map(|(_, count)| count)
}

/// Gives the positions of code.
pub struct Places<'a> {
    pub code: &'a Code,
    pub layout: Layout,
}

impl Places<'_> {
    pub fn entry(&self, function: FunctionId) -> Position {
        let it = &self.code.functions[function.index()];
        self.position(function, it.address, it.line)
    }

    fn of(&self, instruction: &Instruction) -> Position {
        self.position(instruction.function, instruction.address, instruction.line)
    }

    /// For code from another file, the line of the function's own file into which it was inlined.
    fn in_own_file(&self, instruction: &Instruction) -> Position {
        let home = self.entry(instruction.function).file;
        let inlines = std::iter::successors(instruction.inline, |id| self.code.inlines[id.index()].parent);
        let lines = [instruction.line].into_iter().chain(inlines.map(|id| self.code.inlines[id.index()].call));
        self.position(instruction.function, instruction.address, lines.flatten().find(|it| Some(it.file) == home))
    }

    /// Code with no line is at line 0 of its function's file.
    fn position(&self, function: FunctionId, address: u64, line: Option<Line>) -> Position {
        let line = line.filter(|_| self.layout.lines);
        Position {
            address: if self.layout.instructions { address } else { 0 },
            file: line.or(self.code.functions[function.index()].line).map(|line| line.file),
            line: line.map_or(0, |line| line.number),
        }
    }
}
