//! Numbers as people read them.

use std::fmt::Display;

/// A number with commas between the thousands.
pub fn grouped(number: impl Display) -> String {
    let mut text = number.to_string();
    let first_digit = usize::from(text.starts_with('-'));
    let mut end = text[first_digit..].find(|c: char| !c.is_ascii_digit()).map_or(text.len(), |at| first_digit + at);
    while end > first_digit + 3 {
        end -= 3;
        text.insert(end, ',');
    }
    text
}

/// A fraction in percent. Only nothing shows as 0, and only everything as 100.
pub fn percent(fraction: f64) -> String {
    match format!("{:.2}%", fraction * 100.0) {
        text if text == "0.00%" && fraction > 0.0 => "<0.01%".into(),
        text if text == "100.00%" && fraction < 1.0 => ">99.99%".into(),
        text => text,
    }
}

/// A rise or a fall, with its sign.
pub fn signed(change: i128) -> String {
    format!("{}{}", if change > 0 { "+" } else { "" }, grouped(change))
}

/// A relative rise or fall in percent, with its sign. One too small to show reads `+<0.01%`.
pub fn signed_percent(fraction: f64) -> String {
    format!("{}{}", if fraction < 0.0 { "-" } else { "+" }, grouped(percent(fraction.abs())))
}

/// `part / whole`, if that is defined.
pub fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole != 0).then(|| part as f64 / whole as f64)
}

/// A real to so many decimals.
pub fn rounded(real: f64, decimals: i32) -> f64 {
    (real * 10_f64.powi(decimals)).round() / 10_f64.powi(decimals)
}

/// How many decimals show a real well: three, or three significant digits if it is small, but no needless zeros.
pub fn decimals(real: f64) -> usize {
    let exact = real.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let wanted = (2.0 - real.abs().log10().floor()).max(3.0) as usize;
    exact.min(wanted).max(1)
}

/// "1 caller" or "1,200 callers".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped_before_the_point_only() {
        let texts = ["0", "999", "1000", "-100", "-123456", "1234567.12345", "inf"].map(grouped);
        assert_eq!(texts, ["0", "999", "1,000", "-100", "-123,456", "1,234,567.12345", "inf"]);
    }

    #[test]
    fn rounding_never_claims_all_or_nothing() {
        let texts = [0.0, 1e-9, 0.12345678, 0.9999999, 1.0].map(percent);
        assert_eq!(texts, ["0.00%", "<0.01%", "12.35%", ">99.99%", "100.00%"]);
    }

    #[test]
    fn small_reals_keep_three_digits() {
        assert_eq!([0.0, 2.0, 0.25, 1.0 / 3.0, 1000.0 / 3.0, 0.0001 / 3.0].map(decimals), [1, 1, 2, 3, 3, 7]);
    }
}
