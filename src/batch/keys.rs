//! What a key of an experiment's file sets. The options are read from [`Job`], so a new one is a key at once.

use std::sync::LazyLock;

use clap::{Args, Command};
use pwb_counters::settings::Setting;

use crate::chip;
use crate::job::Job;

/// The options whose values are `KEY=VALUE`, and which can therefore be tables.
const TABLES: [&str; 2] = ["env", "tag"];

/// Parses the words that follow `pwb run`.
pub static PARSER: LazyLock<Command> = LazyLock::new(|| {
    let mut command = Job::augment_args(Command::new("run")).no_binary_name(true).disable_help_flag(true);
    command.build();
    command
});

/// The settings of all cores.
static SETTINGS: LazyLock<Vec<Setting>> =
    LazyLock::new(|| chip::cores().flat_map(|core| (core.settings)().iter().cloned().collect::<Vec<_>>()).collect());

/// The part of a run that a key sets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Program,
    Args,
    Stdin,
    Setting(&'static str),
    /// An option of `pwb run` that takes a value.
    Option(&'static str),
    /// One that takes none.
    Switch(&'static str),
    /// One key of an option in [`TABLES`].
    Pair(&'static str, String),
}

impl Target {
    const WORDS: [(&str, Self); 3] = [("program", Self::Program), ("args", Self::Args), ("stdin", Self::Stdin)];

    pub fn of(key: &str) -> Option<Self> {
        if let Some((table, inner)) = key.split_once('.')
            && let Some(table) = TABLES.into_iter().find(|it| it.eq_ignore_ascii_case(table))
        {
            return Some(Self::Pair(table, inner.into()));
        }
        let spelling = |key: &str| key.to_ascii_lowercase().replace('_', "-");
        let key = spelling(key);
        let key = key.strip_prefix("set.").unwrap_or(&key);
        Self::all().find(|(name, _)| spelling(name) == key).map(|(_, target)| target)
    }

    pub fn keys() -> impl Iterator<Item = &'static str> {
        Self::all().map(|(key, _)| key)
    }

    fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let options = PARSER.get_arguments().filter_map(|option| {
            // The experiment names its runs.
            let long = option.get_long().filter(|&long| long != "name")?;
            Some((long, if option.get_action().takes_values() { Self::Option(long) } else { Self::Switch(long) }))
        });
        let settings = SETTINGS.iter().map(|setting| (setting.key, Self::Setting(setting.key)));
        Self::WORDS.into_iter().chain(options).chain(settings)
    }

    /// Whether this sets the same part of a run as `other`, so that one value is not meant for both.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || (self, other) == (&Self::Program, &Self::Option("source"))
    }

    /// Whether a second value adds to the first.
    pub fn takes_many(&self) -> bool {
        let appends = |long| {
            let mut options = PARSER.get_arguments();
            options.any(|it| it.get_long() == Some(long) && matches!(it.get_action(), clap::ArgAction::Append))
        };
        match self {
            Self::Args => true,
            Self::Option(long) => appends(*long),
            _ => false,
        }
    }

    /// One spelling of a value for the database, and one for people.
    pub fn spellings(&self, value: &str) -> Option<(String, String)> {
        match self {
            Self::Option("arch") => chip::find_core(value).ok().map(|core| (core.name.into(), core.name.into())),
            Self::Setting(key) => chip::cores().find_map(|core| {
                let mut settings = (core.settings)();
                settings.set(key, value).ok()?;
                let setting = settings.iter().find(|setting| setting.key == *key)?;
                Some((setting.number().map_or_else(|| setting.to_string(), |it| it.to_string()), setting.to_string()))
            }),
            _ => None,
        }
    }
}
