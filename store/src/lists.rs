//! How a row of counts is stored.
//!
//! A core may have 70 events, of which an instruction causes a handful. So a row is a text that lists only the counts
//! that are not zero, each after a letter for its event: `A12C3` is 12 of the first event and 3 of the third. Plain SQL
//! reads one with `instr` and `CAST` (`raw_cells` in `schema/views.sql`). The instructions of a block mostly have equal
//! counts, so each distinct list is stored once.

use rustc_hash::FxHashMap;

/// The letter of a run's first event. Those of the others follow it in Unicode, where none is a digit.
const FIRST_LETTER: u32 = 'A' as u32;

/// An event's position in its run, and a count that is not zero.
pub type Cell = (usize, u64);

/// A count for each event. Those past the end are zero.
#[derive(Clone, Debug, Default)]
pub struct Cost(Vec<u64>);

impl Cost {
    pub fn get(&self, event: usize) -> u64 {
        self.0.get(event).copied().unwrap_or(0)
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        self.0.iter().copied().enumerate().filter(|&(_, count)| count != 0)
    }

    pub fn add(&mut self, other: &Self) {
        self.widen(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours += theirs);
    }

    pub fn add_cells(&mut self, cells: impl Iterator<Item = Cell>) {
        for (event, count) in cells {
            self.widen(event + 1);
            self.0[event] += count;
        }
    }

    /// Raises each count that is below the other's.
    pub fn raise_to(&mut self, other: &Self) {
        self.widen(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
    }

    fn widen(&mut self, events: usize) {
        if self.0.len() < events {
            self.0.resize(events, 0);
        }
    }
}

/// The key of a row of `raw_counts`.
pub type ListId = u32;

/// The distinct lists of a run.
#[derive(Default)]
pub struct Lists {
    ids: FxHashMap<Box<str>, ListId>,
    text: String,
}

impl Lists {
    pub fn intern(&mut self, cells: impl Iterator<Item = Cell>) -> ListId {
        self.text.clear();
        for (event, count) in cells {
            self.text.push(char::from_u32(FIRST_LETTER + event as u32).expect("no core has 55,000 events"));
            self.text.push_str(itoa::Buffer::new().format(count));
        }
        if let Some(&id) = self.ids.get(self.text.as_str()) {
            return id;
        }
        let id = self.ids.len() as ListId;
        self.ids.insert(self.text.as_str().into(), id);
        id
    }

    /// Each list, in the order of their ids.
    pub fn texts(&self) -> Vec<&str> {
        let mut texts = vec![""; self.ids.len()];
        self.ids.iter().for_each(|(text, &id)| texts[id as usize] = text);
        texts
    }
}

/// The cells of a stored list, with `None` for one that is damaged.
pub fn cells(list: &str) -> impl Iterator<Item = Option<Cell>> {
    let mut characters = list.chars();
    std::iter::from_fn(move || {
        let event = u32::from(characters.next()?).checked_sub(FIRST_LETTER);
        let rest = characters.as_str();
        let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        characters = rest.chars();
        Some(event.map(|event| event as usize).zip(digits.parse().ok()))
    })
}

/// The count of each of a run's `events` in a stored list, unless it is damaged.
pub fn parse(list: &str, events: usize) -> Option<Vec<u64>> {
    let mut counts = vec![0; events];
    for cell in cells(list) {
        let (event, count) = cell?;
        *counts.get_mut(event)? = count;
    }
    Some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_a_letter_before_each_count() {
        let mut lists = Lists::default();
        let rows: [&[Cell]; 4] = [&[(0, 12), (2, 3)], &[], &[(0, 12), (2, 3)], &[(131, u64::MAX)]];
        assert_eq!(rows.map(|cells| lists.intern(cells.iter().copied())), [0, 1, 0, 2]);
        assert_eq!(lists.texts(), ["A12C3", "", "Ä18446744073709551615"]);
        assert_eq!(parse("A12C3", 4), Some(vec![12, 0, 3, 0]));
        assert_eq!(parse("Ä7", 132).unwrap()[131], 7);
        assert_eq!(["A", "E1", " 1"].map(|damaged| parse(damaged, 4)), [None, None, None]);
    }
}
