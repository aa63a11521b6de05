//! Callgrind's options for its output files, spelled its way.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use pwb_report::export::{Dumps, Layout};
use pwb_store::{Database, RunId};

use crate::destination::Destination;
use crate::job::yes_or_no;

const HEADING: &str = "Callgrind's files";
const DEFAULT_NAME: &str = "callgrind.out.%p";

/// How a file says where counts belong.
#[derive(clap::Args, Default, PartialEq)]
pub struct LayoutOptions {
    /// Give counts by instruction [default: no]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = HEADING)]
    dump_instr: Option<bool>,

    /// Give counts by source line [default: yes]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = HEADING)]
    dump_line: Option<bool>,

    /// Give each name once, and a number after that [default: yes]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = HEADING)]
    compress_strings: Option<bool>,

    /// Give each position as a distance from the last [default: yes]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = HEADING)]
    compress_pos: Option<bool>,
}

impl LayoutOptions {
    pub fn is_given(&self) -> bool {
        *self != Self::default()
    }

    pub fn layout(&self) -> Layout {
        Layout {
            instructions: self.dump_instr.unwrap_or(false),
            lines: self.dump_line.unwrap_or(true),
            compress_strings: self.compress_strings.unwrap_or(true),
            compress_positions: self.compress_pos.unwrap_or(true),
        }
    }
}

/// The files that `pwb run` writes besides storing the run. Any of these options asks for them.
#[derive(clap::Args, Default, PartialEq)]
pub struct CallgrindOutput {
    /// Also write the run in Callgrind's format; %p is pwb's process id, %q{VAR} a variable, %% a percent sign
    /// [default: callgrind.out.%p, if another of these options is given]
    #[arg(long, value_name = "FILE", value_parser = OsStringValueParser::new().try_map(|name| expand(&name)))]
    #[arg(help_heading = HEADING)]
    callgrind_out_file: Option<PathBuf>,

    /// Write a file for each thread [default: no]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = HEADING)]
    separate_threads: Option<bool>,

    /// Write all parts and threads into one file [default: no]
    #[arg(long, value_name = "yes|no", value_parser = yes_or_no(), hide_possible_values = true)]
    #[arg(help_heading = HEADING)]
    combine_dumps: Option<bool>,

    #[command(flatten)]
    layout: LayoutOptions,
}

/// Files that were asked for, and whose name has been found good.
pub struct Planned<'a> {
    options: &'a CallgrindOutput,
    name: PathBuf,
    protected: Vec<PathBuf>,
    /// A device or pipe has no neighbours to take further parts.
    is_stream: bool,
}

impl CallgrindOutput {
    pub fn separates_threads(&self) -> bool {
        self.separate_threads == Some(true)
    }

    /// Checks the name, so that a long run is not wasted on a bad one.
    pub fn plan(&self, protected: Vec<PathBuf>) -> anyhow::Result<Option<Planned<'_>>> {
        let name = match &self.callgrind_out_file {
            Some(name) => name.clone(),
            None if *self == Self::default() => return Ok(None),
            None => expand(DEFAULT_NAME.as_ref()).map_err(anyhow::Error::msg)?,
        };
        let is_stream = !Destination::new(&name, &protected)?.is_file();
        Ok(Some(Planned { options: self, name, protected, is_stream }))
    }
}

impl Planned<'_> {
    /// Writes the files, and gives a line that says so.
    pub fn write(mut self, db: &Database, run: RunId) -> anyhow::Result<String> {
        let CallgrindOutput { separate_threads, combine_dumps, layout, .. } = self.options;
        let combine = self.is_stream || *combine_dumps == Some(true);
        let dumps = Dumps::new(db, run, layout.layout(), *separate_threads == Some(true), combine)?;
        self.protected.extend(dumps.origins().map(PathBuf::from));
        for file in &dumps.files {
            let mut name = self.name.clone().into_os_string();
            name.push(&file.suffix);
            Destination::new(name.as_ref(), &self.protected)?.fill(|out| dumps.write(file, out))?;
        }
        let name = pwb_report::printable(&self.name.to_string_lossy()).into_owned();
        Ok(match dumps.files.len() {
            1 => format!("Wrote {name} in Callgrind's format.\n"),
            count => format!("Wrote {count} files {name}* in Callgrind's format.\n"),
        })
    }
}

/// Fills in the `%` codes of a file's name.
fn expand(pattern: &OsStr) -> Result<PathBuf, String> {
    let (mut rest, mut name) = (pattern.as_bytes(), OsString::new());
    if rest.starts_with(b"~") {
        return Err("the shell has not replaced the ~; use $HOME".into());
    }
    while let Some(at) = rest.iter().position(|&byte| byte == b'%') {
        name.push(OsStr::from_bytes(&rest[..at]));
        let (value, after): (OsString, _) = match &rest[at + 1..] {
            [b'%', after @ ..] => ("%".into(), after),
            [b'p', after @ ..] => (std::process::id().to_string().into(), after),
            [b'q', b'{', after @ ..] => {
                let end = after.iter().position(|&byte| byte == b'}').ok_or("%q{ lacks its }")?;
                let variable = OsStr::from_bytes(&after[..end]);
                let unset = || format!("the variable '{}' is not set", variable.display());
                (env::var_os(variable).ok_or_else(unset)?, &after[end + 1..])
            }
            _ => return Err("a % must start %p, %q{VAR} or %%".into()),
        };
        name.push(value);
        rest = after;
    }
    name.push(OsStr::from_bytes(rest));
    if name.is_empty() { Err("the name is empty".into()) } else { Ok(name.into()) }
}
