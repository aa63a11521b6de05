//! Holds the help and the manual to the definition of the command line.

use std::fs;

use clap::{Command, CommandFactory, Parser};

use crate::Cli;

/// clap wraps the help here when it cannot ask a terminal.
const WIDTH: usize = 100;

fn commands() -> Vec<Command> {
    Cli::command().get_subcommands().cloned().collect()
}

/// The arguments of each `pwb` in a line for a shell, which may end in two spaces and a comment.
fn calls_of_pwb(line: &str) -> Vec<Vec<String>> {
    let line = line.trim().split("  ").next().unwrap();
    let call = |part| {
        let words = shlex::split(part).expect(part).into_iter().skip_while(|word| word != "pwb");
        Vec::from_iter(words.take_while(|word| !["<", ">", "|", ":::"].contains(&word.as_str())))
    };
    line.split("; ").map(call).filter(|words| !words.is_empty()).collect()
}

#[test]
fn the_definition_is_consistent() {
    Cli::command().debug_assert();
}

#[test]
fn every_command_has_examples_that_parse() {
    for command in commands().into_iter().chain([Cli::command()]) {
        let (name, help) = (command.get_name(), command.get_after_help().unwrap().to_string());
        let examples = help.lines().skip_while(|line| *line != "Examples:").skip(1).take_while(|line| !line.is_empty());
        let mut own = 0;
        for example in examples {
            assert!(example.len() <= WIDTH, "this would be wrapped: {example}");
            let calls = calls_of_pwb(example);
            assert!(!calls.is_empty(), "{example}");
            for words in calls {
                assert_eq!(Cli::try_parse_from(&words).err().map(|error| error.to_string()), None, "{example}");
                own += usize::from(words.iter().take(2).any(|word| word == name));
            }
        }
        assert!(own >= 2, "pwb {name} needs two examples");
    }
}

#[test]
fn every_argument_is_explained() {
    for command in commands() {
        for argument in command.get_arguments().filter(|it| !it.is_hide_set()) {
            assert!(argument.get_help().is_some(), "{} of pwb {}", argument.get_id(), command.get_name());
        }
    }
}

#[test]
fn the_reference_has_every_command() {
    let reference = include_str!("../../docs/commands.md");
    let rows: Vec<_> = reference.lines().filter(|line| line.starts_with("| `pwb ")).collect();
    assert_eq!(rows.len(), commands().len());
    for (row, command) in rows.into_iter().zip(commands()) {
        let usage = command.clone().render_usage().to_string().replace("Usage:", "pwb").replace(" [OPTIONS]", "");
        let expected = format!("| `{}` | {} |", usage.replace(['<', '>'], ""), command.get_about().unwrap());
        assert!(row.starts_with(&expected), "docs/commands.md should have\n{expected}\nand not\n{row}");
    }
}

#[test]
fn the_manual_has_every_option() {
    let pages = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap().map(|page| page.unwrap().path());
    let pages = pages.filter(|page| page.extension() == Some("md".as_ref()));
    let manual: String = pages.map(|page| fs::read_to_string(page).unwrap()).collect();
    let words: Vec<_> = manual.split(|letter: char| !letter.is_alphanumeric() && letter != '-').collect();
    let mut missing = Vec::new();
    for command in commands() {
        let options = command.get_arguments().filter(|it| !it.is_hide_set()).filter_map(|it| it.get_long());
        let absent = options.map(|long| format!("--{long}")).filter(|option| !words.contains(&option.as_str()));
        missing.extend(absent.map(|option| format!("pwb {} {option}", command.get_name())));
    }
    assert!(missing.is_empty(), "no page of docs/ has {missing:?}");
}
