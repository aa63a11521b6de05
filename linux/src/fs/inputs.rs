//! The hashes of the files that a run depends on.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::{Aspect, Place};
use crate::call::{Call, Reply};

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

impl Call<'_> {
    pub(super) fn record_input(&mut self, file: &File, place: &Place) -> Reply<()> {
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = file.read_at(&mut buffer, hasher.count())? {
            hasher.update(&buffer[..length]);
            if hasher.count().is_multiple_of(1 << 24) {
                self.check_halt()?;
            }
        }
        let (fs, hash) = (&mut self.kernel.fs, hasher.finalize().to_string());
        fs.files.observations().iter().for_each(|it| it.note_as(Aspect::Content, &place.real(), || hash.clone()));
        fs.inputs.hashes.insert(fs.inputs.name(place), hash);
        Ok(())
    }
}
