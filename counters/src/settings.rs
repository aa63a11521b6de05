//! A core's parameters, as users set them with `--set KEY=VALUE`.

use std::fmt;

/// What a setting accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// A number of bytes between two bounds, written as `32768`, `32K` or `32KiB`.
    Size(u64, u64),
    /// A whole number between two bounds.
    Number(u64, u64),
    /// One of some words.
    Choice(&'static [&'static str]),
}

/// One parameter of a core.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// Its name.
    pub key: &'static str,
    /// What it accepts.
    pub domain: Domain,
    /// What it means, with its unit.
    pub meaning: &'static str,
    /// The number, or the index of the choice.
    value: u64,
}

impl Setting {
    /// A setting with its default, which must lie in `domain`.
    pub fn new(key: &'static str, default: &str, domain: Domain, meaning: &'static str) -> Self {
        let value = domain.parse(default).expect("a core's defaults are valid");
        Self { key, domain, meaning, value }
    }

    /// A setting that is `yes` or `no`.
    pub fn switch(key: &'static str, default: bool, meaning: &'static str) -> Self {
        Self { key, domain: Domain::Choice(&["no", "yes"]), meaning, value: default.into() }
    }

    /// The value, unless it is a word.
    pub fn number(&self) -> Option<u64> {
        (!matches!(self.domain, Domain::Choice(_))).then_some(self.value)
    }
}

/// Shows the value as a user would type it.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.domain {
            Domain::Size(..) => f.write_str(&show_size(self.value)),
            Domain::Number(..) => write!(f, "{}", self.value),
            Domain::Choice(words) => f.write_str(words[self.value as usize]),
        }
    }
}

const UNITS: [(&str, u64); 3] = [("G", 1 << 30), ("M", 1 << 20), ("K", 1 << 10)];

/// A number of bytes as people write it, such as `32K`.
pub fn show_size(size: u64) -> String {
    let unit = UNITS.iter().find(|(_, unit)| size > 0 && size.is_multiple_of(*unit));
    unit.map_or(size.to_string(), |(letter, unit)| format!("{}{letter}", size / unit))
}

/// Reads a number of bytes, such as `32768`, `32K` or `32KiB`.
pub fn parse_size(text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim_start().to_ascii_uppercase();
    let factor = match unit.as_str() {
        "" | "B" => 1,
        _ => UNITS.iter().find(|(letter, _)| matches!(unit.strip_prefix(letter), Some("" | "B" | "IB")))?.1,
    };
    digits.parse::<u64>().ok()?.checked_mul(factor)
}

impl Domain {
    fn parse(self, text: &str) -> Option<u64> {
        let text = text.trim();
        match self {
            Self::Size(low, high) => parse_size(text).filter(|size| (low..=high).contains(size)),
            Self::Number(low, high) => text.parse().ok().filter(|number| (low..=high).contains(number)),
            Self::Choice(words) => words.iter().position(|word| word.eq_ignore_ascii_case(text)).map(|i| i as u64),
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Size(low, high) => write!(f, "a size from {} to {}", show_size(low), show_size(high)),
            Self::Number(low, high) => write!(f, "a whole number from {low} to {high}"),
            Self::Choice(words) => write!(f, "one of {}", words.join(", ")),
        }
    }
}

/// Why settings were refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    /// The core has no such setting.
    #[error("this core has no setting {key:?}; the nearest is {nearest}, and `pwb cores` lists them all")]
    UnknownKey {
        /// As the user wrote it.
        key: String,
        /// The most similar key.
        nearest: &'static str,
    },
    /// The value is not in the setting's domain.
    #[error("{key} must be {domain}, not {value:?}")]
    BadValue {
        /// The setting.
        key: &'static str,
        /// What it accepts.
        domain: Domain,
        /// As the user wrote it.
        value: String,
    },
    /// The values do not go together.
    #[error("{0}")]
    Impossible(String),
}

/// All parameters of a core.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings(Vec<Setting>);

impl Settings {
    /// Changes one setting.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), SettingError> {
        let key = key.trim();
        let Some(setting) = self.0.iter_mut().find(|setting| setting.key.eq_ignore_ascii_case(key)) else {
            let nearest = self.iter().map(|setting| setting.key).min_by_key(|known| strsim::levenshtein(known, key));
            return Err(SettingError::UnknownKey { key: key.into(), nearest: nearest.unwrap_or_default() });
        };
        let refuse = || SettingError::BadValue { key: setting.key, domain: setting.domain, value: value.into() };
        setting.value = setting.domain.parse(value).ok_or_else(refuse)?;
        Ok(())
    }

    /// The value of a size or number that the core has.
    pub fn number(&self, key: &str) -> u64 {
        self.get(key).value
    }

    /// Whether a switch that the core has is on, or a size above zero.
    pub fn is_on(&self, key: &str) -> bool {
        self.number(key) > 0
    }

    /// The value of a choice that the core has.
    pub fn choice(&self, key: &str) -> String {
        self.get(key).to_string()
    }

    fn get(&self, key: &str) -> &Setting {
        self.iter().find(|setting| setting.key == key).unwrap_or_else(|| panic!("the core defines {key}"))
    }

    /// The settings in the order in which the core lists them.
    pub fn iter(&self) -> impl Iterator<Item = &Setting> {
        self.0.iter()
    }
}

impl FromIterator<Setting> for Settings {
    fn from_iter<T: IntoIterator<Item = Setting>>(settings: T) -> Self {
        Self(settings.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings() -> Settings {
        Settings::from_iter([
            Setting::new("dcache.size", "1K", Domain::Size(16, 1 << 20), ""),
            Setting::new("fpu", "half", Domain::Choice(&["none", "half"]), ""),
        ])
    }

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for text in ["32768", "32K", "32k", "32KB", "32KiB", " 32 kib ", "32768B"] {
            let mut settings = settings();
            settings.set("DCache.Size", text).unwrap();
            assert_eq!(settings.number("dcache.size"), 32768, "{text}");
        }
    }

    #[test]
    fn refusals_name_the_cause() {
        let refusal = |key, value| settings().set(key, value).unwrap_err().to_string();
        for value in ["", "K", "-1", "1.5K", "32Q", "2M", "99999999999999999999G", "17179869184G"] {
            let expected = format!("dcache.size must be a size from 16 to 1M, not {value:?}");
            assert_eq!(refusal("dcache.size", value), expected);
        }
        assert_eq!(refusal("fpu", "2"), "fpu must be one of none, half, not \"2\"");
        assert!(refusal("dcache.siz", "1").contains("the nearest is dcache.size"));
    }
}
