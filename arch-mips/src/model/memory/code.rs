//! The instruction cache.
//!
//! A path whose lines have all been found takes a *lease* on them, which holds until one of them is replaced. Until then
//! a run of the path only notes the time in its lease. A way learns of those times when its set has to give up a line.

use pwb_counters::PathId;
use pwb_counters::cache::Geometry;

use super::store::{Bookmark, Store};

/// Code that keeps being rewritten would otherwise leave ever more paths on one line.
const MOST_TENANTS: usize = 128;

/// The first and the last line that a path's code lies in.
pub struct Lines([Bookmark; 2]);

#[derive(Clone, Copy, Default)]
pub struct Lease {
    pub holds: bool,
    pub last_run: u64,
}

pub struct CodeCache {
    pub store: Store,
    /// By path. All are for one process.
    pub leases: Vec<Lease>,
    /// By way: the paths that have taken a lease on its line, even if that has ended since.
    tenants: Vec<Vec<PathId>>,
    /// The ways that have been let since the process changed, each with `is_let` set.
    let_ways: Vec<usize>,
    is_let: Vec<bool>,
}

impl CodeCache {
    pub fn new(geometry: Geometry) -> Self {
        let store = Store::new(geometry);
        let (tenants, is_let) = (vec![Vec::new(); store.ways()], vec![false; store.ways()]);
        Self { store, leases: Vec::new(), tenants, let_ways: Vec::new(), is_let }
    }

    /// For the next path, whose bytes go from `first` to `last`.
    pub fn add_path(&mut self, first: u64, last: u64) -> Lines {
        self.leases.push(Lease::default());
        Lines([first, last].map(|address| Bookmark::new(&self.store, address)))
    }

    /// How many lines there are from the first to the last.
    pub fn count(&self, Lines([first, last]): &Lines) -> u64 {
        last.line(&self.store, 0) - first.line(&self.store, 0) + 1
    }

    /// Reads a path's lines if it has a lease on them.
    #[inline(always)]
    pub fn read_leased(&mut self, path: PathId, time: u64) -> bool {
        let lease = &mut self.leases[path.index()];
        if lease.holds {
            lease.last_run = time;
        }
        lease.holds
    }

    /// Reads lines in order for as long as they quickly hit, and says whether all did.
    #[inline(always)]
    pub fn read_quickly(&mut self, Lines([first, last]): &Lines, offset: u64, time: u64) -> bool {
        let store = &mut self.store;
        let (start, end) = (first.line(store, offset), last.line(store, offset));
        first.read_quickly(store, offset, time)
            && (start + 1..end).all(|line| store.use_quickly(store.address_of(line), false, time + line - start))
            && last.read_quickly(store, offset, time + end - start)
    }

    /// Gives a path a lease on its lines, which must all be there.
    pub fn lease(&mut self, path: PathId, lines: &Lines, offset: u64) {
        let (first, count) = (lines.0[0].line(&self.store, offset), self.count(lines));
        // One time could not order two lines in the same set.
        if count > self.store.sets() {
            return;
        }
        for line in first..first + count {
            let way = self.store.search(line).expect("the line has just been read");
            if self.tenants[way].len() == MOST_TENANTS {
                self.end_leases_on(way);
            }
            if !self.tenants[way].contains(&path) {
                self.tenants[way].push(path);
            }
            if !std::mem::replace(&mut self.is_let[way], true) {
                self.let_ways.push(way);
            }
        }
        self.leases[path.index()] = Lease { holds: true, last_run: 0 };
    }

    /// Reads a line, in place of the least recently used if it is missing, and says whether it was there.
    #[inline(always)]
    pub fn read(&mut self, line: u64, time: u64) -> bool {
        let is_hit = self.store.read(line, time);
        if !is_hit {
            self.replace(line, time);
        }
        is_hit
    }

    #[inline(never)]
    fn replace(&mut self, line: u64, time: u64) {
        self.store.set_of(line).for_each(|way| self.ask_tenants(way));
        let way = self.store.oldest(line);
        self.end_leases_on(way);
        self.store.put(line, false, time, |_, _| way);
    }

    fn ask_tenants(&mut self, way: usize) {
        let last_runs = self.tenants[way].iter().map(|path| self.leases[path.index()].last_run);
        self.store.slot_of(way).note_past_read(last_runs.fold(0, u64::max));
    }

    fn end_leases_on(&mut self, way: usize) {
        self.ask_tenants(way);
        self.tenants[way].drain(..).for_each(|path| self.leases[path.index()].holds = false);
    }

    /// Needed before another process's paths use leases.
    pub fn end_leases(&mut self) {
        while let Some(way) = self.let_ways.pop() {
            self.end_leases_on(way);
            self.is_let[way] = false;
        }
    }

    pub fn empty(&mut self) {
        self.end_leases();
        self.store.empty();
    }
}
