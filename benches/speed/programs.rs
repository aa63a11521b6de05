//! The programs that are timed, and how each is built or fetched.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use self::Argument::{Size, Source, Text, Word};
use crate::host::output_of;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/workloads/bench");
const DEBIAN_SYSROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/debian-sysroot");
const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/speed");

const COUNT_WORDS: &str =
    r#"[inputs | split(" ")[]] | group_by(.) | map({word: .[0], count: length}) | sort_by(.count)"#;
const SWAP_WORDS: &str = r"s/([a-m]+) ([n-z][a-z]*)/\2 \1/g; s/[aeiou]{2,}/<&>/g";
const JOIN_ROWS: &str = "
    CREATE TABLE parts AS SELECT value AS id, value * 7919 % 1000 AS maker, printf('part %x', value * 40503) AS name
        FROM generate_series(1, $size * 300);
    CREATE INDEX by_name ON parts (name);
    SELECT a.maker, count(*), max(b.name) FROM parts a JOIN parts b ON b.name = a.name GROUP BY 1 ORDER BY 3";

pub const PROGRAMS: [Program; 15] = [
    own("recurse", "recurse.c"),
    own("sort", "sort.c"),
    own("chase", "chase.c"),
    own("stream", "stream.c"),
    own("gravity", "gravity.c"),
    own("cipher", "cipher.c"),
    own("ledger", "ledger.cpp"),
    own("workers", "workers.c"),
    debian("lua", "lua5.4", "usr/bin/lua5.4", &[Source("words.lua"), Size("")]),
    debian("gzip", "gzip", "bin/gzip", &[Word("--stdout"), Word("--no-name"), Text(300)]),
    debian("jq", "jq", "usr/bin/jq", &[Word("--raw-input"), Word("--null-input"), Word(COUNT_WORDS), Text(9)]),
    debian("sed", "sed", "bin/sed", &[Word("--regexp-extended"), Word(SWAP_WORDS), Text(100)]),
    debian("sqlite", "sqlite3", "usr/bin/sqlite3", &[Word(":memory:"), Size(".parameter set $size "), Word(JOIN_ROWS)]),
    debian("xz", "xz-utils", "usr/bin/xz", &[Word("--stdout"), Word("--threads=1"), Text(50)]),
    Program { name: "start-up", origin: Origin::Source("hello.c"), arguments: &[], in_means: false },
];

pub struct Program {
    pub name: &'static str,
    origin: Origin,
    arguments: &'static [Argument],
    pub in_means: bool,
}

enum Origin {
    /// A file in `workloads/bench`.
    Source(&'static str),
    /// A Debian package, and the program's path in it.
    Debian { package: &'static str, path: &'static str },
}

enum Argument {
    Word(&'static str),
    /// After these words.
    Size(&'static str),
    /// A file in `workloads/bench`.
    Source(&'static str),
    /// A file of compressible text, with so many lines for each unit of size.
    Text(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Host,
    Mips,
    /// The same with the project's own programs built as MIPS16e. Libraries stay MIPS32.
    Mips16,
}

/// A program that is ready to run.
pub struct Guest {
    pub path: PathBuf,
    pub arguments: Vec<OsString>,
    pub sysroot: Option<PathBuf>,
}

const fn own(name: &'static str, source: &'static str) -> Program {
    Program { name, origin: Origin::Source(source), arguments: &[Size("")], in_means: true }
}

const fn debian(
    name: &'static str,
    package: &'static str,
    path: &'static str,
    arguments: &'static [Argument],
) -> Program {
    Program { name, origin: Origin::Debian { package, path }, arguments, in_means: true }
}

impl Program {
    /// Debian has no MIPS16 builds.
    pub fn exists_for(&self, target: Target) -> bool {
        target != Target::Mips16 || matches!(self.origin, Origin::Source(_))
    }

    pub fn prepare(&self, target: Target, size: usize) -> Result<Guest> {
        let (path, sysroot) = match (&self.origin, target) {
            (Origin::Source(source), _) => (compile(source, target)?, None),
            (Origin::Debian { path, .. }, Target::Host) => (Path::new("/").join(path), None),
            (Origin::Debian { package, path }, Target::Mips | Target::Mips16) => {
                let root = mipsel_root(package)?;
                (root.join(path), Some(root))
            }
        };
        let arguments = self.arguments.iter().map(|argument| match argument {
            Word(word) => Ok(word.into()),
            Size(words) => Ok(format!("{words}{size}").into()),
            Source(name) => Ok(Path::new(SOURCES).join(name).into()),
            Text(lines) => text_file(lines * size).map(OsString::from),
        });
        Ok(Guest { path, arguments: arguments.collect::<Result<_>>()?, sysroot })
    }
}

impl Guest {
    pub fn native(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments);
        command
    }
}

/// The path of a file or folder that `make` writes once for each `inputs`. One left half made is never taken.
fn cached(name: &str, inputs: impl Hash, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let path = Path::new(CACHE).join(format!("{name}-{:016x}", hasher.finish()));
    if !path.exists() {
        fs::create_dir_all(CACHE)?;
        let folder = tempfile::tempdir_in(CACHE)?;
        let unfinished = folder.path().join(name);
        make(&unfinished)?;
        fs::rename(unfinished, &path)?;
    }
    Ok(path)
}

fn compile(source: &str, target: Target) -> Result<PathBuf> {
    let (name, extension) = source.split_once('.').context("a source file has an extension")?;
    let prefix = if target == Target::Host { "" } else { "mips-linux-gnu-" };
    let compiler = format!("{prefix}{}", if extension == "cpp" { "g++" } else { "gcc" });
    let arguments =
        [&["-O2", "-g", source, "-lm"][..], if target == Target::Mips16 { &["-mips16"] } else { &[] }].concat();
    let read = |file| fs::read(Path::new(SOURCES).join(file));
    let inputs = (output_of(Command::new(&compiler).arg("--version"))?, &arguments, read(source)?, read("bench.h")?);
    cached(&format!("{prefix}{name}"), inputs, |path| {
        output_of(Command::new(&compiler).current_dir(SOURCES).args(&arguments).arg("-o").arg(path)).map(drop)
    })
}

fn mipsel_root(package: &str) -> Result<PathBuf> {
    cached(&format!("mipsel-{package}"), package, |root| {
        output_of(Command::new(DEBIAN_SYSROOT).arg("mipsel").arg(root).arg(package))
            .context("cannot fetch Debian's mipsel build; --tools can leave the MIPS cores out")
            .map(drop)
    })
}

/// Lines of made-up words, some far commoner than others.
fn text_file(lines: usize) -> Result<PathBuf> {
    const WORDS_A_LINE: usize = 10;
    let mut state = 1_u64;
    let mut random_below = |limit: u64| {
        state = state * 48271 % 0x7fff_ffff;
        state % limit
    };
    let mut random_word = || {
        let vocabulary = 2 << random_below(13);
        let mut letters = (random_below(vocabulary) + 1).pow(2) * 997;
        let mut word = String::new();
        while letters > 0 {
            word.push(char::from(b'a' + (letters % 26) as u8));
            letters /= 26;
        }
        word
    };

    let path = Path::new(CACHE).join(format!("text-{lines}.txt"));
    fs::create_dir_all(CACHE)?;
    let mut file = BufWriter::new(File::create(&path)?);
    for _ in 0..lines {
        writeln!(file, "{}", [(); WORDS_A_LINE].map(|()| random_word()).join(" "))?;
    }
    file.flush()?;
    Ok(path)
}
