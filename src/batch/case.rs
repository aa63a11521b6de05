//! Turns one combination into the command line of a `pwb run`, and checks it as that command would.

use std::collections::{HashMap, HashSet};
use std::env;
use std::path::{Path, PathBuf};

use clap::FromArgMatches;
use clap::error::{ContextKind, ContextValue};
use pwb_counters::Isa;
use pwb_objects::Program;
use pwb_store::{Param, Point, shell_words};

use super::document::{Mistake, require};
use super::file::Experiment;
use super::keys::{self, PARSER, Target};
use super::matrix::{Choice, Word};
use crate::chip::{self, Chip, ChipOptions};
use crate::compile::Recipe;
use crate::job::{Job, read_regular};

/// The options that the key of a run leaves out: the chip and the build stand for them, or they change no count.
const NOT_IN_KEY: [&str; 5] = ["arch", "set", "cflags", "source", "timeout"];

/// One run, as far as the file describes it.
pub struct Case {
    pub point: Point,
    /// What follows `pwb run`.
    pub words: Vec<String>,
    pub stdin: Option<PathBuf>,
    /// How to build its program, and for what.
    pub recipe: Option<(Recipe, &'static [Isa])>,
    /// Equal for cases that ask for the same, however they spell it.
    pub hash: blake3::Hash,
}

impl Case {
    /// As it would be typed into a shell.
    pub fn command(&self) -> String {
        // An option's name needs no quotes, though its `=` would get them.
        let words = self.words.iter().map(|word| {
            let is_plain = |part: &str| shell_words([part]) == part;
            if word.split('=').all(is_plain) { word.clone() } else { shell_words([&**word]) }
        });
        let stdin = self.stdin.iter().map(|path| format!("< {}", shell_words([&*path.to_string_lossy()])));
        ["pwb run".into()].into_iter().chain(words).chain(stdin).collect::<Vec<_>>().join(" ")
    }
}

/// Every run of an experiment. Paths are relative to the working folder.
pub fn cases(experiment: &Experiment) -> Result<Vec<Case>, Mistake> {
    let mut checker =
        Checker { parser: PARSER.clone(), programs: HashMap::new(), chips: HashSet::new(), missing: Vec::new() };
    let cases = experiment.matrix.combinations().enumerate().map(|(index, combination)| {
        let choices = experiment.matrix.choices(&combination);
        let labels = choices.iter().map(|choice| &*choice.label);
        let point = Point {
            position: index + 1,
            name: [&*experiment.name].into_iter().chain(labels).collect::<Vec<_>>().join("/"),
            values: choices.iter().map(|choice| Param::parse(&choice.words.join(" "))).collect(),
        };
        checker.check(point, Line::new(experiment, &choices)?)
    });
    let cases = cases.collect::<Result<Vec<_>, _>>()?;
    // A file that only some runs lack makes those fail, and leaves the others to run.
    if checker.missing.len() == cases.len() { Err(checker.missing.remove(0)) } else { Ok(cases) }
}

/// Reads the words of a [`Case`].
pub fn parse_job(parser: &mut clap::Command, words: &[String]) -> Result<Job, clap::Error> {
    Job::from_arg_matches(&parser.try_get_matches_from_mut(words)?)
}

/// A command line whose words know where in the file they come from.
#[derive(Default)]
struct Line {
    options: Vec<Setting>,
    program: Option<Word>,
    args: Vec<Word>,
    stdin: Option<Word>,
}

/// One use of an option.
struct Setting {
    long: &'static str,
    value: Option<String>,
    line: usize,
}

impl Setting {
    fn word(&self) -> String {
        format!("--{}{}", self.long, self.value.as_ref().map(|value| format!("={value}")).unwrap_or_default())
    }
}

impl Line {
    fn new(experiment: &Experiment, choices: &[&Choice]) -> Result<Self, Mistake> {
        let mut line = Self::default();
        for assignment in &experiment.assignments {
            let words = assignment.templates.iter().flat_map(|template| template.fill(choices));
            words.into_iter().try_for_each(|word| line.add(&assignment.target, word))?;
            let lacks_program = assignment.target == Target::Program && line.program.is_none();
            require!(!lacks_program, assignment.line, "program is empty");
        }
        Ok(line)
    }

    /// The environment is read here, so that a run on another host gets the same.
    fn add(&mut self, target: &Target, word: Word) -> Result<(), Mistake> {
        let (text, line) = (&word.text, word.line);
        let mut option = |long, value| self.options.push(Setting { long, value, line });
        match target {
            Target::Args => self.args.push(word),
            Target::Pair(long, key) => option(long, Some(format!("{key}={text}"))),
            // An empty value is a way for one combination to go without.
            _ if text.is_empty() => {}
            Target::Program if self.program.is_none() => self.program = Some(word),
            Target::Program => option("source", Some(word.text)),
            Target::Stdin => require!(self.stdin.replace(word).is_none(), line, "stdin takes one file"),
            Target::Setting(key) => option("set", Some(format!("{key}={text}"))),
            Target::Option("env") if !text.contains('=') => {
                env::var(text).into_iter().for_each(|value| option("env", Some(format!("{text}={value}"))));
            }
            Target::Option(long) => option(long, Some(Target::value_for(long, word.text))),
            Target::Switch(long) => match &*text.to_ascii_lowercase() {
                "false" | "no" => {}
                "true" | "yes" if *long == "inherit-env" => {
                    let mut pairs: Vec<_> =
                        env::vars_os().map(|(k, v)| format!("{}={}", k.display(), v.display())).collect();
                    pairs.sort();
                    self.options
                        .splice(..0, pairs.into_iter().map(|it| Setting { long: "env", value: Some(it), line }));
                }
                "true" | "yes" => option(long, None),
                _ => return Err(Mistake::new(line, format!("{long} must be true or false, not {text:?}"))),
            },
        }
        Ok(())
    }

    fn uses(&self, long: &str) -> impl Iterator<Item = &Setting> {
        self.options.iter().filter(move |option| option.long == long)
    }

    /// Finds the line that one of clap's errors is about.
    fn blame(&self, error: &clap::Error, otherwise: usize) -> Mistake {
        let context = |kind| error.get(kind).map(ContextValue::to_string).unwrap_or_default();
        let (option, value) = (context(ContextKind::InvalidArg), context(ContextKind::InvalidValue));
        let long = option.trim_start_matches('-').split([' ', '=', '[']).next().unwrap_or_default();
        let culprit = self.uses(long).min_by_key(|it| it.value.as_ref() != Some(&value));
        let text = error.to_string();
        let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        Mistake::new(culprit.map_or(otherwise, |it| it.line), message.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// Finds the line of a setting of the part that a message names, or else of anything that shapes the chip.
    fn blame_chip(&self, message: &str, otherwise: usize) -> Mistake {
        let is_named = |it: &&Setting| {
            it.value.iter().filter_map(|value| value.split(['.', '=']).next()).any(|part| message.contains(part))
        };
        let others = ["I1", "D1", "LL", "set", "arch"].into_iter().flat_map(|long| self.uses(long));
        let culprit = self.uses("set").filter(is_named).chain(others).next();
        Mistake::new(culprit.map_or(otherwise, |it| it.line), message)
    }

    /// The chip, unless it depends on a program that cannot be read.
    fn chip(&self, options: &ChipOptions, isa: Option<Isa>) -> Result<Option<Chip>, Mistake> {
        let default = chip::cores().find(|core| isa.is_some_and(|isa| core.isas.contains(&isa)));
        let Some(default) = default.or(chip::cores().next().filter(|_| options.arch.is_some())) else {
            return Ok(None);
        };
        let stock = ChipOptions { arch: options.arch.clone(), set: Vec::new() }.chip(default);
        let mut chip = stock.map_err(|error| Mistake::new(self.uses("arch").next().map_or(1, |it| it.line), error))?;
        for ((key, value), option) in options.set.iter().zip(self.uses("set")) {
            chip.settings.set(key, value).map_err(|it| Mistake::new(option.line, format!("{}: {it}", chip.name)))?;
        }
        Ok(Some(chip))
    }
}

struct Checker {
    parser: clap::Command,
    /// The instruction set of each program that has been looked at.
    programs: HashMap<PathBuf, Option<Isa>>,
    /// The hashes of the chips that could be built.
    chips: HashSet<blake3::Hash>,
    /// One for each case that lacks a file.
    missing: Vec<Mistake>,
}

impl Checker {
    fn check(&mut self, point: Point, line: Line) -> Result<Case, Mistake> {
        let program = line.program.as_ref().expect("a line has a program");
        let at_program = |error| Mistake::new(program.line, error);
        let command: Vec<_> = [program].into_iter().chain(&line.args).map(|word| word.text.clone()).collect();
        let words: Vec<_> =
            line.options.iter().map(Setting::word).chain(["--".into()]).chain(command.clone()).collect();
        let job = parse_job(&mut self.parser, &words).map_err(|error| line.blame(&error, program.line))?;

        let recipe = job.sources.recipe(program.text.as_ref()).map_err(at_program)?;
        let path = match recipe {
            Some(_) => program.text.clone().into(),
            None => job.world.find_program(program.text.as_ref()).map_err(at_program)?,
        };
        let stdin = line.stdin.as_ref().map(|word| (Path::new(&word.text), word.line));
        let sources = line.uses("source").filter_map(|it| Some((Path::new(it.value.as_ref()?), it.line)));
        let lacking =
            [(&*path, program.line)].into_iter().chain(sources).chain(stdin).find(|(path, _)| !path.is_file());
        self.missing
            .extend(lacking.map(|(path, line)| Mistake::new(line, format!("there is no file {}", path.display()))));

        let isa = if recipe.is_some() { chip::cores().next().map(|core| core.isas[0]) } else { self.isa_of(&path) };
        let mut chip = line.chip(&job.chip, isa)?;
        let at_chip = |error| line.blame_chip(&format!("{}: {error:#}", point.name), program.line);
        chip.iter_mut().try_for_each(|chip| job.callgrind.apply(&mut chip.settings, &mut |_| {})).map_err(at_chip)?;
        let settings = chip.as_ref().map(|chip| {
            let values: Vec<_> = chip.settings.iter().map(|setting| (setting.key, setting.to_string())).collect();
            (&chip.name, chip.core.name, values)
        });
        // Settings that are each valid may not fit together.
        if let Some(chip) = chip.as_ref().filter(|_| self.chips.insert(super::hash(&settings))) {
            chip.build(chip.core.isas[0]).map_err(at_chip)?;
        }
        let mut options: Vec<_> =
            line.options.iter().filter(|it| !NOT_IN_KEY.contains(&it.long) && !is_default(it)).collect();
        options.sort_by_key(|option| option.long);
        let options: Vec<_> = options.into_iter().map(Setting::word).collect();
        let stdin = stdin.map(|(path, _)| path.to_owned());
        let hash = super::hash(&(settings, options, path.as_os_str(), command, &stdin));
        Ok(Case { point, words, stdin, recipe: recipe.zip(chip.as_ref().map(|chip| chip.core.isas)), hash })
    }

    fn isa_of(&mut self, program: &Path) -> Option<Isa> {
        let read = || Some(Program::parse(&read_regular(program).ok()?).ok()?.isa);
        *self.programs.entry(program.to_owned()).or_insert_with(read)
    }
}

fn is_default(setting: &Setting) -> bool {
    let defaults = keys::option(setting.long).map(clap::Arg::get_default_values).unwrap_or_default();
    matches!((defaults, &setting.value), ([default], Some(value)) if default == value.as_str())
}
