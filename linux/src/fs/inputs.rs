//! The hashes of the files that a run depends on.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use pwb_emu::Machine;
use rustix::fs::FileType;

use super::{Aspect, Last, Place};
use crate::call::{Call, Fd, Reply};
use crate::kernel::Kernel;

pub struct Inputs {
    working_folder: PathBuf,
    hashes: BTreeMap<String, String>,
}

impl Inputs {
    pub fn new(working: &Place) -> Self {
        Self { working_folder: working.host.clone(), hashes: BTreeMap::new() }
    }

    pub fn into_list(self) -> impl Iterator<Item = (String, String)> {
        self.hashes.into_iter()
    }

    /// A name that is the same wherever the working folder is.
    fn name(&self, place: &Place) -> String {
        let is_local = !place.is_in_sysroot() && self.working_folder != Path::new("/");
        let relative = place.guest.strip_prefix(&self.working_folder).ok().filter(|_| is_local);
        relative.unwrap_or(&place.guest).to_string_lossy().into_owned()
    }
}

impl Kernel {
    /// The hash of what is now at a path that an earlier run has among its inputs. Ask before the program runs.
    pub fn hash_of_input(&mut self, machine: &mut Machine, path: &Path) -> Option<String> {
        let first = self.last_thread;
        let mut call = Call::new(self, machine, first);
        let found = call.resolve(Fd::CWD, path, Last::Follow).ok().filter(|it| it.kind() == FileType::RegularFile)?;
        call.hash(&File::open(found.place.real()).ok()?).ok()
    }
}

impl Call<'_> {
    pub(super) fn record_input(&mut self, file: &File, place: &Place) -> Reply<()> {
        let hash = self.hash(file)?;
        let fs = &mut self.kernel.fs;
        fs.files.observations().iter().for_each(|it| it.note_as(Aspect::Content, &place.real(), || hash.clone()));
        fs.inputs.hashes.insert(fs.inputs.name(place), hash);
        Ok(())
    }

    fn hash(&mut self, file: &File) -> Reply<String> {
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = file.read_at(&mut buffer, hasher.count())? {
            hasher.update(&buffer[..length]);
            if hasher.count().is_multiple_of(1 << 24) {
                self.check_halt()?;
            }
        }
        Ok(hasher.finalize().to_string())
    }
}
