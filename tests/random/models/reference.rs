//! The caches, TLBs and predictors of `docs/cores.md`, written as plainly as can be.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use super::program::Kind;
use super::walk::{Flow, Step};

pub type Settings = BTreeMap<String, u64>;
/// Where each instruction lies.
pub type Places = [Range<u64>];

/// The names of the events that a step adds one to.
pub type Events = Vec<&'static str>;

const PAGE: u64 = 4096;

struct Cache {
    /// Line numbers and whether they have been written, the most recently used first.
    sets: Vec<VecDeque<(u64, bool)>>,
    ways: usize,
    line: u64,
}

impl Cache {
    fn new(sets: u64, ways: u64, line: u64) -> Option<Self> {
        (sets * ways > 0).then(|| Self { sets: vec![VecDeque::new(); sets as usize], ways: ways as usize, line })
    }

    fn named(settings: &Settings, name: &str) -> Option<Self> {
        let [size, ways, line] = ["size", "ways", "line"].map(|part| settings[&format!("{name}.{part}")]);
        Self::new(size / ways / line, ways, line)
    }

    /// A miss gives the address of the written line that made way, if one did.
    fn touch(&mut self, address: u64, write: bool) -> Result<(), Option<u64>> {
        let (number, sets) = (address / self.line, self.sets.len());
        let set = &mut self.sets[number as usize % sets];
        let held = set.iter().position(|line| line.0 == number).and_then(|way| set.remove(way));
        set.push_front((number, write || held.is_some_and(|line| line.1)));
        let evicted = if set.len() > self.ways { set.pop_back() } else { None };
        held.map(drop).ok_or(evicted.filter(|line| line.1).map(|line| line.0 * self.line))
    }

    /// Whether any line of these bytes misses.
    fn misses(&mut self, bytes: &Range<u64>) -> bool {
        self.touch(bytes.start, false).is_err() | self.touch(bytes.end - 1, false).is_err()
    }
}

/// Two-bit counters, which start at zero.
#[derive(Default)]
struct Counters(HashMap<u64, u8>);

impl Counters {
    fn predict_and_learn(&mut self, index: u64, taken: bool) -> bool {
        let counter = self.0.entry(index).or_default();
        let predicted = *counter >= 2;
        *counter = if taken { 3.min(*counter + 1) } else { counter.saturating_sub(1) };
        predicted
    }
}

/// For an access, or else a fetch: its own event, and those of a miss in each level.
fn names(kind: Option<Kind>) -> [&'static str; 3] {
    match kind {
        None => ["instructions", "icache_misses", "l2_fetch_misses"],
        Some(Kind::Load) => ["loads", "dcache_load_misses", "l2_load_misses"],
        Some(Kind::Store) => ["stores", "dcache_store_misses", "l2_store_misses"],
        Some(Kind::Prefetch) => ["prefetches", "prefetch_misses", "l2_prefetch_misses"],
    }
}

/// The fetch of a step, and then its accesses.
fn uses(step: &Step, places: &Places) -> Vec<(Option<Kind>, Range<u64>)> {
    let accesses = step.accesses.iter().map(|&(kind, address, size)| (Some(kind), address..address + size));
    [(None, places[step.instruction].clone())].into_iter().chain(accesses).collect()
}

pub fn x86(settings: &Settings, places: &Places, steps: &[Step]) -> Vec<Events> {
    let [mut icache, mut dcache] = ["icache", "dcache"].map(|name| Cache::named(settings, name).unwrap());
    let mut l2 = Cache::named(settings, "l2");
    let (mut counters, mut history, mut targets) = (Counters::default(), 0, HashMap::new());
    let events_of = |step: &Step| {
        let (mut events, address) = (Events::new(), places[step.instruction].start);
        for (kind, bytes) in uses(step, places) {
            let misses_first = if kind.is_none() { &mut icache } else { &mut dcache }.misses(&bytes);
            let misses_second = misses_first && l2.as_mut().is_some_and(|l2| l2.misses(&bytes));
            events.extend(&names(kind)[..=usize::from(misses_first) + usize::from(misses_second)]);
        }
        match step.flow {
            Flow::Conditional { taken } => {
                let predicted = counters.predict_and_learn(history * 128 + address % 128, taken);
                history = (2 * history + u64::from(taken)) % 128;
                events.extend(&["branches", "branch_misses"][..=usize::from(predicted != taken)]);
            }
            Flow::Jump { computed: Some(to) } | Flow::Call { computed: Some(to), .. } => {
                let is_wrong = targets.insert(address % 512, to) != Some(to);
                events.extend(&["indirect_branches", "indirect_misses"][..=usize::from(is_wrong)]);
            }
            _ => {}
        }
        events
    };
    steps.iter().map(events_of).collect()
}

pub fn mips(settings: &Settings, votes: bool, places: &Places, steps: &[Step]) -> Vec<Events> {
    let mut memory = MipsMemory {
        first_level: ["icache", "dcache"].map(|name| Cache::named(settings, name).unwrap()),
        l2: Cache::named(settings, "l2"),
        micro_tlbs: ["itlb.entries", "dtlb.entries"].map(|key| Cache::new(1, settings[key], PAGE)),
        main_tlb: vec![None; settings["jtlb.entries"] as usize],
        random: 1,
    };
    let mut predictor = MipsPredictor { votes, ..MipsPredictor::default() };
    let events_of = |step: &Step| {
        let mut events = Events::new();
        for (kind, bytes) in uses(step, places) {
            events.push(names(kind)[0]);
            match kind {
                Some(Kind::Prefetch) if memory.main_tlb.contains(&Some(bytes.start / PAGE / 2)) => {}
                Some(Kind::Prefetch) => continue,
                _ => memory.translate(kind.is_some(), bytes.start, &mut events),
            }
            memory.use_line(kind, bytes.start, &mut events);
        }
        events.extend(predictor.events(settings, places[step.instruction].start, step.flow));
        events
    };
    steps.iter().map(events_of).collect()
}

/// Pairs are for code and for data.
struct MipsMemory {
    first_level: [Cache; 2],
    l2: Option<Cache>,
    micro_tlbs: [Option<Cache>; 2],
    /// Numbers of pairs of pages.
    main_tlb: Vec<Option<u64>>,
    random: u32,
}

impl MipsMemory {
    fn translate(&mut self, is_data: bool, address: u64, events: &mut Events) {
        let (side, pair) = (usize::from(is_data), Some(address / PAGE / 2));
        if let Some(micro) = &mut self.micro_tlbs[side] {
            if micro.touch(address, false).is_ok() {
                return;
            }
            events.push(["itlb_misses", "dtlb_misses"][side]);
        }
        if !self.main_tlb.contains(&pair) {
            events.push(["jtlb_fetch_misses", "jtlb_data_misses"][side]);
            // Any generator would do, but it has to be the model's.
            self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let entry = (self.random >> 16) as usize % self.main_tlb.len();
            self.main_tlb[entry] = pair;
        }
    }

    fn use_line(&mut self, kind: Option<Kind>, address: u64, events: &mut Events) {
        let cache = &mut self.first_level[usize::from(kind.is_some())];
        let Err(victim) = cache.touch(address, kind == Some(Kind::Store)) else { return };
        events.push(names(kind)[1]);
        events.extend(victim.map(|_| "dcache_writebacks"));
        let Some(l2) = &mut self.l2 else { return };
        let read = l2.touch(address - address % cache.line, false);
        let write = victim.map_or(Ok(()), |victim| l2.touch(victim, true));
        events.extend(read.err().map(|_| names(kind)[2]));
        events.extend([read, write].iter().find(|touch| matches!(touch, Err(Some(_)))).map(|_| "l2_writebacks"));
    }
}

#[derive(Default)]
struct MipsPredictor {
    votes: bool,
    tables: [Counters; 3],
    history: u64,
    returns: VecDeque<usize>,
    targets: HashMap<u64, usize>,
}

impl MipsPredictor {
    fn events(&mut self, settings: &Settings, address: u64, flow: Flow) -> Events {
        if let Flow::Call { returns_to, .. } = flow {
            self.returns.push_front(returns_to);
            self.returns.truncate(settings["branch.return_stack"] as usize);
        }
        let (names, is_right) = match flow {
            Flow::Conditional { taken } => {
                let indexes = [address / 8, (address / 4) ^ self.history, self.history];
                let [a, b, c] =
                    [0, 1, 2].map(|n| self.tables[n].predict_and_learn(indexes[n] % settings["branch.entries"], taken));
                self.history = self.history << 1 | u64::from(taken);
                (["branches", "branch_misses"], taken == if self.votes && b == c { b } else { a })
            }
            Flow::Return { to } => (["returns", "return_misses"], self.returns.pop_front() == Some(to)),
            Flow::Jump { computed: Some(to) } | Flow::Call { computed: Some(to), .. } => {
                let index = (address / 4).checked_rem(settings["branch.targets"]);
                let predicted = index.and_then(|index| self.targets.insert(index, to));
                (["indirect_branches", "indirect_misses"], predicted == Some(to))
            }
            _ => return Events::new(),
        };
        names[..=usize::from(!is_right)].into()
    }
}
