//! The ranges that a guest tracks with `PWB_TRACK`, and the tracked state as a whole.
//!
//! Memory that has been given back soon holds something else, which would differ between schedules that are both right.
//! So a range keeps its last contents once it is freed or untracked, or `exit` is called after its stack frame has gone.

use std::collections::HashMap;

use pwb_debugger::{Expression, Guest, Item, MOST_TRACKED, State};
use pwb_emu::inspect::{BreakpointId, Reason, Target};

use super::View;
use crate::output;

const MOST_RANGES: usize = 10_000;

struct Range {
    pid: u32,
    /// The first thread tracked it, so its place in the list does not depend on the schedule.
    is_in_order: bool,
    address: u64,
    length: u64,
    last: Option<Item>,
}

/// Belongs to one run.
#[derive(Default)]
pub struct Tracker {
    marker: Option<BreakpointId>,
    /// Those at `free`, `realloc` and `exit`, once there is a range.
    releases: Option<[BreakpointId; 3]>,
    ranges: Vec<Range>,
    /// The ranges that still follow the memory, by process and address.
    live: HashMap<(u32, u64), usize>,
    bytes: u64,
    /// Says so if the guest tracks too much.
    pub is_vocal: bool,
}

fn break_at(view: &mut View, place: &str) -> BreakpointId {
    view.pause.add_breakpoint(Target::Place(place.parse().expect("the place is well formed")))
}

impl Tracker {
    /// Must see every pause.
    pub fn note(&mut self, view: &mut View, reasons: &[Reason]) {
        let thread = view.pause.thread_info(view.thread);
        let mask = u64::MAX >> (64 - 8 * view.pause.isa().pointer_size());
        for reason in reasons {
            let Reason::Breakpoint(id, Some(site)) = reason else {
                self.marker = self.marker.or_else(|| Some(break_at(view, "sdt:pwb:track")));
                continue;
            };
            let mut argument =
                |nth| view.pause.arguments(site).get(nth).copied().flatten().map_or(0, |it: i64| it as u64 & mask);
            if self.marker == Some(*id) {
                let (address, length) = (argument(0), argument(1));
                self.track(view, Range { pid: thread.pid, is_in_order: thread.id.0 == 0, address, length, last: None });
            } else if self.releases.is_some_and(|[free, realloc, _]| [free, realloc].contains(id)) {
                let address = argument(0);
                self.release(view, (thread.pid, address));
            } else if self.releases.is_some_and(|[.., exit]| exit == *id) {
                let top = view.pause.stack_pointer();
                let gone = view.pause.space(thread.id).region_at(top).map_or(0..0, |stack| stack.start..top);
                let keys =
                    self.live.keys().copied().filter(|(pid, address)| *pid == thread.pid && gone.contains(address));
                Vec::from_iter(keys).into_iter().for_each(|key| self.release(view, key));
            }
        }
    }

    fn track(&mut self, view: &mut View, range: Range) {
        let key = (range.pid, range.address);
        if self.live.get(&key).is_some_and(|&index| self.ranges[index].length == range.length) {
            return;
        }
        self.release(view, key);
        if range.length > MOST_TRACKED - self.bytes || self.ranges.len() == MOST_RANGES {
            if std::mem::take(&mut self.is_vocal) {
                let limits = format!("{MOST_RANGES} ranges and {} MiB", MOST_TRACKED >> 20);
                output::warn(&format!("PWB_TRACK can track {limits} in all; what goes beyond that is left out"));
            }
        } else if range.length > 0 {
            self.releases
                .get_or_insert_with(|| ["::free", "::realloc", "::exit"].map(|function| break_at(view, function)));
            self.live.insert(key, self.ranges.len());
            self.bytes += range.length;
            self.ranges.push(range);
        }
    }

    fn release(&mut self, view: &mut View, key: (u32, u64)) {
        if let Some(index) = self.live.remove(&key) {
            self.ranges[index].last = Some(self.item(view, index));
        }
    }

    fn item(&self, view: &mut View, index: usize) -> Item {
        let (range, label) = (&self.ranges[index], format!("range {}", index + 1));
        let read = || {
            let thread = view.pause.threads().into_iter().find(|thread| thread.pid == range.pid)?;
            Item::of_range(label.clone(), range.address, range.length, &mut view.of(thread.id)).ok()
        };
        range.last.clone().or_else(read).unwrap_or(Item::absent(label))
    }

    /// The user's `watches` and then the guest's ranges. With `is_unordered`, those that later threads track are sorted
    /// by their contents, since it is chance which comes first.
    pub fn state(&self, view: &mut View, watches: &[Expression], is_unordered: bool) -> State {
        // What a watch names may be in a library that has yet to be loaded.
        let watched = |watch: &Expression| Item::of(watch, view).unwrap_or_else(|_| Item::absent(watch.to_string()));
        let mut items: Vec<_> = watches.iter().map(watched).collect();
        let (mut ranges, is_big_endian) = (Vec::from_iter(0..self.ranges.len()), view.is_big_endian());
        ranges.sort_by_key(|&index| !self.ranges[index].is_in_order);
        let ordered = items.len() + self.ranges.iter().filter(|range| range.is_in_order || !is_unordered).count();
        items.extend(ranges.into_iter().map(|index| self.item(view, index)));
        items[ordered..].sort_by_cached_key(|item| item.digest(is_big_endian));
        State { items }
    }
}
