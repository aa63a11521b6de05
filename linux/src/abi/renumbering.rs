//! Translation between generic constants and an architecture's own.

/// Pairs of a generic value and the architecture's. What is not listed is the same in both.
#[derive(Clone, Copy, Debug)]
pub struct Renumbering(pub &'static [(u32, u32)]);

impl Renumbering {
    /// For an architecture that uses the generic values.
    pub const NONE: Self = Self(&[]);

    pub(crate) fn to_guest(self, generic: u32) -> u32 {
        self.0.iter().find(|pair| pair.0 == generic).map_or(generic, |pair| pair.1)
    }

    /// `None` for a value that means something only in the generic numbering.
    pub(crate) fn to_generic(self, guest: u32) -> Option<u32> {
        let listed = self.0.iter().find(|pair| pair.1 == guest).map(|pair| pair.0);
        listed.or((self.to_guest(guest) == guest).then_some(guest))
    }

    pub(crate) fn flags_to_guest(self, generic: u32) -> u32 {
        move_flags(generic, self.0.iter().copied())
    }

    pub(crate) fn flags_to_generic(self, guest: u32) -> u32 {
        move_flags(guest, self.0.iter().map(|&(generic, guest)| (guest, generic)))
    }
}

fn move_flags(flags: u32, moves: impl Iterator<Item = (u32, u32)> + Clone) -> u32 {
    let unlisted = moves.clone().fold(flags, |rest, (from, to)| rest & !(from | to));
    moves.filter(|(from, _)| flags & from != 0).fold(unlisted, |moved, (_, to)| moved | to)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHAIN: Renumbering = Renumbering(&[(1, 2), (2, 4)]);

    #[test]
    fn a_value_that_moved_away_means_nothing() {
        assert_eq!([1, 2, 4, 8].map(|guest| CHAIN.to_generic(guest)), [None, Some(1), Some(2), Some(8)]);
    }

    #[test]
    fn flags_move_together() {
        assert_eq!(CHAIN.flags_to_guest(1 | 2 | 8), 2 | 4 | 8);
        assert_eq!(CHAIN.flags_to_generic(1 | 4 | 8), 2 | 8);
    }
}
