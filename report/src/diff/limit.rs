//! `--limit [FUNCTION:]EVENT=2%`: how far a count may rise.

use std::fmt;
use std::str::FromStr;

use crate::number::grouped;

/// Percentages are kept as whole millionths of a percent, so that a rise of exactly 2% is within a limit of 2%.
const DECIMALS: usize = 6;
const ONE_PERCENT: u64 = 10_u64.pow(DECIMALS as u32);
const FORMS: &str = "expected [FUNCTION:]EVENT=2%, [FUNCTION:]EVENT=5000 or [FUNCTION:]EVENT<=5000";

/// A limit on the total of an event, or on a function's inclusive count of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// A pattern for the function's name.
    pub function: Option<String>,
    /// The event, as the user spelled it.
    pub event: String,
    /// What the new count may be.
    pub allowance: Allowance,
}

/// What a new count may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    /// Above the base by at most this many millionths of a percent.
    Relative(u64),
    /// Above the base by at most this much.
    Absolute(u64),
    /// At most this, whatever the base.
    Ceiling(u64),
}

impl Allowance {
    /// Whether the new count is allowed. No percentage of zero allows a rise.
    pub fn permits(self, base: u64, new: u64) -> bool {
        let rise = new.saturating_sub(base);
        match self {
            Self::Relative(parts) => {
                u128::from(rise) * u128::from(100 * ONE_PERCENT) <= u128::from(base) * u128::from(parts)
            }
            Self::Absolute(most) => rise <= most,
            Self::Ceiling(most) => new <= most,
        }
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Relative(parts) => write!(f, "+{}%", parts as f64 / ONE_PERCENT as f64),
            Self::Absolute(most) => write!(f, "+{}", grouped(most)),
            Self::Ceiling(most) => write!(f, "at most {}", grouped(most)),
        }
    }
}

impl FromStr for Limit {
    type Err = String;

    /// Reads from the right, since the name of a function may hold `::`, `=` and `<`.
    fn from_str(text: &str) -> Result<Self, String> {
        let (left, amount) = text.rsplit_once('=').ok_or(FORMS)?;
        let (left, is_ceiling) = left.strip_suffix('<').map_or((left, false), |left| (left, true));
        let (function, event) = left.rsplit_once(':').map_or((None, left), |(name, event)| (Some(name.trim()), event));
        let event = event.trim();
        let is_event = !event.is_empty() && event.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_event || function.is_some_and(|name| name.ends_with(':')) {
            return Err(format!("it names no event; {FORMS}"));
        }
        if function == Some("") {
            // A script's unset variable must not turn a function's limit into one on the total.
            return Err("FUNCTION is empty; leave out the colon too for a limit on the total".into());
        }
        let amount = amount.trim();
        let figure = amount.strip_prefix('+').filter(|_| !is_ceiling).unwrap_or(amount);
        let allowance = match figure.strip_suffix('%') {
            Some(percent) if !is_ceiling => millionths(percent.trim_end()).map(Allowance::Relative),
            _ => whole(figure).map(if is_ceiling { Allowance::Ceiling } else { Allowance::Absolute }),
        };
        let wanted = if is_ceiling { "a count such as 5000" } else { "a rise such as 2%, 0.5% or 5000" };
        let allowance = allowance.ok_or_else(|| format!("'{amount}' is not {wanted}"))?;
        Ok(Self { function: function.map(String::from), event: event.into(), allowance })
    }
}

fn digits(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// A whole number, plain or as pwb prints it.
fn whole(text: &str) -> Option<u64> {
    digits(text).or_else(|| digits(&text.replace(',', "")).filter(|number| grouped(number) == text))
}

fn millionths(text: &str) -> Option<u64> {
    let (units, decimals) = text.split_once('.').unwrap_or((text, ""));
    let is_number = units.len() + decimals.len() > 0 && decimals.len() <= DECIMALS;
    digits(&format!("{units}{decimals:0<DECIMALS$}")).filter(|_| is_number)
}

#[cfg(test)]
mod tests {
    use super::Allowance::*;
    use super::*;

    #[test]
    fn names_may_hold_the_separators() {
        for (text, function, event, allowance) in [
            ("cycles=2%", None, "cycles", Relative(2_000_000)),
            ("Ir = +.5 %", None, "Ir", Relative(500_000)),
            ("a::b::c:loads=1,000", Some("a::b::c"), "loads", Absolute(1000)),
            ("V::operator=:Ir=0", Some("V::operator="), "Ir", Absolute(0)),
            ("V::operator<=(V const&):Ir<=70", Some("V::operator<=(V const&)"), "Ir", Ceiling(70)),
            ("<T as a::B<C = u8>>::d:Ir=0%", Some("<T as a::B<C = u8>>::d"), "Ir", Relative(0)),
        ] {
            assert_eq!(text.parse(), Ok(Limit { function: function.map(Into::into), event: event.into(), allowance }));
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        let shapes = ["", "cycles", "=2%", "f:=2%", ":cycles=2%", "a::b=2%", "V::operator==2%", "Ir=1%,Dr=1%"];
        let amounts = ["", "%", ".%", "-2%", "2,5%", "2,5", "0.02", "1e9", "inf%", "NaN%", "2%%", "++2", "0.0000001%"];
        let amounts = amounts.iter().chain(&["18446744073709551616"]).map(|amount| format!("cycles={amount}"));
        for text in shapes.into_iter().chain(["Ir<=2%", "Ir<=+2", "Ir>=2"]).map(String::from).chain(amounts) {
            assert!(text.parse::<Limit>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_limit_is_met_exactly() {
        let last_allowed = [
            (Relative(7_000_000), 100, 107),
            (Relative(100_000), 1 << 62, (1 << 62) + (1 << 62) / 1000),
            (Relative(u64::MAX), 0, 0),
            (Absolute(5), 0, 5),
            (Ceiling(5), 9, 5),
        ];
        for (allowance, base, new) in last_allowed {
            assert!(allowance.permits(base, new) && !allowance.permits(base, new + 1), "{allowance}");
        }
    }
}
