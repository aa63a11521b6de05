//! A table of descriptors. The numbers are the guest's own, so it cannot name any of pwb's.

use std::rc::Rc;

use rustix::io::Errno;

use super::{HostFile, OpenFile};
use crate::call::{Fd, Reply};

#[derive(Clone)]
pub struct Descriptor {
    pub file: Rc<OpenFile>,
    pub close_on_exec: bool,
}

#[derive(Default)]
pub struct Descriptors {
    slots: Vec<Option<Descriptor>>,
    /// For each file that the process has locked with `F_SETLK`, what holds those locks on the host.
    lock_holders: Vec<Rc<HostFile>>,
}

impl Clone for Descriptors {
    /// A child does not inherit locks.
    fn clone(&self) -> Self {
        Self { slots: self.slots.clone(), lock_holders: Vec::new() }
    }
}

impl Descriptors {
    pub fn starting_with(files: [Rc<OpenFile>; 3]) -> Self {
        Self { slots: files.map(|file| Some(Descriptor { file, close_on_exec: false })).into(), ..Self::default() }
    }

    pub fn get(&mut self, fd: Fd) -> Result<&mut Descriptor, Errno> {
        self.slots.get_mut(fd.0 as usize).and_then(Option::as_mut).ok_or(Errno::BADF)
    }

    /// The lowest unused descriptor from `lowest` on.
    pub fn unused(&self, lowest: usize, limit: usize) -> Result<Fd, Errno> {
        let unused = (lowest..limit).find(|&index| self.slots.get(index).is_none_or(Option::is_none));
        unused.map(|index| Fd(index as i32)).ok_or(Errno::MFILE)
    }

    /// Closes what `fd` stood for. The caller keeps it below the limit.
    pub fn put(&mut self, fd: Fd, file: Rc<OpenFile>, close_on_exec: bool) {
        let index = fd.0 as usize;
        self.slots.resize(self.slots.len().max(index + 1), None);
        self.vacate(index);
        self.slots[index] = Some(Descriptor { file, close_on_exec });
    }

    pub fn close(&mut self, fd: Fd) -> Result<(), Errno> {
        self.get(fd)?;
        self.vacate(fd.0 as usize);
        Ok(())
    }

    pub fn close_for_exec(&mut self) {
        for index in 0..self.slots.len() {
            if self.slots[index].as_ref().is_some_and(|descriptor| descriptor.close_on_exec) {
                self.vacate(index);
            }
        }
    }

    /// Closing any descriptor of a file drops the locks that the process has on it.
    fn vacate(&mut self, index: usize) {
        if let Some(host) = self.slots[index].take().as_ref().and_then(|descriptor| descriptor.file.host()) {
            self.lock_holders.retain(|holder| !Rc::ptr_eq(&holder.inode, &host.inode));
        }
    }

    pub fn lock_holder(&mut self, file: &HostFile, open: impl FnOnce() -> Reply<HostFile>) -> Reply<Rc<HostFile>> {
        if let Some(holder) = self.lock_holders.iter().find(|holder| Rc::ptr_eq(&holder.inode, &file.inode)) {
            return Ok(holder.clone());
        }
        open().map(Rc::new).inspect(|holder| self.lock_holders.push(holder.clone()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Fd, &Rc<OpenFile>)> {
        (0..).zip(&self.slots).filter_map(|(fd, slot)| Some((Fd(fd), &slot.as_ref()?.file)))
    }
}
