//! Bar charts: one more column in a table, which draws the numbers of another.

use super::{Cell, Table};
use crate::{Error, Style};

const DEFAULT_WIDTH: usize = 120;
/// The chart takes a fifth of the screen, within these bounds.
const CHART_WIDTH: (usize, usize) = (8, 40);

/// The choice made with `--bars[=COLUMN]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Bars {
    /// No chart.
    #[default]
    None,
    /// A chart of the table's main figure.
    Main,
    /// A chart of the column with this heading.
    Of(String),
}

impl Table {
    /// Adds any chart, beside its numbers. The main figure is the column `main`, or else the last quantity.
    pub fn with_bars(mut self, bars: &Bars, main: Option<&str>, style: Style) -> Result<Self, Error> {
        let wanted = match bars {
            Bars::Main if !self.rows.is_empty() => main,
            Bars::Of(heading) if !self.rows.is_empty() => Some(heading.as_str()),
            _ => return Ok(self),
        };
        let is_drawn = |&at: &usize| self.is_numeric(at) && self.cells(at).any(|cell| quantity(cell).is_some());
        let candidates: Vec<usize> = (0..self.columns.len()).filter(is_drawn).collect();
        let is_wanted = |heading: &str, at: usize| self.columns[at].eq_ignore_ascii_case(heading);
        let column = wanted.map_or(candidates.last(), |heading| candidates.iter().find(|&&at| is_wanted(heading, at)));
        let Some(&column) = column else {
            let headings: Vec<&str> = candidates.iter().map(|&at| self.columns[at].as_str()).collect();
            return Err(match wanted.filter(|_| !headings.is_empty()) {
                Some(heading) => Error::NoSuchBars { heading: heading.into(), known: headings.join(", ") },
                None => Error::NothingToDraw,
            });
        };
        let values: Vec<Option<f64>> = self.cells(column).map(quantity).collect();
        let width = (style.width.unwrap_or(DEFAULT_WIDTH) / 5).clamp(CHART_WIDTH.0, CHART_WIDTH.1);
        // A percentage stays beside the number that it is of.
        let place = column + 1 + usize::from(self.columns.get(column + 1).is_some_and(|heading| heading == "%"));
        self.columns.insert(place, String::new());
        for (row, bar) in self.rows.iter_mut().zip(chart(&values, width)) {
            row.insert(place, bar.into());
        }
        Ok(self)
    }
}

fn quantity(cell: &Cell) -> Option<f64> {
    match *cell {
        Cell::Integer(integer) | Cell::Change(integer) => Some(integer as f64),
        Cell::Real(real) | Cell::Percent(real) => real.is_finite().then_some(real),
        _ => None,
    }
}

/// Bars from zero on one scale, of which the longest fills `width`. Negative ones run left from an axis.
pub fn chart(values: &[Option<f64>], width: usize) -> Vec<String> {
    let longest = values.iter().flatten().fold(f64::MIN_POSITIVE, |longest, value| value.abs().max(longest));
    let reach = |sign: f64| values.iter().flatten().fold(0.0, |reach, value| (sign * value / longest).max(reach));
    let scale = width as f64 / (reach(-1.0) + reach(1.0)).max(1.0);
    let left = leftward(reach(-1.0) * scale).chars().count();
    let axis = if left > 0 { "│" } else { "" };
    let bar = |value: &Option<f64>| {
        let columns = value.unwrap_or(0.0) / longest * scale;
        format!("{:>left$}{axis}{}", leftward(-columns), rightward(columns))
    };
    values.iter().map(bar).collect()
}

/// A length in eighths of a column. Only nothing is drawn as nothing.
fn eighths(columns: f64) -> usize {
    if columns > 0.0 { ((columns * 8.0).round() as usize).max(1) } else { 0 }
}

fn rightward(columns: f64) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = eighths(columns);
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

/// Of the blocks that keep to the right, fonts have only the eighth and the half.
fn leftward(columns: f64) -> String {
    const EIGHTHS: [&str; 8] = ["", "▕", "▕", "▐", "▐", "▐", "▐", "█"];
    let eighths = eighths(columns);
    EIGHTHS[eighths % 8].to_owned() + &"█".repeat(eighths / 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_start_at_zero_and_share_a_scale() {
        assert_eq!(chart(&[Some(32.0), Some(13.0), Some(0.001), Some(0.0), None], 4), ["████", "█▋", "▏", "", ""]);
        assert_eq!(chart(&[Some(0.0)], 4), [""]);
    }

    #[test]
    fn negative_bars_run_left() {
        assert_eq!(chart(&[Some(-4.0), Some(-3.0), Some(8.0), None], 6), ["██│", "▐█│", "  │████", "  │"]);
        assert_eq!(chart(&[Some(f64::MIN), Some(f64::MAX)], 2), ["█│", " │█"]);
    }
}
