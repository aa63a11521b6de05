//! Notes what the source files hold at the time of a run, so that a later change can be told.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::time::SystemTime;

use pwb_counters::FileId;
use pwb_counters::profile::{Code, Source};

/// The largest source file that is read. SQLite's amalgamation has 9 MiB.
const SOURCE_LIMIT: u64 = 64 << 20;

/// Reads a source file. Its path comes from a program's debug information, and so may lead to a device or a FIFO.
pub fn read_source(path: &Path) -> io::Result<Vec<u8>> {
    let file = fs::metadata(path)?;
    if !file.is_file() || file.len() > SOURCE_LIMIT {
        return Err(io::Error::other(format!("not a regular file of up to {} MiB", SOURCE_LIMIT >> 20)));
    }
    // Some files of /proc claim to be empty and never end.
    let mut bytes = Vec::new();
    File::open(path)?.take(file.len()).read_to_end(&mut bytes).map(|_| bytes)
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}

/// The files of `code` that can be read. `built` says when each object was last written.
pub fn survey(code: &Code, built: &[Option<SystemTime>]) -> Vec<Source> {
    let instructions = code.instructions.iter().map(|it| (it.line, code.functions[it.function.index()].object));
    let calls = code.instructions.iter().flat_map(|it| {
        let object = code.functions[it.function.index()].object;
        code.inline_chain(it.inline).map(move |inline| (inline.call, object))
    });
    let mut objects = vec![None; code.files.len()];
    for (line, object) in instructions.chain(calls).chain(code.functions.iter().map(|it| (it.line, it.object))) {
        line.into_iter().for_each(|line| _ = objects[line.file.index()].get_or_insert(object));
    }
    let sources = objects.into_iter().enumerate().filter_map(|(file, object)| {
        let (path, built) = (Path::new(&code.files[file]), built[object?.index()]);
        let hash = blake3::hash(&read_source(path).ok()?).to_string();
        let is_newer = built.is_some() && modified(path) > built;
        Some(Source { file: FileId::new(file), hash, is_newer })
    });
    sources.collect()
}
