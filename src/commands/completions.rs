//! `pwb completions`.

use std::process::ExitCode;

use clap_complete::Shell;

use crate::{extras, output};

const EXAMPLES: &str = "\
Examples:
  pwb completions bash                   In ~/.bashrc: source <(pwb completions bash)
  pwb completions zsh > ~/.zfunc/_pwb    With that folder in $fpath
  pwb completions fish | source          In ~/.config/fish/config.fish";

/// Print the script with which a shell completes pwb's commands and options
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell to write it for
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        output::print_bytes(&extras::completions(self.shell))
    }
}
