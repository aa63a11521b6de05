//! Builds a guest from source files, with the cross compiler that is installed.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, fs, io};

use anyhow::{Context, bail, ensure};
use pwb_counters::profile::{Code, Source};
use pwb_counters::{FileId, Isa};
use pwb_store::{Input, Param, shell_words};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::bundled::{self, LINKER_SCRIPT, PWB_H, RUNTIME};

/// Where a guest seems to be, in place of the temporary folder that it was built in.
pub const GUEST_FOLDER: &str = "/compiled";

/// Each extension with the language that `gcc -x` knows it as.
const LANGUAGES: [(&str, &str); 8] = [
    ("c", "c"),
    ("cpp", CXX),
    ("cc", CXX),
    ("cxx", CXX),
    ("c++", CXX),
    ("C", CXX),
    ("S", "assembler-with-cpp"),
    ("s", "assembler"),
];
const CXX: &str = "c++";

/// The user's flags come later, and so win.
const DEFAULT_FLAGS: [&str; 3] = ["-O2", "-g", "-pthread"];
/// A program that uses neither library does not pay for loading it.
const DEFAULT_LIBRARIES: [&str; 3] = ["-Wl,--as-needed", "-lm", "-latomic"];

/// `-mplt` gives absolute addresses in code that can still be linked with a Linux toolchain's libgcc.
const BARE_METAL_FLAGS: [&str; 8] = [
    "-ffreestanding",
    "-nostdlib",
    "-static",
    "-fno-pic",
    "-mplt",
    "-fno-stack-protector",
    "-U_FORTIFY_SOURCE",
    "-Wl,--build-id=none",
];

const HEADING: &str = "When PROGRAM is a .c, .cpp or .S file";

/// The options for a PROGRAM that is a source file.
#[derive(clap::Args, Clone, Default)]
pub struct SourceOptions {
    /// Another file to compile and link with it
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    pub source: Vec<PathBuf>,

    /// Flags for the compiler, after -O2 -g; -EL or -EB chooses a MIPS core's byte order
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, help_heading = HEADING)]
    pub cflags: Vec<String>,

    /// Link with the bundled runtime, to run on a MIPS board with no operating system
    #[arg(long, help_heading = HEADING)]
    pub bare_metal: bool,
}

impl SourceOptions {
    /// How to build `program`, unless it is no source file.
    pub fn recipe(&self, program: &Path) -> anyhow::Result<Option<Recipe>> {
        if !is_source(program) {
            let is_unused = self.source.is_empty() && self.cflags.is_empty();
            ensure!(is_unused, "--source and --cflags need a .c, .cpp or .S file to run, not {}", program.display());
            let hint = "a bare-metal ELF file is recognised without it";
            ensure!(!self.bare_metal, "--bare-metal needs a source file to run, not {}; {hint}", program.display());
            return Ok(None);
        }
        let mut flags = if self.bare_metal { BARE_METAL_FLAGS.map(String::from).into() } else { Vec::new() };
        for text in &self.cflags {
            flags.extend(shlex::split(text).with_context(|| format!("--cflags has an unclosed quote: {text}"))?);
        }
        Ok(Some(Recipe { sources: [&[program.into()], &self.source[..]].concat(), flags, bare_metal: self.bare_metal }))
    }
}

pub fn is_source(path: &Path) -> bool {
    language(path).is_some()
}

fn language(path: &Path) -> Option<&'static str> {
    LANGUAGES.iter().find(|(extension, _)| path.extension() == Some(extension.as_ref())).map(|row| row.1)
}

/// What a guest is built from.
#[derive(PartialEq, Eq, Hash)]
pub struct Recipe {
    /// The first gives the program its name.
    pub sources: Vec<PathBuf>,
    pub flags: Vec<String>,
    pub bare_metal: bool,
}

/// A program that lasts until this and its clones are dropped, unless it has been moved.
#[derive(Clone, Deserialize, Serialize)]
pub struct Built {
    /// Where it is on the host.
    pub path: PathBuf,
    /// Where the guest and the database see it.
    pub guest_path: PathBuf,
    /// The hashes of the sources.
    pub inputs: Vec<Input>,
    /// The compiler's name and version.
    compiler: String,
    flags: Vec<String>,
    #[serde(skip)]
    _folder: Option<Arc<TempDir>>,
}

impl Built {
    /// Adds the hashes of the bundled sources that ran, which are not at their paths.
    pub fn note_bundled_sources(&self, code: &mut Code) {
        for (path, text) in bundled::sources() {
            let Some(file) = code.files.iter().position(|file| *file == path).map(FileId::new) else { continue };
            code.sources.retain(|source| source.file != file);
            code.sources.push(Source { file, hash: blake3::hash(text.as_bytes()).to_string(), is_newer: false });
        }
    }

    /// What the guest gets as `argv[0]`.
    pub fn name(&self) -> &OsStr {
        self.guest_path.file_name().unwrap_or_default()
    }

    /// Puts it in a new folder, where it stays.
    pub fn move_to(self, folder: &Path) -> io::Result<Self> {
        let path = folder.join(self.name());
        fs::create_dir(folder)?;
        fs::copy(&self.path, &path)?;
        Ok(Self { path, _folder: None, ..self })
    }

    /// How it was built, for `run_params`.
    pub fn params(&self) -> [(String, Param); 3] {
        let flags = shell_words(DEFAULT_FLAGS.into_iter().chain(self.flags.iter().map(String::as_str)));
        let sources = shell_words(self.inputs.iter().map(|input| input.path.as_str()));
        [("compiler", self.compiler.clone()), ("cflags", flags), ("sources", sources)]
            .map(|(key, text)| (key.into(), Param::Text(text)))
    }
}

impl Recipe {
    /// Compiles for a core that runs `isas`. `report` gets the compiler's warnings and errors.
    pub fn build(&self, isas: &[Isa], report: impl FnOnce(&str)) -> anyhow::Result<Built> {
        ensure!(isas[0].is_mips() || !self.bare_metal, "--bare-metal needs a MIPS core");
        let inputs = self.sources.iter().map(|path| hash(path).with_context(|| path.display().to_string()));
        let inputs = inputs.collect::<anyhow::Result<Vec<_>>>()?;
        let (compiler, version) = self.find_compiler(isas)?;

        let folder = TempDir::with_prefix("pwb-").context("cannot make a temporary folder to compile in")?;
        let name = self.sources[0].file_stem().unwrap_or_default();
        let path = folder.path().join("bin").join(name);
        let output = self.command(&compiler, folder.path(), &path)?.output().context(compiler.clone())?;
        report(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
        let first = self.sources[0].display();
        ensure!(output.status.success(), "{compiler} could not compile {first}");
        ensure!(path.is_file(), "{compiler} made no program of {first}; --cflags must let it link one");

        let guest_path = Path::new(GUEST_FOLDER).join(name);
        Ok(Built {
            path,
            guest_path,
            inputs,
            compiler: version,
            flags: self.flags.clone(),
            _folder: Some(folder.into()),
        })
    }

    fn command(&self, compiler: &str, folder: &Path, program: &Path) -> io::Result<Command> {
        let include = folder.join("include");
        fs::create_dir(&include)?;
        fs::create_dir(folder.join("bin"))?;
        fs::write(include.join("pwb.h"), PWB_H)?;

        let mut command = Command::new(compiler);
        command.stdin(Stdio::null()).env("TMPDIR", folder).args(DEFAULT_FLAGS).arg("-isystem").arg(&include);
        // Otherwise the folder's name would reach the DWARF, and the program through `__FILE__`.
        command.arg(["-ffile-prefix-map".as_ref(), folder.as_os_str(), GUEST_FOLDER.as_ref()].join(OsStr::new("=")));
        let mut sources = self.sources.clone();
        if self.bare_metal {
            RUNTIME.iter().try_for_each(|(name, text)| fs::write(include.join(name), text))?;
            sources.extend(RUNTIME.iter().map(|(name, _)| include.join(name)).filter(|path| is_source(path)));
            command.arg("-T").arg(include.join(LINKER_SCRIPT));
        }
        for source in &sources {
            // The compiler would take such a name for an option, or for a file of options.
            let is_odd = matches!(source.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
            command.args(["-x", language(source).unwrap_or("none")]);
            command.arg(Path::new(if is_odd { "." } else { "" }).join(source));
        }
        let libraries: &[&str] = if self.bare_metal { &["-lgcc"] } else { &DEFAULT_LIBRARIES };
        command.args(["-x", "none"]).args(&self.flags).args(libraries).arg("-o").arg(program);
        Ok(command)
    }

    /// The instruction sets to build for, the best first.
    fn targets<'a>(&self, isas: &'a [Isa]) -> &'a [Isa] {
        let byte_order = self.flags.iter().find_map(|flag| match flag.as_str() {
            "-EB" | "-meb" => Some(&[Isa::Mips]),
            "-EL" | "-mel" => Some(&[Isa::Mipsel]),
            _ => None,
        });
        if isas[0].is_mips() { byte_order.map_or(isas, |isa| isa) } else { &isas[..1] }
    }

    /// The first compiler that is installed, and its version.
    fn find_compiler(&self, isas: &[Isa]) -> anyhow::Result<(String, String)> {
        let driver = if self.sources.iter().any(|source| language(source) == Some(CXX)) { "g++" } else { "gcc" };
        let targets = self.targets(isas);
        let cross = |isa: &Isa| format!("{}-{driver}", isa.triplet());
        let is_native = targets[0] == Isa::X86_64 && env::consts::ARCH == "x86_64";
        for compiler in targets.iter().map(cross).chain(is_native.then(|| driver.into())) {
            match Command::new(&compiler).arg("--version").stdin(Stdio::null()).output() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error).context(compiler),
                Ok(output) => {
                    let version = String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().into();
                    return Ok((compiler, version));
                }
            }
        }
        let packages = if is_native { format!("{driver} libc6-dev") } else { cross_packages(driver, targets[0]) };
        let (first, compiler) = (self.sources[0].display(), cross(&targets[0]));
        bail!("compiling {first} needs {compiler}; on Debian or Ubuntu: sudo apt install {packages}")
    }
}

fn cross_packages(driver: &str, isa: Isa) -> String {
    let port = if isa == Isa::X86_64 { "amd64".into() } else { isa.to_string() };
    format!("{driver}-{} libc6-dev-{port}-cross", isa.triplet().replace('_', "-"))
}

pub fn hash(path: &Path) -> anyhow::Result<Input> {
    let hash = blake3::hash(&crate::job::read_regular(path)?).to_string();
    Ok(Input { path: path.to_string_lossy().into(), hash })
}
