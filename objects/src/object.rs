//! One program or library, which is analysed only once its code runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use crate::background::{Deferred, defer};
use crate::debug_file::{self, HostFile};
use crate::dwarf::DebugInfo;
use crate::globals::Globals;
use crate::image::Image;
use crate::layout::Layout;
use crate::symbol_file;

pub type DeferredInfo = Deferred<Option<DebugInfo>>;

/// A file that a guest has mapped.
pub struct File {
    pub guest_path: PathBuf,
    pub host: HostFile,
}

/// What is known of an object's code.
pub struct Analysis {
    pub layout: Layout,
    debug_info: Option<DeferredInfo>,
    /// Where its separate debug file is.
    separate: Option<PathBuf>,
}

impl Analysis {
    /// For code that came from no ELF file.
    pub fn opaque() -> Self {
        Self { layout: Layout::opaque(), debug_info: None, separate: None }
    }

    /// Finds the functions now. The DWARF is decompressed on another thread while the program runs.
    pub fn new(file: File, roots: &[PathBuf]) -> Self {
        let own = Arc::new(file.host);
        let Ok(image) = Image::parse(&own.bytes) else { return Self::opaque() };
        let find_separate = || {
            symbol_file::find(&image, roots).or_else(|| debug_file::find(&image, &file.guest_path, &own.path, roots))
        };
        let separate = if DebugInfo::is_in(&image) { None } else { find_separate().map(Arc::new) };
        let debug_image = separate.as_ref().and_then(|separate| Image::parse(&separate.bytes).ok());
        let debug_info = DebugInfo::is_in(debug_image.as_ref().unwrap_or(&image)).then(|| {
            let (file, roots) = (Arc::clone(separate.as_ref().unwrap_or(&own)), roots.to_vec());
            defer(move || load_debug_info(&file, &roots))
        });
        let layout = Layout::new(&image, debug_image.as_ref());
        Self { layout, debug_info, separate: separate.as_ref().map(|file| file.path.clone()) }
    }

    /// Its variables and types, given the whole file.
    pub fn globals(&self, contents: &[u8]) -> Globals {
        let separate = self.separate.as_ref().and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
        let images = [contents, &separate].into_iter().filter_map(|bytes| Image::parse(bytes).ok());
        Globals::new(&Vec::from_iter(images), self.debug_info.clone())
    }

    /// Waits for the DWARF, if there is any.
    pub fn debug_info(&self) -> Option<&DebugInfo> {
        LazyLock::force(self.debug_info.as_ref()?).as_ref()
    }
}

/// The analysis of a file whose code is expected to run, with the hash of what was analysed.
pub struct Foreseen(Deferred<Mutex<Option<(blake3::Hash, Analysis)>>>);

impl Foreseen {
    pub fn new(guest_path: &Path, host_path: &Path, roots: &[PathBuf]) -> Self {
        let (guest_path, host_path, roots) = (guest_path.into(), host_path.into(), roots.to_vec());
        let analyse =
            move |host: HostFile| (blake3::hash(&host.bytes), Analysis::new(File { guest_path, host }, &roots));
        Self(defer(move || Mutex::new(debug_file::read(host_path).map(analyse))))
    }

    /// Waits for the analysis, and gives it unless it is of other contents.
    pub fn take(self, hash: blake3::Hash) -> Option<Analysis> {
        let (analysed, analysis) = self.0.lock().ok()?.take()?;
        (analysed == hash).then_some(analysis)
    }
}

fn load_debug_info(file: &HostFile, roots: &[PathBuf]) -> Option<DebugInfo> {
    let image = Image::parse(&file.bytes).ok()?;
    let supplement = debug_file::find_supplement(&image, &file.path, roots);
    Some(DebugInfo::load(&image, supplement.as_ref().and_then(|file| Image::parse(&file.bytes).ok()).as_ref()))
}
