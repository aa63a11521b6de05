//! The perf events of one thread, and which of them have a counter.
//!
//! The policy is Linux's. A group is on the counters as a whole or not at all. Pinned groups choose first, and one that
//! finds no room fails for good. The others follow in line until one does not fit; after each turn, the first of them
//! goes to the back. A turn is a number of instructions, so that every run shares the counters out alike.

use std::rc::{Rc, Weak};

use pwb_counters::ThreadId;
use pwb_counters::pmu::{Counter, Source, Sum, Totals};

use super::Event;
use super::attributes::*;

/// What has been counted, with the times in the thread's own cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub count: u64,
    pub enabled: u64,
    pub running: u64,
}

/// An event as it counts one thread.
pub struct Member {
    /// Gone once its last descriptor is closed.
    event: Weak<Event>,
    attributes: Attributes,
    is_enabled: bool,
    has_failed: bool,
    awaits_exec: bool,
    count: Counter,
    enabled: Counter,
    running: Counter,
}

impl Member {
    pub fn new(event: &Rc<Event>) -> Self {
        let (attributes, [count, enabled, running]) = (event.attributes, Default::default());
        let (is_enabled, awaits_exec) = (!attributes.has(DISABLED), attributes.has(ENABLE_ON_EXEC));
        Self {
            event: Rc::downgrade(event),
            attributes,
            is_enabled,
            has_failed: false,
            awaits_exec,
            count,
            enabled,
            running,
        }
    }

    pub fn event(&self) -> Option<Rc<Event>> {
        self.event.upgrade()
    }

    pub fn is(&self, event: &Event) -> bool {
        std::ptr::eq(self.event.as_ptr(), event)
    }

    /// Whether it is pinned and found no counter.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Takes effect at the next [`Context::schedule`].
    pub fn set_enabled(&mut self, is_enabled: bool) {
        self.is_enabled = is_enabled;
        self.has_failed &= !is_enabled;
    }

    /// The times go on.
    pub fn reset(&mut self, totals: &mut dyn Totals) {
        self.count.write(0, totals);
    }

    pub fn add_to(&self, reading: &mut Reading, totals: &mut dyn Totals) {
        reading.count += self.count.read(totals);
        reading.enabled += self.enabled.read(totals);
        reading.running += self.running.read(totals);
    }
}

/// Events that count over the same stretches. The first leads: while it is disabled, all are.
pub struct Group(pub Vec<Member>);

impl Group {
    fn leader(&self) -> &Member {
        &self.0[0]
    }

    /// The counters that can take each of its enabled events that need one.
    fn wishes(&self) -> impl Iterator<Item = u32> {
        let enabled = self.0.iter().filter(|member| member.is_enabled && self.leader().is_enabled);
        enabled.map(|member| member.attributes.measure.counters).filter(|&counters| counters != 0)
    }

    fn takes_turns(&self) -> bool {
        !self.leader().attributes.has(PINNED) && self.wishes().next().is_some()
    }

    /// Whether all its events and one more could be on the counters at once.
    pub fn has_room_for(&self, attributes: &Attributes) -> bool {
        let all = self.0.iter().map(|member| &member.attributes).chain([attributes]);
        let wishes: Vec<_> = all.map(|event| event.measure.counters).filter(|&counters| counters != 0).collect();
        can_place(&wishes, 0)
    }

    fn set_running(&mut self, is_running: bool, thread: ThreadId, totals: &mut dyn Totals) {
        let is_led = self.leader().is_enabled;
        for member in &mut self.0 {
            let is_enabled = is_led && member.is_enabled;
            let source = |sum, is_on: bool| is_on.then_some(Source { sum, thread: Some(thread) });
            member.count.follow(source(member.attributes.measure.sum, is_enabled && is_running), totals);
            member.enabled.follow(source(Sum::CYCLES, is_enabled), totals);
            member.running.follow(source(Sum::CYCLES, is_enabled && is_running), totals);
        }
    }
}

/// Whether each wish can get a counter of its own that is not `taken`.
fn can_place(wishes: &[u32], taken: u32) -> bool {
    let Some((first, rest)) = wishes.split_first() else { return true };
    let mut free = (0..u32::BITS - first.leading_zeros()).map(|bit| 1 << bit).filter(|bit| first & !taken & bit != 0);
    free.any(|counter| can_place(rest, taken | counter))
}

/// The counters that have been given out.
#[derive(Default)]
struct Placement {
    wishes: Vec<u32>,
    /// No more will be.
    is_closed: bool,
}

impl Placement {
    fn admit(&mut self, group: &Group) -> bool {
        if group.wishes().next().is_none() {
            return true;
        }
        let wishes: Vec<_> = self.wishes.iter().copied().chain(group.wishes()).collect();
        let is_exclusive = group.leader().attributes.has(EXCLUSIVE);
        let fits = !self.is_closed && (!is_exclusive || self.wishes.is_empty()) && can_place(&wishes, 0);
        if fits {
            *self = Self { wishes, is_closed: is_exclusive };
        }
        fits
    }
}

pub struct Context {
    thread: ThreadId,
    /// In line for the counters.
    pub groups: Vec<Group>,
    /// Some group is waiting for its turn.
    is_crowded: bool,
}

impl Context {
    pub fn new(thread: ThreadId) -> Self {
        Self { thread, groups: Vec::new(), is_crowded: false }
    }

    pub fn members(&mut self) -> impl Iterator<Item = &mut Member> {
        self.groups.iter_mut().flat_map(|group| &mut group.0)
    }

    /// Gives out the counters afresh, and says whether some group has to wait.
    pub fn schedule(&mut self, totals: &mut dyn Totals) -> bool {
        self.forget_closed();
        let mut placement = Placement::default();
        self.is_crowded = false;
        for is_pinned in [true, false] {
            for group in self.groups.iter_mut().filter(|group| group.leader().attributes.has(PINNED) == is_pinned) {
                let fits = placement.admit(group);
                if !fits && is_pinned {
                    (group.0[0].is_enabled, group.0[0].has_failed) = (false, true);
                } else if !fits {
                    (placement.is_closed, self.is_crowded) = (true, true);
                }
                group.set_running(fits, self.thread, totals);
            }
        }
        self.is_crowded
    }

    /// Ends a turn. This takes effect at the next [`Self::schedule`].
    pub fn rotate(&mut self) {
        if let Some(first) = self.groups.iter().position(Group::takes_turns).filter(|_| self.is_crowded) {
            self.groups[first..].rotate_left(1);
        }
    }

    /// Those whose leader has been closed each become a group.
    pub fn forget_closed(&mut self) {
        let is_open = |member: &Member| member.event.strong_count() > 0;
        if self.members().all(|member| is_open(member)) {
            return;
        }
        for Group(members) in std::mem::take(&mut self.groups) {
            let is_led = is_open(&members[0]);
            let open = members.into_iter().filter(is_open);
            if is_led {
                self.groups.push(Group(open.collect()))
            } else {
                self.groups.extend(open.map(|m| Group(vec![m])))
            }
        }
    }

    /// The context of a thread that this one has started, in its own process or as a new one.
    pub fn inherited_by(&self, child: ThreadId, is_same_process: bool) -> Self {
        let passes_on = |group: &&Group| {
            let attributes = group.leader().attributes;
            attributes.has(INHERIT) && (is_same_process || !attributes.has(INHERIT_THREAD))
        };
        let copy = |member: &Member| {
            let [count, enabled, running] = Default::default();
            Member { event: member.event.clone(), count, enabled, running, ..*member }
        };
        let groups = self.groups.iter().filter(passes_on).map(|group| Group(group.0.iter().map(copy).collect()));
        Self { groups: groups.collect(), ..Self::new(child) }
    }

    /// Acts on the thread's `execve`. This takes effect at the next [`Self::schedule`].
    pub fn exec(&mut self) {
        for member in self.members() {
            if std::mem::take(&mut member.awaits_exec) {
                member.set_enabled(true);
            } else if member.attributes.has(REMOVE_ON_EXEC) {
                member.set_enabled(false);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVEN: u32 = 1;
    const ODD: u32 = 2;
    const BOTH: u32 = 3;

    /// Every thread has run this many cycles.
    struct Cycles(u64);

    impl Totals for Cycles {
        fn total(&mut self, _: usize, _: Option<ThreadId>) -> u64 {
            self.0
        }
    }

    /// A group for each pair of counters and flags.
    fn open(wanted: &[(u32, u64)]) -> (Context, Vec<Rc<Event>>) {
        let event = |&(counters, flags): &(u32, u64)| {
            let measure = Measure { sum: Sum::CYCLES, counters, is_time: false };
            Rc::new(Event { attributes: Attributes { measure, flags, read_format: 0 }, ..Event::default() })
        };
        let events: Vec<_> = wanted.iter().map(event).collect();
        let groups = events.iter().map(|event| Group(vec![Member::new(event)])).collect();
        (Context { groups, ..Context::new(ThreadId(0)) }, events)
    }

    /// In how many of twelve turns each event ran.
    fn turns(context: &mut Context, events: &[Rc<Event>]) -> Vec<u64> {
        for turn in 0..12 {
            context.schedule(&mut Cycles(turn));
            context.rotate();
        }
        let count = |event: &Rc<Event>| {
            let mut reading = Reading::default();
            context.members().filter(|m| m.is(event)).for_each(|m| m.add_to(&mut reading, &mut Cycles(12)));
            reading.count
        };
        events.iter().map(count).collect()
    }

    #[test]
    fn counters_are_shared_out_by_linux_s_rules() {
        let shares = |wanted: &[(u32, u64)]| {
            let (mut context, events) = open(wanted);
            turns(&mut context, &events)
        };
        assert_eq!(shares(&[(BOTH, 0), (EVEN, 0), (0, 0)]), [12, 12, 12]);
        assert_eq!(shares(&[(EVEN, 0), (0, 0), (EVEN, 0)]), [6, 12, 6]);
        assert_eq!(shares(&[(BOTH, 0), (BOTH, 0), (EVEN, 0)]), [8, 8, 8]);
        // The odd event waits whenever both even ones are before it.
        assert_eq!(shares(&[(EVEN, 0), (EVEN, 0), (ODD, 0)]), [8, 4, 8]);
        assert_eq!(shares(&[(BOTH, 0), (BOTH, 0), (ODD, PINNED)]), [6, 6, 12]);
        assert_eq!(shares(&[(ODD, PINNED), (ODD, PINNED), (EVEN, 0)]), [12, 0, 12]);
        assert_eq!(shares(&[(BOTH, EXCLUSIVE), (BOTH, 0)]), [6, 6]);
        assert_eq!(shares(&[(EVEN, DISABLED), (EVEN, 0)]), [0, 12]);
    }

    #[test]
    fn a_closed_event_frees_its_counter() {
        let (mut context, mut events) = open(&[(EVEN, 0), (EVEN, 0)]);
        events.remove(0);
        assert_eq!(turns(&mut context, &events), [12]);
    }

    #[test]
    fn a_child_gets_what_is_inherited_and_exec_switches_it() {
        let flags = [0, INHERIT_THREAD, DISABLED, DISABLED | ENABLE_ON_EXEC, REMOVE_ON_EXEC];
        let wanted: Vec<_> = [(0, 0)].into_iter().chain(flags.map(|flags| (0, flags | INHERIT))).collect();
        let (parent, events) = open(&wanted);
        assert_eq!(turns(&mut parent.inherited_by(ThreadId(1), true), &events), [0, 12, 12, 0, 0, 12]);
        let mut child = parent.inherited_by(ThreadId(2), false);
        child.exec();
        assert_eq!(turns(&mut child, &events), [0, 12, 0, 0, 12, 0]);
    }
}
