//! *Incidents* are the fetches and operands of a record that were more than plain hits.

use super::memo::Fingerprint;
use super::memory::Found;

/// An operand may have two, in its TLB and in its cache. A record has fewer than 256 operands, and 64 instructions.
const MOST_INCIDENTS: usize = 1024;

/// From the highest bits: whether it is a fetch, the index of its step or operand, its detail, and what it found.
#[derive(Clone, Copy)]
pub struct Incident(u64);

impl Incident {
    const FETCH: u64 = 1 << 40;

    #[inline(always)]
    pub fn of_fetch(step: u8, found: Found) -> Self {
        Self(Self::FETCH | Self::of_operand(step, found, 0).0)
    }

    /// `detail` is as in [`Finding`](super::units::Finding).
    #[inline(always)]
    pub fn of_operand(index: u8, found: Found, detail: u8) -> Self {
        Self(u64::from(index) << 32 | u64::from(detail) << 16 | u64::from(found.bits()))
    }

    /// Takes those at the start of a list that happened where this did, and gives what they found and their detail.
    pub fn take_all_here(self, list: &mut &[Self]) -> (Found, u8) {
        let count = list.iter().take_while(|other| other.0 >> 32 == self.0 >> 32).count();
        let all = list.split_off(..count).into_iter().flatten().fold(0, |all, incident| all | incident.0);
        (Found::from_bits_retain(all as u16), (all >> 16) as u8)
    }
}

pub struct Incidents {
    pub summary: Summary,
    list: [Incident; MOST_INCIDENTS],
}

/// Compiled code clears it with one write.
#[derive(Default)]
pub struct Summary {
    pub fingerprint: Fingerprint,
    count: u32,
    new_lines: u32,
}

const _: () = assert!(size_of::<Summary>() == 16);

impl Incidents {
    pub fn new() -> Self {
        Self { summary: Summary::default(), list: [Incident(0); _] }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.summary = Summary::default();
    }

    /// Adds one to the list, unless nothing happened.
    #[inline(always)]
    pub fn note(&mut self, incident: Incident) {
        if incident.0 as u32 == 0 {
            return;
        }
        let Summary { fingerprint, count, new_lines } = &mut self.summary;
        self.list[*count as usize % MOST_INCIDENTS] = incident;
        *count += 1;
        let miss = u64::from(Found::MISS.bits());
        *new_lines += u32::from(incident.0 & (Incident::FETCH | miss) == miss);
        *fingerprint = fingerprint.with(incident.0);
    }

    pub fn list(&self) -> &[Incident] {
        &self.list[..self.summary.count as usize]
    }

    #[inline(always)]
    pub fn fingerprint(&self) -> Fingerprint {
        self.summary.fingerprint
    }

    /// How many lines their accesses have brought in.
    #[inline(always)]
    pub fn new_lines(&self) -> u32 {
        self.summary.new_lines
    }
}
