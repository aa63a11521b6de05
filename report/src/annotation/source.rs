//! Finds a run's source files again, and tells whether they still hold what was compiled.

use std::path::{Component, Path, PathBuf};

use pwb_counters::profile::Source;

/// Where to look for source files.
#[derive(Clone, Debug, Default)]
pub struct SourceFinder {
    /// Folders as the debug information has them, each with where it is now.
    pub maps: Vec<(PathBuf, PathBuf)>,
    /// Folders in which any end of a file's path may be.
    pub folders: Vec<PathBuf>,
    /// The path and text of each file that comes with pwb, and is on no disk.
    pub bundled: Vec<(String, &'static str)>,
}

/// Whether the lines of a file can be trusted to go with the counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceState {
    /// It holds what it held at the time of the run.
    Unchanged,
    /// So it does, but it had been written after its program was built.
    Newer,
    /// It holds something else now.
    Changed,
    /// It could not be read at the time of the run.
    Unchecked,
    /// It cannot be read now.
    Missing,
}

/// A source file as it is now.
#[derive(Clone, Debug)]
pub struct SourceText {
    /// Where it was found, or else where the debug information has it.
    pub path: PathBuf,
    /// How it compares with the file that was compiled.
    pub state: SourceState,
    /// Its lines, without their ends.
    pub lines: Vec<String>,
}

impl SourceText {
    /// The line with this number, counted from 1.
    pub fn line(&self, number: u32) -> Option<&str> {
        self.lines.get((number as usize).checked_sub(1)?).map(String::as_str)
    }

    /// What a reader must be told of it, following its name.
    pub fn caution(&self) -> Option<&'static str> {
        Some(match self.state {
            SourceState::Unchanged => return None,
            SourceState::Newer => "is newer than the program that ran, so its lines may not match the counts",
            SourceState::Changed => "has changed since the run, so its lines may not match the counts",
            SourceState::Unchecked => "was not there during the run, so pwb cannot tell whether it has changed",
            SourceState::Missing => "was not found; --source-dir or --source-map can say where it is",
        })
    }
}

impl SourceFinder {
    /// The file that the debug information calls `path`: a copy that is as it was `recorded`, or else the first found.
    pub fn find(&self, path: &str, recorded: Option<&Source>) -> SourceText {
        let read = |path: PathBuf| pwb_objects::read_source(&path).ok().map(|bytes| (path, bytes));
        let bundled = self.bundled.iter().filter(|(name, _)| name == path);
        let bundled = bundled.map(|(name, text)| (PathBuf::from(name), text.as_bytes().to_vec()));
        let found: Vec<_> = self.places(Path::new(path)).filter_map(read).chain(bundled).collect();

        let state_of = |bytes: &[u8]| match recorded {
            None => SourceState::Unchecked,
            Some(source) if blake3::hash(bytes).to_hex().as_str() != source.hash => SourceState::Changed,
            Some(source) if source.is_newer => SourceState::Newer,
            Some(_) => SourceState::Unchanged,
        };
        let is_same = |(_, bytes): &(PathBuf, Vec<u8>)| recorded.is_some() && state_of(bytes) != SourceState::Changed;
        // A project that was moved is found from its new top folder, but only by its content.
        let moved = || ends(Path::new(path)).filter(|_| recorded.is_some()).filter_map(read).find(is_same);
        match found.iter().find(|file| is_same(file)).cloned().or_else(moved).or_else(|| found.into_iter().next()) {
            Some((path, bytes)) => {
                let lines = String::from_utf8_lossy(&bytes).lines().map(String::from).collect();
                SourceText { path, state: state_of(&bytes), lines }
            }
            None => SourceText { path: path.into(), state: SourceState::Missing, lines: Vec::new() },
        }
    }

    /// Where a file may be, the likeliest first.
    fn places(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let mapped = self.maps.iter().filter_map(move |(old, new)| {
            // Paths are stored without a leading `./`.
            let old = old.strip_prefix(".").unwrap_or(old);
            let rest = path.strip_prefix(old).ok().filter(|rest| rest.is_relative())?;
            Some(new.components().chain(rest.components()).collect())
        });
        let searched = ends(path).flat_map(|end| self.folders.iter().map(move |folder| folder.join(&end)));
        mapped.chain([path.to_owned()]).chain(searched)
    }
}

/// `a/b/c`, `b/c` and `c` for `/a/b/c`.
fn ends(path: &Path) -> impl Iterator<Item = PathBuf> {
    let names: Vec<_> = path.components().filter(|component| *component != Component::RootDir).collect();
    (0..names.len()).map(move |first| names[first..].iter().collect())
}
