//! Fits exact counts into gprof's histogram.
//!
//! A bin covers two bytes of code, the least that gprof tells apart. In the file it has 16 bits, but gprof adds up
//! records of the same range, so a record is repeated until its counts are used up. It adds them in an `int`, so what
//! does not fit there moves to other bins of the same function. Only when a function's bins are all full does a sample
//! come to stand for a thousand events or more.

use std::collections::BTreeMap;

pub const BIN_BYTES: u64 = 2;
const MOST_IN_BIN: u64 = i32::MAX as u64;
/// A hot bin repeats its whole record, which calls for short ones. gprof's time grows with the square of their number.
const RECORD_BINS: u64 = 32;

/// An instruction of a function.
#[derive(Clone, Copy)]
pub struct Sample {
    pub address: u64,
    pub size: u64,
    pub count: u64,
}

pub struct Histogram {
    /// By the bin's address divided by its size.
    bins: BTreeMap<u64, u64>,
    /// A sample stands for ten to this power events.
    pub exponent: u32,
}

impl Histogram {
    /// Of each function's instructions, in order of address.
    pub fn new(functions: &[Vec<Sample>]) -> Self {
        let functions: Vec<_> = functions.iter().map(|samples| bins_of(samples)).collect();
        let fits = |exponent: &u32| {
            functions.iter().all(|bins| {
                bins.values().sum::<u64>().div_ceil(10_u64.pow(*exponent)) <= bins.len() as u64 * MOST_IN_BIN
            })
        };
        let exponent = (0..).step_by(3).find(fits).expect("any count fits when divided by 10^12");
        let mut histogram = Self { bins: BTreeMap::new(), exponent };
        functions.iter().for_each(|bins| histogram.add(bins));
        histogram
    }

    fn add(&mut self, bins: &BTreeMap<u64, u64>) {
        // Rounding the running sum keeps the function's total within half a sample.
        let unit = 10_u64.pow(self.exponent);
        let (mut events, mut placed) = (0, 0);
        let counts = bins.iter().map(|(&bin, &count)| (bin, count));
        for (bin, count) in counts.chain(bins.keys().map(|&bin| (bin, 0))) {
            events += count;
            let held = self.bins.entry(bin).or_default();
            let added = ((events + unit / 2) / unit - placed).min(MOST_IN_BIN - *held);
            *held += added;
            placed += added;
        }
    }

    /// Each record's address and bins. Records have the same range or none in common.
    pub fn records(&self) -> impl Iterator<Item = (u64, Vec<u16>)> {
        let used: Vec<u64> = self.bins.iter().filter(|&(_, &count)| count != 0).map(|(&bin, _)| bin).collect();
        let groups = used.chunk_by(|a, b| a / RECORD_BINS == b / RECORD_BINS);
        let ranges: Vec<_> = groups.map(|group| group[0]..=group[group.len() - 1]).collect();
        ranges.into_iter().flat_map(|range| {
            let address = range.start() * BIN_BYTES;
            let mut left: Vec<u64> = range.map(|bin| self.bins.get(&bin).copied().unwrap_or(0)).collect();
            std::iter::from_fn(move || {
                let take = |left: &mut u64| {
                    let taken = u16::try_from(*left).unwrap_or(u16::MAX);
                    *left -= u64::from(taken);
                    taken
                };
                left.iter().any(|&count| count != 0).then(|| (address, left.iter_mut().map(take).collect()))
            })
        })
    }
}

/// gprof gives a bin to a function that starts in its second byte. So an x86 instruction of one byte, which may be the
/// `ret` just before such a start, goes into the bin before.
fn bins_of(samples: &[Sample]) -> BTreeMap<u64, u64> {
    let mut bins = BTreeMap::new();
    for (index, sample) in samples.iter().enumerate() {
        let is_followed = samples.get(index + 1).is_some_and(|next| next.address == sample.address + 1);
        let may_share = sample.size == 1 && sample.address.is_multiple_of(BIN_BYTES) && !is_followed && index > 0;
        *bins.entry((sample.address - u64::from(may_share)) / BIN_BYTES).or_default() += sample.count;
    }
    bins
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sum of the records in each bin, by address.
    fn sums(histogram: &Histogram) -> Vec<(u64, u64)> {
        let mut sums = BTreeMap::<u64, u64>::new();
        for (address, bins) in histogram.records() {
            (address..).step_by(2).zip(bins).for_each(|(at, count)| *sums.entry(at).or_default() += u64::from(count));
        }
        sums.into_iter().filter(|&(_, count)| count != 0).collect()
    }

    fn function(instructions: &[(u64, u64, u64)]) -> Vec<Sample> {
        instructions.iter().map(|&(address, size, count)| Sample { address, size, count }).collect()
    }

    #[test]
    fn a_last_byte_stays_out_of_the_next_functions_bin() {
        let functions = [function(&[(16, 1, 1), (17, 3, 10), (20, 1, 100)]), function(&[(21, 2, 1000)])];
        assert_eq!(sums(&Histogram::new(&functions)), [(16, 11), (18, 100), (20, 1000)]);
    }

    #[test]
    fn a_full_bin_spills_within_its_function() {
        let histogram = Histogram::new(&[function(&[(0, 4, 5), (4, 4, 3_000_000_000)])]);
        assert_eq!((histogram.exponent, sums(&histogram)), (0, vec![(0, 852_516_358), (4, 2_147_483_647)]));
    }

    #[test]
    fn a_full_function_makes_samples_stand_for_thousands() {
        let histogram = Histogram::new(&[function(&[(0, 4, 3_000_000_400)]), function(&[(4, 4, 300), (8, 4, 300)])]);
        assert_eq!((histogram.exponent, sums(&histogram)), (3, vec![(0, 3_000_000), (8, 1)]));
    }
}
