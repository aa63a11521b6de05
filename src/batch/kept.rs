//! Collects what a run prints and writes. Beyond a limit it is only measured and hashed.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::thread::{self, JoinHandle};

use pwb_store::Output;
use rustix::fs::{Mode, chmod};
use rustix::stdio::{dup2_stderr, dup2_stdout};

/// This process's standard output and error, while they are being kept.
pub struct Streams {
    /// What standard error was before.
    original: OwnedFd,
    readers: [JoinHandle<io::Result<Output>>; 2],
}

impl Streams {
    pub fn capture(most: u64) -> io::Result<Self> {
        let original = io::stderr().as_fd().try_clone_to_owned()?;
        // What is kept here would end with the process.
        let for_panics = File::from(original.try_clone()?);
        std::panic::set_hook(Box::new(move |panic| _ = writeln!(&for_panics, "{panic}")));
        let ((output, output_end), (error, error_end)) = (io::pipe()?, io::pipe()?);
        dup2_stdout(output_end)?;
        dup2_stderr(error_end)?;
        let readers = [(Output::STDOUT, output), (Output::STDERR, error)];
        Ok(Self { original, readers: readers.map(|(name, pipe)| thread::spawn(move || read(name.into(), pipe, most))) })
    }

    pub fn finish(self) -> io::Result<Vec<Output>> {
        dup2_stdout(&self.original)?;
        dup2_stderr(&self.original)?;
        self.readers.into_iter().map(|reader| reader.join().expect("reading does not panic")).collect()
    }
}

pub fn read(name: String, mut source: impl Read, most: u64) -> io::Result<Output> {
    let (mut content, mut hasher) = (Vec::new(), blake3::Hasher::new());
    source.by_ref().take(most).read_to_end(&mut content)?;
    hasher.update(&content).update_reader(source)?;
    Ok(Output { name, size: hasher.count(), hash: hasher.finalize().to_string(), content })
}

/// The files in a scratch folder that stands for `/`, named from `working` if they are beneath it. They share `most`.
pub fn files(scratch: &Path, working: &Path, mut most: u64) -> io::Result<Vec<Output>> {
    let (mut files, mut folders) = (Vec::new(), Vec::from_iter(scratch.exists().then(|| scratch.to_owned())));
    while let Some(folder) = folders.pop() {
        // The guest may have shut its owner out of this, or of a file.
        chmod(&folder, Mode::RWXU)?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let status = entry.metadata()?;
            if status.is_dir() {
                folders.push(entry.path());
            } else if status.is_file() {
                files.push((status.len(), entry.path()));
            }
        }
    }
    // The smallest first, so that most are whole.
    files.sort();
    let outputs = files.into_iter().map(|(_, path)| {
        let seen = Path::new("/").join(path.strip_prefix(scratch).unwrap_or(&path));
        let name = seen.strip_prefix(working).unwrap_or(&seen);
        // Bytes that are not text must not make two names one.
        let name = name.to_str().map_or_else(|| format!("{name:?}"), String::from);
        chmod(&path, Mode::RUSR)?;
        let output = read(name, File::open(&path)?, most)?;
        most -= output.content.len() as u64;
        Ok(output)
    });
    outputs.collect()
}
