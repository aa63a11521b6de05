//! An `epoll` instance: a list of files, each with the events that are of interest.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use rustix::io::Errno;

use super::{FileObject, OpenFile, events_that_hold};
use crate::abi::generic::POLLIN;
use crate::call::{Call, Fd, Reply, require};
use crate::wait::{WaitQueue, Watcher};

const EPOLLONESHOT: u32 = 1 << 30;
const EPOLLET: u32 = 1 << 31;

/// `struct epoll_event`.
#[derive(Clone, Copy)]
pub struct Event {
    pub events: u32,
    pub data: u64,
}

struct Interest {
    fd: Fd,
    /// The interest ends when the last descriptor of the file is closed.
    file: Weak<OpenFile>,
    wanted: Event,
    /// The file is worth asking: it has changed, or it was ready and the interest is not edge-triggered.
    is_pending: Cell<bool>,
    /// It was for one event, which has been reported.
    is_spent: Cell<bool>,
    owner: Rc<WaitQueue>,
}

impl Watcher for Interest {
    fn wake(&self) {
        self.is_pending.set(true);
        self.owner.wake();
    }
}

impl Interest {
    fn events(&self, call: &mut Call) -> Reply<u32> {
        let Some(file) = self.file.upgrade().filter(|_| !self.is_spent.get()) else { return Ok(0) };
        file.object.catch_up(call);
        let is_pending = self.is_pending.get();
        if !is_pending && file.object.changes().is_some() {
            return Ok(0);
        }
        // The host tells nobody when input comes, so any that there is counts as new.
        let events = file.events(call, self.wanted.events)? & if is_pending { !0 } else { self.lasting_events() };
        self.is_pending.set(events != 0);
        Ok(events)
    }

    fn lasting_events(&self) -> u32 {
        if self.wanted.events & EPOLLET == 0 { !0 } else { POLLIN }
    }
}

#[derive(Default)]
pub struct Epoll {
    interests: RefCell<Vec<Rc<Interest>>>,
    /// Another instance has watched it. Such a one may not watch a third, so there can be no loop.
    is_nested: Cell<bool>,
    has_nested: Cell<bool>,
    changes: Rc<WaitQueue>,
}

impl Epoll {
    fn position(&self, fd: Fd, file: &Rc<OpenFile>) -> Option<usize> {
        self.interests.borrow().iter().position(|it| it.fd == fd && it.file.as_ptr() == Rc::as_ptr(file))
    }

    pub fn add(&self, fd: Fd, file: &Rc<OpenFile>, wanted: Event) -> Reply<()> {
        self.interests.borrow_mut().retain(|interest| interest.file.strong_count() > 0);
        require(self.position(fd, file).is_none(), Errno::EXIST)?;
        if let Some(inner) = file.downcast::<Self>() {
            require(!self.is_nested.get() && !inner.has_nested.get(), Errno::LOOP)?;
            inner.is_nested.set(true);
            self.has_nested.set(true);
        }
        let (is_pending, is_spent, owner) = (true.into(), false.into(), self.changes.clone());
        let interest = Rc::new(Interest { fd, file: Rc::downgrade(file), wanted, is_pending, is_spent, owner });
        file.object.changes().inspect(|changes| changes.add(Rc::downgrade(&interest) as _));
        self.interests.borrow_mut().push(interest);
        self.changes.wake();
        Ok(())
    }

    pub fn remove(&self, fd: Fd, file: &Rc<OpenFile>) -> Reply<()> {
        let position = self.position(fd, file).ok_or(Errno::NOENT)?;
        self.interests.borrow_mut().remove(position);
        Ok(())
    }

    /// Takes up to `most` events. The next call starts after the last of them, so that every file gets its turn.
    pub fn take(&self, call: &mut Call, most: usize) -> Reply<Vec<Event>> {
        let (mut interests, mut found) = (self.interests.borrow_mut(), Vec::new());
        for (index, interest) in interests.iter().enumerate() {
            let events = interest.events(call)?;
            if events != 0 {
                found.push(Event { events, ..interest.wanted });
                interest.is_pending.set(interest.wanted.events & EPOLLET == 0);
                interest.is_spent.set(interest.wanted.events & EPOLLONESHOT != 0);
            }
            if found.len() == most {
                interests.rotate_left(index + 1);
                break;
            }
        }
        Ok(found)
    }
}

impl FileObject for Epoll {
    fn anonymous_name(&self) -> &'static str {
        "eventpoll"
    }

    fn events(&self, call: &mut Call, _: u32) -> Reply<u32> {
        let all = self.interests.borrow().iter().try_fold(0, |all, it| it.events(call).map(|events| all | events))?;
        Ok(events_that_hold([(POLLIN, all != 0)]))
    }

    fn changes(&self) -> Option<&WaitQueue> {
        Some(&self.changes)
    }

    fn catch_up(&self, call: &mut Call) {
        let interests = self.interests.borrow();
        interests.iter().filter_map(|interest| interest.file.upgrade()).for_each(|file| file.object.catch_up(call));
    }
}
