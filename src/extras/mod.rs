//! The files that are installed beside the binary. All but the headers are made from the definition of the command line.

mod man;

use clap::builder::{PossibleValuesParser, Resettable};
use clap::{Command, CommandFactory, Id};
use clap_complete::Shell;

use crate::bundled::{PWB_H, RUNTIME};
use crate::labs::LABS;
use crate::{Cli, chip};

/// Where each shell looks beneath a prefix.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/pwb"),
    (Shell::Fish, "share/fish/vendor_completions.d/pwb.fish"),
    (Shell::Zsh, "share/zsh/site-functions/_pwb"),
];

/// Each file's path beneath a prefix such as `/usr/local`, and its contents.
pub fn files() -> impl Iterator<Item = (String, Vec<u8>)> {
    let pages = man::pages(Cli::command()).into_iter().map(|(name, page)| (format!("share/man/man1/{name}"), page));
    let completions = COMPLETIONS.map(|(shell, path)| (path.into(), completions(shell)));
    let runtime = RUNTIME.map(|(name, text)| (format!("share/pwb/bare-metal/{name}"), text.into()));
    pages.chain(completions).chain([("include/pwb.h".into(), PWB_H.into())]).chain(runtime)
}

/// The script that teaches a shell to complete pwb's command lines.
pub fn completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered(&Cli::command()), "pwb", &mut script);
    script
}

/// What is worth offering of a command. clap_complete would also list the hidden options.
fn offered(command: &Command) -> Command {
    let arguments = command.get_arguments().filter(|argument| !argument.is_hide_set()).cloned().map(|argument| {
        // These may name an option or a group that the copy lacks.
        let none = || Resettable::<Id>::Reset;
        let argument = argument.conflicts_with(none()).requires(none()).required_unless_present(none());
        // The parser has no list for these, since it also takes a chip's file and a lab's number.
        match argument.get_id().as_str() {
            "arch" => argument.value_parser(PossibleValuesParser::new(chip::cores().map(|core| core.name))),
            "lab" => argument.value_parser(PossibleValuesParser::new(LABS.iter().map(|lab| lab.name))),
            _ => argument,
        }
    });
    // clap takes only a name that lives for ever.
    let mut copy = Command::new(command.get_name().to_owned().leak() as &str);
    if command.has_subcommands() {
        copy = copy.version(env!("CARGO_PKG_VERSION")).subcommands(command.get_subcommands().map(offered));
    }
    copy.about(command.get_about().cloned().unwrap_or_default()).args(arguments)
}
