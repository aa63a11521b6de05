//! gprof's `gmon.out`: a histogram of one event over the main executable's addresses, and the calls within it.
//!
//! Addresses are those of the symbol table, as glibc writes them for a position-independent program too.

mod histogram;

use std::collections::BTreeMap;
use std::io::{self, Write};

use pwb_counters::profile::{Code, Scope};
use pwb_counters::{FunctionId, Isa, ObjectId};
use pwb_store::Database;

use self::histogram::{BIN_BYTES, Histogram, Sample};
use super::source::{Source, stack};
use crate::Error;
use crate::number::{counted, grouped, percent, ratio};
use crate::subject::file_name;

const HISTOGRAM_TAG: u8 = 0;
const ARC_TAG: u8 = 1;
/// The bytes for the name of what is counted.
const DIMENSION_BYTES: usize = 15;
/// gprof adds up arcs that repeat.
const MOST_IN_ARC: u64 = i32::MAX as u64;

pub struct Gmon {
    isa: Isa,
    /// What a sample stands for.
    dimension: String,
    histogram: Histogram,
    /// The number of calls, by the address of the call and that of the callee.
    arcs: BTreeMap<(u64, u64), u64>,
}

impl Gmon {
    pub fn new(db: &Database, source: &Source, notes: &mut Vec<String>) -> Result<Self, Error> {
        let (run, column) = (&source.subject.run, &source.columns[0]);
        let reason = "gprof sees only the main executable, and nothing was counted there";
        let absent = || Error::CannotExport { run: run.id, reason };
        let (isa, object) = run.isa.zip(source.program).ok_or_else(absent)?;
        let program = Program { code: &source.recording.code, scope: source.recording.merged(), object };
        let (functions, samples): (Vec<_>, Vec<_>) = program.samples(source).into_iter().unzip();
        if functions.is_empty() {
            return Err(absent());
        }
        let histogram = Histogram::new(&samples);

        let costs: Vec<u64> = samples.iter().map(|samples| samples.iter().map(|it| it.count).sum()).collect();
        let (event, outside) = (&column.metric.name, column.total.saturating_sub(costs.iter().sum()));
        let share = |count| percent(ratio(count, column.total).unwrap_or(0.0));
        let name = file_name(&program.code.objects[object.index()].path);
        notes.push(format!(
            "gprof sees only {name}, so this leaves out {} of the {event} ({} of {})",
            share(outside),
            grouped(outside),
            grouped(column.total),
        ));
        let names = functions.iter().map(|id| program.code.functions[id.index()].name.as_str());
        let clones: Vec<_> = costs.into_iter().zip(names).filter(|&(cost, it)| cost != 0 && is_skipped(it)).collect();
        if let Some((_, costliest)) = clones.iter().max() {
            notes.push(format!(
                "gprof skips symbols like {costliest}, and will give {} of the {event}, in {}, to others; \
                to keep them, save the output of nm and pass it with gprof -S",
                share(clones.iter().map(|(cost, _)| cost).sum()),
                counted(clones.len(), "function"),
            ));
        }
        if db.param(run.id, "sources")?.is_some() {
            notes.push(
                "gprof needs the program, which pwb compiled and did not keep; build it yourself and run that".into(),
            );
        }
        let mut dimension = if event.len() <= DIMENSION_BYTES { event } else { &column.short_name }.clone();
        if histogram.exponent != 0 {
            let unit = grouped(10_u64.pow(histogram.exponent));
            notes.push(format!("a function has more {event} than gprof can add up, so its figures are in {unit}s"));
            dimension = format!("1e{} {dimension}", histogram.exponent);
        }
        Ok(Self { isa, dimension, histogram, arcs: program.arcs() })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let word = |value: u64| self.integer(value, 4);
        let pointer = |value: u64| self.integer(value, self.isa.pointer_size());
        out.write_all(&[b"gmon", &word(1)[..], &[0; 12]].concat())?;

        // With one sample to the unit, gprof prints counts where it would print seconds.
        let mut unit = [word(1), self.dimension.clone().into_bytes()].concat();
        unit.resize(4 + DIMENSION_BYTES, 0);
        unit.extend(self.dimension.bytes().find(u8::is_ascii_alphabetic).or(Some(b'e')));
        let mut records = self.histogram.records().peekable();
        // gprof refuses a file that has neither a histogram nor arcs.
        let empty = records.peek().is_none().then(|| (0, vec![0]));
        for (address, bins) in records.chain(empty) {
            let count = bins.len() as u64;
            let range = [pointer(address), pointer(address + count * BIN_BYTES)].concat();
            out.write_all(&[&[HISTOGRAM_TAG], &range[..], &word(count), &unit].concat())?;
            bins.into_iter().try_for_each(|bin| out.write_all(&self.integer(bin.into(), 2)))?;
        }
        for (&(site, callee), &count) in &self.arcs {
            for written in (0..count).step_by(MOST_IN_ARC as usize) {
                let count = word((count - written).min(MOST_IN_ARC));
                out.write_all(&[vec![ARC_TAG], pointer(site), pointer(callee), count].concat())?;
            }
        }
        Ok(())
    }

    /// In the guest's byte order.
    fn integer(&self, value: u64, size: usize) -> Vec<u8> {
        if self.isa.is_big_endian() {
            value.to_be_bytes()[8 - size..].into()
        } else {
            value.to_le_bytes()[..size].into()
        }
    }
}

/// Whether gprof ignores the symbol of such a function: one of GCC's clones, other than those made for constants.
fn is_skipped(name: &str) -> bool {
    [".isra.", ".part.", ".lto_priv."].iter().any(|suffix| name.contains(suffix))
}

/// The counts of a run, and the object that gprof will be given.
struct Program<'a> {
    code: &'a Code,
    scope: Scope,
    object: ObjectId,
}

impl Program<'_> {
    fn holds(&self, function: FunctionId) -> bool {
        self.code.functions[function.index()].object == self.object
    }

    fn entry(&self, function: FunctionId) -> u64 {
        self.code.functions[function.index()].address
    }

    /// The instructions of each function. Those of a `.cold` part, which lies before the entry and whose symbol gprof
    /// ignores, are counted at the entry.
    fn samples(&self, source: &Source) -> BTreeMap<FunctionId, Vec<Sample>> {
        let mut functions = BTreeMap::<_, Vec<_>>::new();
        for (row, id) in self.scope.instructions.iter().enumerate() {
            let instruction = &self.code.instructions[id.index()];
            if self.holds(instruction.function) {
                let count = source.values(&self.scope.instruction_counts, row)[0];
                let (address, size) = match self.entry(instruction.function) {
                    entry if instruction.address <= entry => (entry, BIN_BYTES),
                    _ => (instruction.address, instruction.bytes.len() as u64),
                };
                functions.entry(instruction.function).or_default().push(Sample { address, size, count });
            }
        }
        functions
    }

    /// A call that comes from a library, as `qsort` makes them, is given to the function that called the library.
    /// Calls to stubs are left out: they have no symbols, so gprof would take them for calls to `_init`.
    fn arcs(&self) -> BTreeMap<(u64, u64), u64> {
        let mut arcs = BTreeMap::<_, u64>::new();
        let mut from_outside = BTreeMap::<_, u64>::new();
        let is_stub = |function: FunctionId| self.code.functions[function.index()].name.ends_with("@plt");
        for call in self.scope.calls.iter().filter(|call| self.holds(call.callee) && !is_stub(call.callee)) {
            let site = &self.code.instructions[call.site.index()];
            *match self.holds(site.function) {
                true => arcs.entry((site.address.max(self.entry(site.function)), self.entry(call.callee))).or_default(),
                false => from_outside.entry(call.callee).or_default(),
            } += call.count;
        }
        for (index, context) in self.scope.contexts.iter().enumerate() {
            let Some(left) = from_outside.get_mut(&context.function) else { continue };
            let mut callers = stack(&self.scope.contexts, index).skip(1);
            let is_from_outside = callers.next().is_some_and(|caller| !self.holds(caller));
            if let Some(caller) = callers.find(|&it| is_from_outside && self.holds(it)) {
                // A context's calls include those of folded recursion, which have arcs of their own.
                let count = context.calls.min(*left);
                *left -= count;
                *arcs.entry((self.entry(caller), self.entry(context.function))).or_default() += count;
            }
        }
        arcs
    }
}
