//! What a key of an experiment's file sets. The options are read from [`Job`], so a new one is a key at once.

use std::sync::LazyLock;

use clap::{Arg, ArgAction, Args, Command};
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

/// The option of `pwb run` that has this name.
pub fn option(long: &str) -> Option<&'static Arg> {
    PARSER.get_arguments().find(|option| option.get_long() == Some(long))
}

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
            // The experiment names its runs, and a hidden option must not claim a variable's name, such as `tool`.
            let long = option.get_long().filter(|&long| long != "name" && !option.is_hide_set())?;
            Some((long, if option.get_action().takes_values() { Self::Option(long) } else { Self::Switch(long) }))
        });
        let settings = SETTINGS.iter().map(|setting| (setting.key, Self::Setting(setting.key)));
        Self::WORDS.into_iter().chain(options).chain(settings)
    }

    /// Whether this sets the same part of a run as `other`, so that one value is not meant for both.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || (self, other) == (&Self::Program, &Self::Option("source"))
    }

    /// An option's value as `pwb run` takes it: TOML's true and false stand for Callgrind's yes and no.
    pub fn value_for(long: &str, text: String) -> String {
        let word = [("true", "yes"), ("false", "no")].into_iter().find(|(truth, _)| *truth == text);
        let takes =
            |word| option(long).is_some_and(|it| it.get_possible_values().iter().any(|it| it.matches(word, true)));
        word.filter(|&(_, word)| takes(word)).map_or(text, |(_, word)| word.into())
    }

    /// Whether a second value adds to the first.
    pub fn takes_many(&self) -> bool {
        match self {
            Self::Args => true,
            Self::Option(long) => option(long).is_some_and(|it| matches!(it.get_action(), ArgAction::Append)),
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
