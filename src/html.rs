//! The option `--html`, which `pwb report` and `pwb diff` share.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use indicatif::DecimalBytes;
use pwb_report::{Cutoff, html, printable};
use pwb_store::{Database, Experiment};

use crate::destination::Destination;
use crate::output;

const PAGE_START: [u8; 14] = *b"<!doctype html";

/// A file that a page may be written to.
pub struct PageFile {
    name: PathBuf,
    destination: Destination,
}

impl PageFile {
    /// Checks that a page can take the place of whatever is at `name`.
    pub fn new(name: &Path, databases: &[&Path]) -> anyhow::Result<Self> {
        let protected: Vec<_> = databases.iter().flat_map(|path| pwb_store::files_of(path)).collect();
        let destination = Destination::new(name, &protected)?;
        ensure!(!destination.is_terminal(), "the page would go to the terminal; name a file, as in --html report.html");
        // `pwb report --html main.c` is an easy slip.
        if let Some(mut present) = destination.is_file().then(|| File::open(name).ok()).flatten() {
            let mut start = PAGE_START;
            let is_page = present
                .read(&mut start)
                .is_ok_and(|size| size == 0 || (size == start.len() && start.eq_ignore_ascii_case(&PAGE_START)));
            ensure!(is_page, "cannot write {}: it is there already, and is not a web page", name.display());
        }
        Ok(Self { name: name.into(), destination })
    }

    pub fn is_file(&self) -> bool {
        self.destination.is_file()
    }

    pub fn write(&self, page: &str) -> anyhow::Result<()> {
        self.destination.fill(|out| out.write_all(page.as_bytes()))?;
        if self.is_file() {
            let (name, size) = (self.name.to_string_lossy(), DecimalBytes(page.len() as u64));
            output::inform(&format!("Wrote {} ({size}). Open it in a browser.\n", printable(&name)));
        }
        Ok(())
    }
}

pub fn options(sort: Option<String>, cutoff: Cutoff) -> html::Options {
    html::Options { event: sort, is_complete: cutoff == Cutoff::All }
}

/// The experiment with this name.
pub fn experiment(db: &Database, name: &str) -> anyhow::Result<Experiment> {
    let experiments = db.experiments()?;
    let names: Vec<_> = experiments.iter().map(|experiment| experiment.name.as_str()).collect();
    let advice = if names.is_empty() { "pwb batch makes one".into() } else { format!("it has {}", names.join(", ")) };
    let found = experiments.into_iter().find(|experiment| experiment.name == name);
    found.with_context(|| format!("{} has no experiment '{name}'; {advice}", db.path().display()))
}
