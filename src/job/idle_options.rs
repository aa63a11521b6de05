//! The options of Callgrind and Valgrind that change nothing here. They are accepted so that a command line carries over.

use std::sync::LazyLock;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

/// These ask for what pwb always does, or tune a part of Valgrind that it has no need of.
const NEEDLESS: &str = "separate-callers separate-recs skip-direct-rec trace-children fair-sched smc-check vgdb \
    read-inline-info num-callers max-threads max-stackframe error-exitcode child-silent-after-fork time-stamp \
    sigill-diagnostics run-libc-freeres run-cxx-freeres";

/// These ask for what it never does, so the user is told.
const IGNORED: &str = "collect-bus collect-systime dump-every-bb dump-bb fn-skip skip-plt demangle log-file log-fd \
    main-stacksize trace-children-skip trace-children-skip-by-arg";

/// Callgrind writes a depth for one function into the option's name, as in `--separate-callers3=parse`.
static NUMBERED: LazyLock<Vec<String>> = LazyLock::new(|| {
    (0..=100).flat_map(|depth| ["callers", "recs"].map(|kind| format!("separate-{kind}{depth}"))).collect()
});

#[derive(Clone)]
pub struct IdleOptions {
    /// Those that were given and are not followed.
    pub ignored: Vec<&'static str>,
}

impl Args for IdleOptions {
    fn augment_args(command: Command) -> Command {
        let option = |name| Arg::new(name).long(name).hide(true).action(ArgAction::Append);
        let needless = NEEDLESS.split(' ').chain(NUMBERED[1..].iter().map(String::as_str));
        command
            .arg(option(NUMBERED[0].as_str()).aliases(needless))
            .args(IGNORED.split(' ').map(option))
            .arg(option("verbose").short('v').action(ArgAction::Count))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for IdleOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self { ignored: IGNORED.split(' ').filter(|name| matches.contains_id(name)).collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
