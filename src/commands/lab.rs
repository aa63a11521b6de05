//! `pwb lab`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use pwb_report::{Format, Table, counted, printable};

use crate::destination::create_new;
use crate::job::read_regular;
use crate::labs::{LABS, Lab};
use crate::output::{self, FormatOption};

const EXAMPLES: &str = "\
Examples:
  pwb lab                   List the labs
  pwb lab hazards           Write that one into the folder hazards
  pwb lab 4 course/week4    The same lab by its number, in another folder";

/// List the teaching labs, or write one into a folder
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Labs {
    /// The lab's name or number
    #[arg(value_name = "NAME", value_parser = lab, conflicts_with = "format")]
    lab: Option<&'static Lab>,

    /// Where to write it; no file there is ever replaced [default: NAME]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,

    #[command(flatten)]
    output: FormatOption,
}

fn lab(name: &str) -> Result<&'static Lab, String> {
    let names = || LABS.iter().map(|lab| lab.name).collect::<Vec<_>>().join(", ");
    Lab::find(name).ok_or_else(|| format!("the labs are {}", names()))
}

impl Labs {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self.lab {
            Some(lab) => write(lab, &self.folder.unwrap_or_else(|| lab.name.into())),
            None => list(self.output.format),
        }
    }
}

fn list(format: Format) -> anyhow::Result<ExitCode> {
    let mut table = Table::new(["number", "name", "title"]);
    LABS.iter().for_each(|lab| table.push([lab.number.into(), lab.name.into(), lab.title().into()]));
    let next = if format == Format::Table { "\npwb lab NAME writes one into a folder.\n" } else { "" };
    output::print(&(table.render(format, output::style()) + next))
}

fn write(lab: &Lab, folder: &Path) -> anyhow::Result<ExitCode> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let mut written = 0;
    for (name, text) in lab.files() {
        let path = folder.join(name);
        if create_new(&path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))? {
            written += 1;
        } else if !read_regular(&path).is_ok_and(|present| present == text.as_bytes()) {
            output::warn(&format!("kept your {}; to get the lab's own, move it away and repeat this", path.display()));
        }
    }
    let (files, sheet) = (counted(written, "file"), folder.join(lab.sheet_name()));
    let done = format!("Lab {}, {}: wrote {files}. Next: read {}", lab.number, lab.title(), sheet.display());
    output::print(&format!("{}\n", printable(&done)))
}
