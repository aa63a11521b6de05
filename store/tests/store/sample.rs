//! Profiles built by hand, for these tests and the end-to-end tests of the reports.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use pwb_counters::profile::{Call, Context, Encoding, Function, Instruction, Line, Object, Profile, Scope};
use pwb_counters::{Accuracy, ContextId, Event, FileId, FunctionId, InstructionId, Isa, ObjectId, event};
use pwb_store::{Database, NewRun, RunId, Status};

/// An event that only some cores have.
pub const STALLS: Event = Event { name: "stalls", callgrind: None, accuracy: Accuracy::Modelled, meaning: "Waits." };

/// The order of the counts that [`Recorder::run`] takes.
pub const EVENTS: [Event; 7] = [
    event::INSTRUCTIONS,
    event::CYCLES,
    event::LOADS,
    event::STORES,
    event::DCACHE_LOAD_MISSES,
    event::DCACHE_STORE_MISSES,
    STALLS,
];

/// Builds a profile from calls, returns and costs. Each line of a function is one instruction.
pub struct Recorder {
    pub profile: Profile,
    instructions: BTreeMap<(FunctionId, u32), InstructionId>,
    stack: Vec<ContextId>,
    contexts: Vec<(Context, Vec<u64>)>,
    counts: BTreeMap<InstructionId, Vec<u64>>,
    calls: BTreeMap<(InstructionId, FunctionId), u64>,
}

impl Recorder {
    pub fn new() -> Self {
        let mut profile = Profile { events: EVENTS.into(), ..Profile::default() };
        let object = |path: &str| Object { path: path.into(), hash: Some(format!("hash of {path}")) };
        profile.code.objects = vec![object("/bin/demo"), object("/lib/libc.so.6")];
        profile.code.files = vec!["/src/demo.c".into()];
        let (instructions, stack, contexts, counts, calls) = Default::default();
        Self { profile, instructions, stack, contexts, counts, calls }
    }

    /// A function of the program, which has source lines.
    pub fn function(&mut self, name: &str) -> FunctionId {
        let functions = &mut self.profile.code.functions;
        let (address, line) = (0x1000 * (functions.len() as u64 + 1), Some(Line { file: FileId(0), number: 1 }));
        functions.push(Function { name: name.into(), object: ObjectId(0), address, line });
        FunctionId::new(functions.len() - 1)
    }

    /// A function of the library, which has none.
    pub fn library_function(&mut self, name: &str) -> FunctionId {
        let id = self.function(name);
        let function = &mut self.profile.code.functions[id.index()];
        (function.object, function.line) = (ObjectId(1), None);
        id
    }

    /// Starts the thread in `function`, or calls it from line 1 of the current one.
    pub fn enter(&mut self, function: FunctionId) {
        let parent = self.stack.last().copied();
        let is_child = |(it, _): &(Context, _)| it.parent == parent && it.function == function;
        let known = self.folded(function).or_else(|| self.contexts.iter().position(is_child).map(ContextId::new));
        let id = known.unwrap_or_else(|| {
            self.contexts.push((Context { parent, function, calls: 0 }, vec![0; EVENTS.len()]));
            ContextId::new(self.contexts.len() - 1)
        });
        if parent.is_some() {
            let site = self.instruction(1);
            *self.calls.entry((site, function)).or_default() += 1;
            self.contexts[id.index()].0.calls += 1;
        }
        self.stack.push(id);
    }

    /// The ancestor that a call of `function` can return to without any function leaving the chain.
    fn folded(&self, function: FunctionId) -> Option<ContextId> {
        let context = |id: &ContextId| self.contexts[id.index()].0;
        let chain: Vec<_> = std::iter::successors(self.stack.last().copied(), |id| context(id).parent).collect();
        let functions = |chain: &[ContextId]| chain.iter().map(|id| context(id).function).collect::<HashSet<_>>();
        let at = chain.iter().position(|id| context(id).function == function)?;
        (functions(&chain[at..]) == functions(&chain)).then_some(chain[at])
    }

    pub fn leave(&mut self) {
        self.stack.pop();
    }

    /// Charges counts to a line of the current function.
    pub fn run(&mut self, line: u32, counts: &[u64]) -> &mut Instruction {
        let id = self.instruction(line);
        let context = &mut self.contexts[self.stack.last().unwrap().index()].1;
        for row in [context, self.counts.entry(id).or_insert_with(|| vec![0; EVENTS.len()])] {
            row.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
        &mut self.profile.code.instructions[id.index()]
    }

    fn instruction(&mut self, number: u32) -> InstructionId {
        let function = self.contexts[self.stack.last().unwrap().index()].0.function;
        let code = &mut self.profile.code;
        *self.instructions.entry((function, number)).or_insert_with(|| {
            let holder = &code.functions[function.index()];
            let address = holder.address + 4 * u64::from(number);
            let line = holder.line.map(|line| Line { number, ..line });
            let bytes = Encoding::new(&[0x27, 0xbd, 0, number as u8]);
            code.instructions.push(Instruction { function, address, bytes, line, ..Instruction::default() });
            InstructionId::new(code.instructions.len() - 1)
        })
    }

    /// Makes a scope of what has been recorded since the last one.
    pub fn end_scope(&mut self, part: u32, tid: u32) -> &mut Scope {
        let mut scope = Scope { part, pid: 100, tid, ..Scope::default() };
        for (id, counts) in std::mem::take(&mut self.counts) {
            scope.instructions.push(id);
            scope.taken.push(0);
            scope.instruction_counts.push(counts.into_iter().enumerate());
        }
        for (context, counts) in self.contexts.drain(..) {
            scope.contexts.push(context);
            scope.context_counts.push(counts.into_iter().enumerate());
        }
        let calls = std::mem::take(&mut self.calls).into_iter();
        scope.calls = calls.map(|((site, callee), count)| Call { site, callee, count }).collect();
        scope.calls.iter().for_each(|_| scope.call_counts.push([]));
        self.profile.parts.resize(self.profile.parts.len().max(part as usize), "a dump".into());
        self.stack.clear();
        self.profile.scopes.push(scope);
        self.profile.scopes.last_mut().unwrap()
    }
}

/// 100 instructions and 400 cycles, with direct and mutual recursion:
///
/// ```text
/// main 10/20
///   fib 20/40 -> fib 30/60 -> helper 5/100
///   helper 7/120
///   even 4/8 -> odd 6/12 -> even 8/16 -> puts 10/24
/// ```
pub fn demo() -> Profile {
    let mut r = Recorder::new();
    let [main, fib, helper, even, odd, _never_run] =
        ["main", "fib", "helper", "even", "odd", "never_run"].map(|name| r.function(name));
    let puts = r.library_function("puts");
    let chains: [&[(FunctionId, u32, &[u64])]; 3] = [
        &[(fib, 2, &[20, 40]), (fib, 3, &[30, 60]), (helper, 2, &[5, 100, 4, 0, 1, 0, 95])],
        &[(helper, 2, &[7, 120, 2, 2, 0, 1, 113])],
        &[(even, 2, &[4, 8]), (odd, 2, &[6, 12]), (even, 2, &[8, 16]), (puts, 2, &[10, 24, 8, 0, 4])],
    ];
    r.enter(main);
    r.run(1, &[10, 20]);
    for chain in chains {
        for &(function, line, counts) in chain {
            r.enter(function);
            r.run(line, counts);
        }
        chain.iter().for_each(|_| r.leave());
    }
    r.end_scope(1, 100);
    r.profile
}

/// A chain of `depth` contexts that alternate between two functions and cost one instruction and one cycle each.
pub fn chain(depth: usize) -> Profile {
    let mut r = Recorder::new();
    let functions = ["ping", "pong"].map(|name| r.function(name));
    for function in functions {
        r.enter(function);
        r.run(1, &[depth as u64 / 2; 2]);
    }
    let scope = r.end_scope(1, 100);
    (scope.contexts, scope.context_counts) = Default::default();
    for level in 0..depth {
        let parent = level.checked_sub(1).map(ContextId::new);
        scope.contexts.push(Context { parent, function: functions[level % 2], calls: 1 });
        scope.context_counts.push([(0, 1), (1, 1)]);
    }
    r.profile
}

/// A run that started at 2001-09-09 01:46:40 UTC and exited normally.
pub fn new_run(name: &str) -> NewRun {
    NewRun {
        name: name.into(),
        program: "./demo".into(),
        args: vec!["30".into(), "two words".into()],
        arch: "mips34k".into(),
        isa: Some(Isa::Mips),
        status: Status::Exited,
        exit_code: 0,
        message: None,
        started: UNIX_EPOCH + Duration::from_secs(1_000_000_000),
        wall_time: Duration::from_millis(250),
        model_version: 1,
        probing: Default::default(),
        program_hash: Some("hash of /bin/demo".into()),
        params: Vec::new(),
        inputs: Vec::new(),
    }
}

/// Adds a run to the database at `path`.
pub fn store(path: &Path, run: &NewRun, profile: &Profile) -> RunId {
    Database::create_or_open(path).unwrap().insert(run, profile).unwrap()
}
