//! A table of descriptors. The numbers are the guest's own, so it cannot name any of pwb's.

use std::rc::Rc;

use rustix::io::Errno;

use super::OpenFile;
use crate::call::Fd;

#[derive(Clone)]
pub struct Descriptor {
    pub file: Rc<OpenFile>,
    pub close_on_exec: bool,
}

#[derive(Clone, Default)]
pub struct Descriptors(Vec<Option<Descriptor>>);

impl Descriptors {
    pub fn starting_with(files: [Rc<OpenFile>; 3]) -> Self {
        Self(files.map(|file| Some(Descriptor { file, close_on_exec: false })).into())
    }

    pub fn get(&mut self, fd: Fd) -> Result<&mut Descriptor, Errno> {
        self.0.get_mut(fd.0 as usize).and_then(Option::as_mut).ok_or(Errno::BADF)
    }

    /// The lowest unused descriptor from `lowest` on.
    pub fn unused(&self, lowest: usize, limit: usize) -> Result<Fd, Errno> {
        let unused = (lowest..limit).find(|&index| self.0.get(index).is_none_or(Option::is_none));
        unused.map(|index| Fd(index as i32)).ok_or(Errno::MFILE)
    }

    /// Closes what `fd` stood for. The caller keeps it below the limit.
    pub fn put(&mut self, fd: Fd, file: Rc<OpenFile>, close_on_exec: bool) {
        let index = fd.0 as usize;
        self.0.resize(self.0.len().max(index + 1), None);
        self.0[index] = Some(Descriptor { file, close_on_exec });
    }

    pub fn close(&mut self, fd: Fd) -> Result<(), Errno> {
        self.0.get_mut(fd.0 as usize).and_then(Option::take).map(drop).ok_or(Errno::BADF)
    }

    pub fn close_for_exec(&mut self) {
        self.0.iter_mut().for_each(|slot| drop(slot.take_if(|descriptor| descriptor.close_on_exec)));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Fd, &Rc<OpenFile>)> {
        (0..).zip(&self.0).filter_map(|(fd, slot)| Some((Fd(fd), &slot.as_ref()?.file)))
    }
}
