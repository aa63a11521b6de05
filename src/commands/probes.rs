//! `pwb probes`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use pwb_objects::{Catalog, Site, SiteKind};
use pwb_report::{Cell, Table, file_name};

use crate::chip::ChipOptions;
use crate::compile::SourceOptions;
use crate::job::read_regular;
use crate::output::{self, FormatOption};
use crate::probes::Spec;

const EXAMPLES: &str = "\
Examples:
  pwb probes server                    Its markers and functions
  pwb probes server 'parse*'           The functions that this spec would probe
  pwb probes server --lines            Its source lines too
  pwb probes server http.c:120         Where that line's code starts
  pwb probes /lib/libc.so.6 'libc:*'   The markers of a library";

/// List what `pwb run --probe` can probe in a program or library
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Probes {
    /// A program, a library or a source file
    program: PathBuf,

    /// List only what these match [default: every marker and function]
    #[arg(value_name = "SPEC")]
    specs: Vec<Spec>,

    /// Also list every source line on which a statement starts
    #[arg(long)]
    lines: bool,

    #[command(flatten)]
    output: FormatOption,

    #[command(flatten)]
    chip: ChipOptions,

    #[command(flatten)]
    sources: SourceOptions,
}

impl Probes {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let recipe = self.sources.recipe(&self.program)?;
        let built = recipe.map(|recipe| recipe.build(self.chip.isas()?, output::relay)).transpose()?;
        let (path, name) = (built.as_ref().map_or(&self.program, |built| &built.path), self.program.display());
        let bytes = read_regular(path).with_context(|| name.to_string())?;
        let isa = pwb_objects::Dependencies::parse(&bytes).with_context(|| name.to_string())?.isa;
        let mut catalog = Catalog::new(vec![pwb_linux::default_sysroot(isa), "/".into()]);
        let object = catalog.add_file(&path.canonicalize()?, path, bytes.clone());

        let everything = ["*:*", "*"].map(|text| text.parse().expect("it is a spec"));
        let mut found = Vec::new();
        for spec in if self.specs.is_empty() { &everything[..] } else { &self.specs } {
            let (before, sites) = (found.len(), catalog.sites(&spec.spot, object, true, || bytes.clone()));
            for site in sites {
                let probe = spec.probe_at(&site).map(|(name, kind)| (format!("{name}{}", kind.suffix()), kind.name()));
                found.extend(probe.map(|probe| (probe, site)));
            }
            found[before..].sort_by(|a, b| (&a.0, a.1.address).cmp(&(&b.0, b.1.address)));
            let is_fine = found.len() > before || self.specs.is_empty();
            anyhow::ensure!(is_fine, "{spec} matches nothing in {name}: {}", spec.spot.absence());
        }

        let addresses: Vec<_> = found.iter().map(|(_, site)| site.address).collect();
        let mut table = Table::new(["kind", "address", "arguments", "source", "probe"]);
        for (((label, kind), site), source) in found.into_iter().zip(catalog.sources(object, &addresses)) {
            let source = source.map(|(file, line)| format!("{}:{line}", file_name(&file)));
            table.push([
                kind.into(),
                format!("{:#x}", site.address).into(),
                arguments(&site),
                source.into(),
                label.into(),
            ]);
        }
        for (file, line) in if self.lines { catalog.lines(object) } else { Default::default() } {
            let probe = format!("{}:{line}", file_name(&file));
            table.push(["instruction".into(), Cell::Null, Cell::Null, format!("{file}:{line}").into(), probe.into()]);
        }
        output::print(&table.render(self.output.format, output::style()))
    }
}

fn arguments(site: &Site) -> Cell {
    if let SiteKind::Marker(marker) = &site.kind { (marker.arguments.len() as u64).into() } else { Cell::Null }
}
