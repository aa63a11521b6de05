//! `pwb extras`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use pwb_report::{counted, printable};

use crate::destination::Destination;
use crate::{extras, output};

const EXAMPLES: &str = "\
Examples:
  pwb extras ~/.local      For yourself, after cargo install
  pwb extras /usr/local    For every user, as root";

/// Install the man pages, shell completions, pwb.h and the bare-metal runtime
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Extras {
    /// They go into its folders share and include, in place of any earlier copies
    prefix: PathBuf,
}

impl Extras {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let mut written = 0;
        for (name, contents) in extras::files() {
            let path = self.prefix.join(name);
            let folder = path.parent().unwrap_or(&self.prefix);
            fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
            Destination::new(&path, &[])?.fill(|file| file.write_all(&contents))?;
            written += 1;
        }
        let done = format!("Wrote {} beneath {}", counted(written, "file"), self.prefix.display());
        output::print(&format!("{}\n", printable(&done)))
    }
}
