//! Sums up a list of costs.

const PERCENTILES: [usize; 3] = [50, 90, 99];

/// All are zero for an empty list.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    pub count: u64,
    pub mean: f64,
    pub best: f64,
    pub worst: f64,
    /// Of the list itself, which is no sample: every event is in it.
    deviation: f64,
    /// The lowest cost that at least so many percent do not exceed.
    percentiles: [f64; 3],
}

impl Statistics {
    pub const HEADINGS: [&str; 7] = ["mean", "best", "worst", "stddev", "p50", "p90", "p99"];

    pub fn of(mut costs: Vec<f64>) -> Self {
        costs.sort_unstable_by(f64::total_cmp);
        let (Some(&best), Some(&worst), count) = (costs.first(), costs.last(), costs.len()) else {
            return Self::default();
        };
        // Counted from the best, equal costs have exactly their own mean.
        let mean = best + costs.iter().map(|cost| cost - best).sum::<f64>() / count as f64;
        let deviation = (costs.iter().map(|cost| (cost - mean).powi(2)).sum::<f64>() / count as f64).sqrt();
        let percentiles = PERCENTILES.map(|percent| costs[(count * percent).div_ceil(100) - 1]);
        Self { count: count as u64, mean, best, worst, deviation, percentiles }
    }

    /// The same in another unit.
    pub fn times(self, factor: f64) -> Self {
        let [mean, best, worst, deviation, percentiles @ ..] = self.figures().map(|figure| figure * factor);
        Self { mean, best, worst, deviation, percentiles, ..self }
    }

    /// In the order of [`Self::HEADINGS`].
    pub fn figures(&self) -> [f64; 7] {
        let [p50, p90, p99] = self.percentiles;
        [self.mean, self.best, self.worst, self.deviation, p50, p90, p99]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_of_a_known_list() {
        let figures = Statistics::of(vec![9.0, 4.0, 2.0, 4.0, 5.0, 4.0, 7.0, 5.0]).figures();
        assert_eq!(figures, [5.0, 2.0, 9.0, 2.0, 4.0, 9.0, 9.0]);
        assert_eq!(Statistics::of((1..=200).map(f64::from).collect()).percentiles, [100.0, 180.0, 198.0]);
        assert_eq!(Statistics::of(vec![0.1; 3]).figures()[..4], [0.1, 0.1, 0.1, 0.0]);
    }
}
