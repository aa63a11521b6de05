//! The queues of threads that wait on words of memory, and what a thread's end does to the words that it holds.

use std::collections::{BTreeMap, HashMap};

use pwb_counters::ThreadId;
use pwb_emu::SpaceId;
use rustix::io::Errno;

use crate::call::{Call, Pointer, Reply, require};

// The parts of a word that stands for a robust or priority-inheriting mutex.
pub const HAS_WAITERS: u32 = 1 << 31;
pub const OWNER_DIED: u32 = 1 << 30;
pub const OWNER: u32 = OWNER_DIED - 1;

/// A set of bits that every waiter's overlaps.
pub const ANY: u32 = u32::MAX;

/// A word, however it is reached.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Private(SpaceId, u64),
    Shared((usize, u64)),
}

#[derive(Default)]
pub struct Futexes {
    /// Each waiter with its bits, by ticket. No queue is empty.
    queues: HashMap<Key, BTreeMap<u64, (ThreadId, u32)>>,
    places: BTreeMap<ThreadId, (Key, u64)>,
    next_ticket: u64,
}

impl Futexes {
    pub fn add(&mut self, key: Key, thread: ThreadId, bits: u32) {
        self.next_ticket += 1;
        self.queues.entry(key).or_default().insert(self.next_ticket, (thread, bits));
        self.places.insert(thread, (key, self.next_ticket));
    }

    /// Returns the bits that it waited for.
    pub fn remove(&mut self, thread: ThreadId) -> Option<u32> {
        let (key, ticket) = self.places.remove(&thread)?;
        let queue = self.queues.get_mut(&key)?;
        let (_, bits) = queue.remove(&ticket)?;
        if queue.is_empty() {
            self.queues.remove(&key);
        }
        Some(bits)
    }

    pub fn holds(&self, thread: ThreadId) -> bool {
        self.places.contains_key(&thread)
    }

    /// Up to `most` of those that wait for one of `bits`, the oldest first.
    pub fn waiters(&self, key: Key, bits: u32, most: usize) -> Vec<ThreadId> {
        let queue = self.queues.get(&key).into_iter().flat_map(BTreeMap::values);
        queue.filter(|(_, wanted)| wanted & bits != 0).map(|&(thread, _)| thread).take(most).collect()
    }
}

impl Call<'_> {
    pub fn futex_key(&mut self, word: Pointer, is_private: bool) -> Reply<Key> {
        require(word.0.is_multiple_of(4), Errno::INVAL)?;
        let private = Key::Private(self.process().memory.borrow().id, word.0);
        if is_private {
            return Ok(private);
        }
        Ok(self.space().region_at(word.0).ok_or(Errno::FAULT)?.shared_location(word.0).map_or(private, Key::Shared))
    }

    pub fn read_futex(&mut self, word: Pointer) -> Reply<u32> {
        Ok(self.read_integer(word, 4)? as u32)
    }

    pub fn write_futex(&mut self, word: Pointer, value: u32) -> Reply<()> {
        self.write_integers(word, 4, &[value.into()])
    }

    /// Returns how many were woken.
    pub fn wake_futex(&mut self, key: Key, bits: u32, most: usize) -> u64 {
        let waiters = self.kernel.futexes.waiters(key, bits, most);
        for &thread in &waiters {
            self.kernel.futexes.remove(thread);
        }
        self.kernel.woken.borrow_mut().extend(&waiters);
        waiters.len() as u64
    }

    /// Gives up the caller's robust mutexes and tells whoever joins it. A bad pointer just cuts that short.
    pub fn release_futexes(&mut self) {
        let thread = self.thread();
        let (list, tid_word) = (std::mem::take(&mut thread.robust_list), std::mem::take(&mut thread.tid_word));
        let _ = list.given().map(|list| self.release_robust_list(list));
        let _ = tid_word.given().map(|word| self.store_and_wake(word, 0));
    }

    fn store_and_wake(&mut self, word: Pointer, value: u32) -> Reply<()> {
        let key = self.futex_key(word, false)?;
        self.write_futex(word, value)?;
        self.wake_futex(key, ANY, 1);
        Ok(())
    }

    /// Bit 0 of each link marks a priority-inheriting mutex, whose waiters need nothing special here.
    fn release_robust_list(&mut self, head: Pointer) -> Reply<()> {
        const MOST_ENTRIES: usize = 2048;
        let (size, tid) = (self.abi.word(), self.thread().tid);
        let (first, offset) = self.read_pair(head, size)?;
        let word_of = |entry: u64| Pointer(entry.wrapping_add_signed(offset));
        let in_progress = self.read_integer(head.offset(2 * size), size)? & !1;
        let mut entries = Vec::new();
        let mut next = first as u64 & (u64::MAX >> (64 - 8 * size)) & !1;
        while next != head.0 && entries.len() < MOST_ENTRIES {
            let Ok(link) = self.read_integer(Pointer(next), size) else { break };
            entries.push(std::mem::replace(&mut next, link & !1));
        }
        for entry in entries.into_iter().chain([in_progress]).filter(|&entry| entry != 0) {
            match self.read_futex(word_of(entry))? {
                value if value & OWNER == tid => {
                    self.store_and_wake(word_of(entry), value & HAS_WAITERS | OWNER_DIED)?
                }
                // It ended between unlocking and waking.
                0 if entry == in_progress => self.store_and_wake(word_of(entry), 0)?,
                _ => {}
            }
        }
        Ok(())
    }
}
