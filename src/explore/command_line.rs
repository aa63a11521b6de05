//! The words of `pwb explore` that are those of `pwb run` too. Each schedule is made from them, and so is the command
//! that repeats it.

use std::ffi::OsString;

use clap::{Args, FromArgMatches};

use crate::job::Job;

/// The options with a value that a schedule does not take over.
const OWN: [&str; 7] = ["--schedules", "--jobs", "--format", "--watch", "--stdin", "--seed", "--db"];

pub struct CommandLine {
    /// What the user calls pwb.
    pwb: String,
    /// `--db` and its value, if that was given.
    db: Vec<String>,
    /// The job's options, program and arguments.
    words: Vec<OsString>,
}

impl CommandLine {
    pub fn of_this_process(job: &Job) -> Self {
        let mut all: Vec<_> = std::env::args_os().collect();
        let command = all.split_off(all.len() - 1 - job.describe().args.len());
        let (mut options, mut db, mut words) = (all.into_iter(), Vec::new(), Vec::new());
        let pwb = options.next().unwrap_or_default().to_string_lossy().into();
        let mut has_subcommand = false;
        while let Some(word) = options.next() {
            let text = word.to_string_lossy().into_owned();
            let (name, value) = text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value.into())));
            if OWN.contains(&name) {
                let value = value.or_else(|| options.next()).unwrap_or_default();
                db.extend([name.into(), value.to_string_lossy().into()].into_iter().filter(|_| name == "--db"));
            } else if std::mem::replace(&mut has_subcommand, true) && !matches!(name, "--quiet" | "-q") {
                words.push(word);
            }
        }
        Self { pwb, db, words: [words, command].concat() }
    }

    pub fn job(&self) -> anyhow::Result<Job> {
        let parser = Job::augment_args(clap::Command::new("run")).no_binary_name(true);
        Ok(Job::from_arg_matches(&parser.try_get_matches_from(&self.words)?)?)
    }

    /// The job as `pwb SUBCOMMAND`, with more `options`, quoted for a shell.
    pub fn spell(&self, subcommand: &str, options: &[String]) -> String {
        let words: Vec<_> = self.words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let rest = options.iter().chain(&self.db).chain(&words).map(String::as_str);
        pwb_store::shell_words([&*self.pwb, subcommand].into_iter().chain(rest))
    }
}
