//! One program or library, which is analysed only once its code runs.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::thread;

use crate::debug_file::{self, HostFile};
use crate::dwarf::DebugInfo;
use crate::globals::Globals;
use crate::image::Image;
use crate::layout::Layout;
use crate::symbol_file;

type Deferred<T> = Arc<LazyLock<T, Box<dyn FnOnce() -> T + Send>>>;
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
            in_background(move || load_debug_info(&file, &roots))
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

fn load_debug_info(file: &HostFile, roots: &[PathBuf]) -> Option<DebugInfo> {
    let image = Image::parse(&file.bytes).ok()?;
    let supplement = debug_file::find_supplement(&image, &file.path, roots);
    Some(DebugInfo::load(&image, supplement.as_ref().and_then(|file| Image::parse(&file.bytes).ok()).as_ref()))
}

fn in_background<T: Send + Sync + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Deferred<T> {
    let result: Deferred<T> = Arc::new(LazyLock::new(Box::new(work)));
    let shared = Arc::clone(&result);
    // If no thread can be had, whoever first needs the result does the work.
    let _ = thread::Builder::new().name("dwarf".into()).spawn(move || {
        LazyLock::force(&shared);
    });
    result
}
