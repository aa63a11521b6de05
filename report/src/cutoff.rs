//! How much of a view to show.

/// A [`Threshold`] counts in parts of this many.
const WHOLE: u128 = 1_000_000_000;

/// How much of a view to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cutoff {
    /// A screenful for people, and everything for programs.
    #[default]
    Default,
    /// This many of the costliest entries.
    Top(usize),
    /// The entries that cost enough.
    Threshold(Threshold),
    /// Everything.
    All,
}

/// A share of the total. Up to a half, each entry must have it. Above that hardly any could, so it means what it does
/// to `callgrind_annotate`: the costliest entries that have it together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threshold(u32);

impl std::str::FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = text.strip_suffix('%').unwrap_or(text).parse().ok().filter(|it| (0.0..=100.0).contains(it));
        let percent: f64 = percent.ok_or("expected a percentage from 0 to 100, such as 0.5 or 99")?;
        Ok(Self((percent / 100.0 * WHOLE as f64).round() as u32))
    }
}

impl Cutoff {
    /// The most entries to show, given a view's default.
    pub(crate) fn limit(self, default: usize) -> usize {
        match self {
            Self::Default => default,
            Self::Top(count) => count,
            Self::Threshold(_) | Self::All => usize::MAX,
        }
    }

    /// How many entries to show, given their costs in descending order.
    pub(crate) fn count(self, costs: impl Iterator<Item = u64>, least: u64, default: usize) -> usize {
        costs.take(self.limit(default)).take_while(|&cost| cost >= least).count()
    }

    /// What an entry must cost to be shown, given the self costs of all entries and the total of the run.
    pub(crate) fn least(self, costs: impl Iterator<Item = u64>, total: u64) -> u64 {
        let Self::Threshold(Threshold(share)) = self else { return 0 };
        let share_of = |whole: u64| (u128::from(whole) * u128::from(share)).div_ceil(WHOLE) as u64;
        if u128::from(share) <= WHOLE / 2 {
            return share_of(total);
        }
        let mut costs: Vec<u64> = costs.collect();
        costs.sort_unstable();
        let mut missing = share_of(costs.iter().sum());
        let completes = |&cost: &u64| {
            missing = missing.saturating_sub(cost);
            missing == 0
        };
        costs.into_iter().rev().find(completes).unwrap_or(0).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_low_threshold_is_for_each_entry_and_a_high_one_for_all() {
        let least = |text: &str| Cutoff::Threshold(text.parse().unwrap()).least([5, 60, 0, 30, 5].into_iter(), 100);
        assert_eq!(["0", "0.1", "7%", "50"].map(least), [0, 1, 7, 50]);
        assert_eq!(["60", "60.1", "90", "91", "100"].map(least), [60, 30, 30, 5, 5]);
        assert!(["", "-1", "101", "NaN", "1e9", "%"].iter().all(|text| text.parse::<Threshold>().is_err()));
    }
}
