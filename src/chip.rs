//! Chooses a core and its settings from `--arch` and `--set`.

use std::fs;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use pwb_counters::Isa;
use pwb_counters::settings::Settings;
use pwb_emu::arch::{Core, Processor};
use pwb_linux::Abi;

/// Every core. The first that runs a program is its default.
pub fn cores() -> impl Iterator<Item = Core> {
    pwb_arch_mips::CORES.into_iter().chain(pwb_arch_x86::CORES)
}

pub fn abi(isa: Isa) -> &'static Abi {
    if isa.is_mips() { pwb_arch_mips::abi(isa) } else { pwb_arch_x86::abi(isa) }
}

/// The options that describe the processor.
#[derive(clap::Args, Clone, Default)]
pub struct ChipOptions {
    /// A core from `pwb cores`, or a TOML file of settings [default: by the program]
    #[arg(long, value_name = "CORE")]
    pub arch: Option<String>,

    /// Change one of the core's settings, such as dcache.size=16K
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub set: Vec<(String, String)>,
}

/// Parses `KEY=VALUE`.
pub fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

impl ChipOptions {
    /// The chip that `--arch` names, or else `default`, with `--set` applied.
    pub fn chip(&self, default: Core) -> anyhow::Result<Chip> {
        let mut chip = self.arch.as_deref().map_or_else(|| Ok(Chip::stock(default)), Chip::named)?;
        self.set
            .iter()
            .try_for_each(|(key, value)| chip.settings.set(key, value))
            .with_context(|| chip.name.clone())?;
        Ok(chip)
    }

    /// The chip for a program, which must be able to run it.
    pub fn chip_for(&self, program: &Path, isa: Isa) -> anyhow::Result<Chip> {
        let default = cores().find(|core| core.isas.contains(&isa)).context("no core runs this program")?;
        let chip = self.chip(default)?;
        let (program, name) = (program.display(), &chip.name);
        ensure!(
            chip.core.isas.contains(&isa),
            "{program} is built for {isa}, which {name} does not run; leave out --arch, or use --arch {}",
            default.name
        );
        Ok(chip)
    }

    /// The instruction sets that the chip runs, where no program says which chip is meant.
    pub fn isas(&self) -> anyhow::Result<&'static [Isa]> {
        Ok(self.chip(cores().next().expect("there are cores"))?.core.isas)
    }

    /// The one chip that `--arch` names, or else every core, with `--set` applied.
    pub fn chips(&self) -> anyhow::Result<Vec<Chip>> {
        cores().take(if self.arch.is_some() { 1 } else { usize::MAX }).map(|core| self.chip(core)).collect()
    }
}

/// A core with particular settings.
pub struct Chip {
    /// The core's name, or that of the file that describes the chip.
    pub name: String,
    pub core: Core,
    pub settings: Settings,
}

impl Chip {
    fn stock(core: Core) -> Self {
        Self { name: core.name.into(), core, settings: (core.settings)() }
    }

    fn named(name: &str) -> anyhow::Result<Self> {
        let path = Path::new(name);
        match find_core(name) {
            Err(_) if path.is_file() || path.extension().is_some() => {
                Self::read(path).with_context(|| format!("cannot use {name} as --arch"))
            }
            core => core.map(Self::stock),
        }
    }

    /// Reads a file that names a `core` and changes some of its settings.
    fn read(path: &Path) -> anyhow::Result<Self> {
        let text = fs::read_to_string(path)?;
        let mut table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let line = 1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&b| b == b'\n').count();
            anyhow::anyhow!("line {line}: {}", error.message())
        })?;
        let Some(toml::Value::String(core)) = table.remove("core") else {
            bail!("the file must first name the core that it changes, as in: core = \"mips34k\"");
        };
        let mut chip = Self::stock(find_core(&core)?);
        chip.name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        chip.apply("", &table)?;
        Ok(chip)
    }

    fn apply(&mut self, prefix: &str, table: &toml::Table) -> anyhow::Result<()> {
        for (key, value) in table {
            let key = format!("{prefix}{key}");
            match value {
                toml::Value::Table(table) => self.apply(&format!("{key}."), table)?,
                toml::Value::String(text) => self.settings.set(&key, text)?,
                other => self.settings.set(&key, &other.to_string())?,
            }
        }
        Ok(())
    }

    pub fn build(&self, isa: Isa) -> anyhow::Result<Processor> {
        Ok((self.core.build)(&self.settings, isa)?)
    }
}

pub fn find_core(name: &str) -> anyhow::Result<Core> {
    let same = |core: &Core| core.name.eq_ignore_ascii_case(&name.trim().replace('_', "-"));
    let names = || cores().map(|core| core.name).collect::<Vec<_>>().join(", ");
    cores().find(same).with_context(|| format!("there is no core named {name:?}; the cores are {}", names()))
}
