//! What the inspectors have asked to be paused at, and which translated code that outdates.

use std::rc::{Rc, Weak};

use pwb_counters::trace::Block;
use pwb_counters::{ObjectId, Role, ThreadId};
use pwb_objects::{Catalog, Site, SiteKind};
use rustc_hash::FxHashMap;

use super::ifuncs::Resolving;
use super::{Access, BreakpointId, Mapping, Reason, Target, Watchpoint, WatchpointId};
use crate::translate::Translator;
use crate::{MappedFile, Protection, Space, SpaceId};

/// Beyond this many changes at once, all code is translated again rather than searched for each.
const MOST_CHANGES: usize = 32;

/// What an instruction is looked up by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Linked(ObjectId, u64),
    Address(u64),
    CallBefore(u64),
    AnyEntry,
}

/// Where a block is.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    object: ObjectId,
    linked: u64,
    address: u64,
    size: u64,
}

impl Extent {
    pub fn of(block: &Block, translator: &Translator) -> Self {
        let (first, last) = (block.steps[0], block.steps[block.steps.len() - 1]);
        let (object, linked) = translator.linked(first.id);
        Self { object, linked, address: first.address, size: last.end() - first.address }
    }

    /// The keys of one instruction of the block, which `ends_with_call` or not.
    pub(super) fn keys(self, block: &Block, index: usize, ends_with_call: bool) -> impl Iterator<Item = Key> {
        let step = block.steps[index];
        let linked = Key::Linked(self.object, self.linked.wrapping_add(step.address - self.address));
        let call = (ends_with_call && index + 1 == block.steps.len()).then_some(Key::CallBefore(step.end()));
        let entry = (index == 0 && block.is_entry && block.role == Role::Body).then_some(Key::AnyEntry);
        [Some(Key::Address(step.address)), Some(linked), entry, call].into_iter().flatten()
    }

    fn may_have(&self, key: Key) -> bool {
        match key {
            Key::Linked(object, address) => object == self.object && address.wrapping_sub(self.linked) < self.size,
            Key::Address(address) | Key::CallBefore(address) => address.wrapping_sub(self.address) <= self.size,
            Key::AnyEntry => true,
        }
    }
}

/// A breakpoint at one instruction, with the site if it was given as a place.
type Listener = (BreakpointId, Option<Rc<Site>>);

pub(super) struct Breakpoint {
    pub owner: usize,
    pub target: Target,
    pub sites: Vec<Rc<Site>>,
    keys: Vec<Key>,
}

/// What one inspector has asked for besides breakpoints and watchpoints.
#[derive(Default)]
pub(super) struct Owner {
    /// The counts of instructions to pause at: that of all threads, and one thread's.
    pub steps: [Option<(Option<ThreadId>, u64)>; 2],
    pub hears_of_switches: bool,
}

/// A reason that waits for the next instruction of one thread, or of any.
pub(super) struct Waiting {
    pub thread: Option<ThreadId>,
    pub owner: usize,
    pub reason: Reason,
}

/// The changes since code was last brought up to date.
#[derive(Default)]
pub(crate) struct Changes(Vec<Key>);

impl Changes {
    pub fn outdate(&self, block: &Extent) -> bool {
        self.0.len() > MOST_CHANGES || self.0.iter().any(|&key| block.may_have(key))
    }
}

#[derive(Default)]
pub(crate) struct Choices {
    pub(super) owners: Vec<Owner>,
    pub(super) breakpoints: Vec<Breakpoint>,
    pub(super) index: FxHashMap<Key, Vec<Listener>>,
    watchpoints: Vec<(WatchpointId, usize, SpaceId, Watchpoint)>,
    watchpoints_made: usize,
    pub(super) waiting: Vec<Waiting>,
    pub(super) resolving: Vec<Resolving>,
    /// The code that each resolver has been seen to pick.
    pub(super) picks: FxHashMap<Key, Vec<(ObjectId, u64)>>,
    changes: Changes,
    /// Every object that has been met, the program first.
    objects: Vec<(ObjectId, Rc<MappedFile>)>,
    /// The mapped files whose semaphores have been set. The weak pointer keeps the address from being used again.
    armed: FxHashMap<(SpaceId, *const MappedFile), Weak<MappedFile>>,
}

impl Choices {
    pub(super) fn add_owner(&mut self) {
        self.waiting.push(Waiting { thread: None, owner: self.owners.len(), reason: Reason::Start });
        self.owners.push(Owner::default());
    }

    /// Whether an instruction that was not chosen when it was translated might have to pause.
    #[inline]
    pub fn is_alert(&self) -> bool {
        self.is_watching() || self.needs_engine() || !self.waiting.is_empty()
    }

    /// Whether the engine has to prepare before another block runs.
    #[inline]
    pub(super) fn needs_engine(&self) -> bool {
        !self.changes.0.is_empty() || self.owners.iter().any(|owner| owner.steps != [None; 2])
    }

    pub(super) fn is_watching(&self) -> bool {
        !self.watchpoints.is_empty()
    }

    pub fn take_changes(&mut self) -> Option<Changes> {
        Some(std::mem::take(&mut self.changes)).filter(|changes| !changes.0.is_empty())
    }

    pub(super) fn add_breakpoint(&mut self, owner: usize, target: Target, catalog: &mut Catalog) -> BreakpointId {
        let id = BreakpointId(self.breakpoints.len());
        let key = match target {
            Target::Place(_) | Target::Resolvers => None,
            Target::Address(address) | Target::ReturnTo(address) => Some(Key::Address(address)),
            Target::CallBefore(address) => Some(Key::CallBefore(address)),
            Target::AnyEntry => Some(Key::AnyEntry),
        };
        self.breakpoints.push(Breakpoint { owner, target, sites: Vec::new(), keys: Vec::new() });
        match key {
            Some(key) => self.enter(key, id, None),
            None => (0..self.objects.len()).for_each(|object| self.resolve(id, object, catalog)),
        }
        id
    }

    pub(super) fn remove_breakpoint(&mut self, id: BreakpointId) {
        let breakpoint = &mut self.breakpoints[id.0];
        // With no keys left and no place to resolve, it never fires again.
        (breakpoint.target, breakpoint.sites) = (Target::AnyEntry, Vec::new());
        for key in std::mem::take(&mut breakpoint.keys) {
            let others = self.index.remove(&key).into_iter().flatten().filter(|entry| entry.0 != id);
            let others: Vec<_> = others.collect();
            self.index.extend((!others.is_empty()).then_some((key, others)));
            self.changes.0.push(key);
        }
    }

    fn enter(&mut self, key: Key, id: BreakpointId, site: Option<Rc<Site>>) {
        self.breakpoints[id.0].keys.push(key);
        self.index.entry(key).or_default().push((id, site));
        self.changes.0.push(key);
    }

    fn resolve(&mut self, id: BreakpointId, nth: usize, catalog: &mut Catalog) {
        let (object, file) = &self.objects[nth];
        let sites = match &self.breakpoints[id.0].target {
            Target::Place(spot) => catalog.sites(spot, *object, nth == 0, || file.contents().unwrap_or_default()),
            Target::Resolvers => catalog.resolvers(*object),
            _ => return,
        };
        for site in sites {
            if matches!(&site.kind, SiteKind::Marker(marker) if marker.semaphore.is_some()) {
                self.armed.clear();
            }
            self.add_picks(id, &site);
            self.add_site(id, site);
        }
    }

    /// If a place has a site at a resolver, gives it one at all that this has picked.
    pub(super) fn add_picks(&mut self, id: BreakpointId, resolver: &Site) {
        let is_wanted =
            resolver.kind == SiteKind::Resolver && matches!(self.breakpoints[id.0].target, Target::Place(_));
        let picks = self.picks.get(&Key::Linked(resolver.object, resolver.address)).filter(|_| is_wanted);
        for (object, address) in picks.cloned().unwrap_or_default() {
            self.add_site(id, Site { object, address, name: resolver.name.clone(), kind: SiteKind::Entry });
        }
    }

    /// Does nothing if the breakpoint has that site.
    fn add_site(&mut self, id: BreakpointId, site: Site) {
        let (key, site) = (Key::Linked(site.object, site.address), Rc::new(site));
        let listener = (id, Some(site.clone()));
        if !self.index.get(&key).is_some_and(|listeners| listeners.contains(&listener)) {
            self.breakpoints[id.0].sites.push(site);
            self.enter(key, id, listener.1);
        }
    }

    /// Takes note of the file that is mapped at an address: finds the places in it, and sets their semaphores.
    pub fn meet(&mut self, translator: &mut Translator, space: &mut Space, address: u64) -> Option<Mapping> {
        let file = space.region_at(address)?.file()?.clone();
        let (object, offset) = translator.object_at(space, address);
        let bias = translator.catalog.bias(object, offset, address);
        if self.objects.iter().all(|known| known.0 != object) {
            self.objects.push((object, file.clone()));
            let (nth, outdated) = (self.objects.len() - 1, self.changes.0.len());
            (0..self.breakpoints.len()).for_each(|id| self.resolve(BreakpointId(id), nth, &mut translator.catalog));
            // None of its code has been translated.
            self.changes.0.truncate(outdated);
        }
        if self.armed.insert((space.id(), Rc::as_ptr(&file)), Rc::downgrade(&file)).is_none() {
            let sites = self.breakpoints.iter().flat_map(|it| &it.sites).filter(|site| site.object == object);
            let semaphores =
                sites.filter_map(|site| if let SiteKind::Marker(it) = &site.kind { it.semaphore } else { None });
            semaphores.for_each(|semaphore| raise(space, semaphore.wrapping_add(bias), translator.is_big_endian));
        }
        Some(Mapping { object, file, bias })
    }

    /// Meets every file that has code in an address space, the lowest first.
    pub(super) fn meet_all(&mut self, translator: &mut Translator, space: &mut Space) -> Vec<Mapping> {
        let code = space.regions(0..u64::MAX).filter(|region| region.protection.contains(Protection::EXECUTE));
        let starts: Vec<_> = code.map(|region| region.start).collect();
        let mut mappings: Vec<_> = starts.into_iter().filter_map(|start| self.meet(translator, space, start)).collect();
        mappings.dedup_by_key(|mapping| mapping.object);
        mappings
    }

    /// The instructions of a new block that get a call, each with whether it is chosen. With `all`, every one does.
    pub fn calls(&self, block: &Block, extent: Extent, ends_with_call: bool, all: bool) -> Vec<(usize, bool)> {
        let is_chosen = |index| extent.keys(block, index, ends_with_call).any(|key| self.index.contains_key(&key));
        let steps = (0..block.steps.len()).map(|index| (index, is_chosen(index)));
        steps.skip_while(|&(_, is_chosen)| !(is_chosen || all || self.is_watching())).collect()
    }

    pub(super) fn add_watchpoint(&mut self, owner: usize, space: SpaceId, watchpoint: Watchpoint) -> WatchpointId {
        let id = WatchpointId(self.watchpoints_made);
        self.watchpoints_made += 1;
        self.change_watchpoints(|list| list.push((id, owner, space, watchpoint)));
        id
    }

    pub(super) fn remove_watchpoint(&mut self, id: WatchpointId) {
        self.change_watchpoints(|list| list.retain(|entry| entry.0 != id));
        self.waiting.retain(|waiting| !matches!(waiting.reason, Reason::Watchpoint(other, _) if other == id));
    }

    fn change_watchpoints(&mut self, change: impl FnOnce(&mut Vec<(WatchpointId, usize, SpaceId, Watchpoint)>)) {
        let was_watching = self.is_watching();
        change(&mut self.watchpoints);
        self.changes.0.extend((self.is_watching() != was_watching).then_some(Key::AnyEntry));
    }

    /// Has an access reported if it is watched.
    pub fn note_access(&mut self, thread: ThreadId, space: SpaceId, access: Access) {
        for (id, owner, watched_space, Watchpoint { range, loads, stores }) in &self.watchpoints {
            let overlaps =
                access.address < range.end && range.start < access.address.saturating_add(access.size.into());
            if overlaps && space == *watched_space && if access.is_store { *stores } else { *loads } {
                let reason = Reason::Watchpoint(*id, access);
                self.waiting.push(Waiting { thread: Some(thread), owner: *owner, reason });
            }
        }
    }

    /// Has it reported that a thread takes over a hardware context.
    pub fn note_switch(&mut self, thread: ThreadId) {
        self.waiting.retain(|waiting| waiting.reason != Reason::Switched || waiting.thread != Some(thread));
        let listeners = self.owners.iter().enumerate().filter(|(_, owner)| owner.hears_of_switches);
        self.waiting.extend(listeners.map(|(owner, _)| Waiting {
            thread: Some(thread),
            owner,
            reason: Reason::Switched,
        }));
    }
}

/// Gives a semaphore its first listener.
fn raise(space: &mut Space, address: u64, is_big_endian: bool) {
    let mut count = [0; 2];
    if space.read(address, &mut count).is_ok() && count == [0; 2] {
        // One that cannot be written stays as the program has it.
        let _ = space.write(address, &if is_big_endian { [0, 1] } else { [1, 0] });
    }
}
