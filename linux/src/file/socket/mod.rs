//! Unix and internet sockets that exist only inside the run. No socket of the host is ever made.
//!
//! There are no packets on a wire: a sender puts its bytes straight into the receiver's inbox, and a connection is made
//! or refused at once.

mod address;
mod names;
mod traffic;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::{Rc, Weak};
use std::time::Duration;

pub use address::{Address, Family};
pub use names::SocketNames;
use rustix::fs::FileType;
use rustix::io::Errno;
use traffic::Inbox;
pub use traffic::{BUFFER_SIZE, Envelope};

use super::{FileObject, events_that_hold};
use crate::abi::generic::*;
use crate::call::{Call, Failure, Reply, require};
use crate::fs::{Disk, Status};
use crate::wait::WaitQueue;

/// The most connections that can wait to be accepted.
const SOMAXCONN: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Stream = SOCK_STREAM as isize,
    Datagram = SOCK_DGRAM as isize,
    Packets = SOCK_SEQPACKET as isize,
}

/// The other end, as it was when the two were connected.
#[derive(Clone)]
pub struct Peer {
    socket: Weak<Socket>,
    pub address: Address,
    pub pid: u32,
}

/// What `setsockopt` has set.
#[derive(Clone, Default)]
pub struct Settings {
    /// By generic level and name.
    pub values: HashMap<(u32, u32), Vec<u8>>,
    pub receive_timeout: Option<Duration>,
    pub send_timeout: Option<Duration>,
}

pub struct Socket {
    this: Weak<Self>,
    pub family: Family,
    pub kind: Kind,
    inode: u64,
    /// The process that made it, or that made it listen.
    pid: Cell<u32>,
    local: RefCell<Option<Address>>,
    pub peer: RefCell<Option<Peer>>,
    /// How many connections may wait, if it listens.
    backlog: Cell<Option<usize>>,
    waiting: RefCell<VecDeque<Rc<Self>>>,
    inbox: RefCell<Inbox>,
    is_done_receiving: Cell<bool>,
    is_done_sending: Cell<bool>,
    /// For the next call to report.
    pub error: Cell<Option<Errno>>,
    pub settings: RefCell<Settings>,
    changes: WaitQueue,
    /// Those who wait for room in its inbox or backlog.
    room: WaitQueue,
}

impl Socket {
    pub fn new(call: &mut Call, family: Family, kind: Kind) -> Rc<Self> {
        Rc::new_cyclic(|this| Self {
            this: this.clone(),
            family,
            kind,
            inode: call.kernel.fs.inodes.next_number(),
            pid: call.process().pid.into(),
            local: RefCell::default(),
            peer: RefCell::default(),
            backlog: Cell::default(),
            waiting: RefCell::default(),
            inbox: RefCell::default(),
            is_done_receiving: Cell::default(),
            is_done_sending: Cell::default(),
            error: Cell::default(),
            settings: RefCell::default(),
            changes: WaitQueue::default(),
            room: WaitQueue::default(),
        })
    }

    pub fn local_address(&self) -> Address {
        self.local.borrow().clone().unwrap_or(self.family.unnamed())
    }

    pub fn is_listening(&self) -> bool {
        self.backlog.get().is_some()
    }

    pub fn flag(&self, level: u32, name: u32) -> bool {
        self.settings.borrow().values.get(&(level, name)).is_some_and(|value| value.iter().any(|&byte| byte != 0))
    }

    fn other_end(&self) -> Option<Rc<Self>> {
        self.peer.borrow().as_ref()?.socket.upgrade()
    }

    /// Makes each the other's peer.
    pub fn join(&self, other: &Self) {
        for (near, far) in [(self, other), (other, self)] {
            near.peer.replace(Some(Peer {
                socket: far.this.clone(),
                address: far.local_address(),
                pid: far.pid.get(),
            }));
        }
    }

    pub fn listen(&self, call: &mut Call, backlog: usize) -> Reply<()> {
        require(self.kind != Kind::Datagram, Errno::OPNOTSUPP)?;
        self.bind_if_needed(call)?;
        require(self.peer.borrow().is_none() && self.local.borrow().is_some(), Errno::INVAL)?;
        // TCP would try again until there is room, which comes to the same as a long queue.
        self.backlog.set(Some(if self.family == Family::Unix { backlog.min(SOMAXCONN) } else { SOMAXCONN }));
        self.pid.set(call.process().pid);
        self.room.wake();
        Ok(())
    }

    pub fn connect(&self, call: &mut Call, address: Address) -> Reply<()> {
        require(self.kind == Kind::Datagram || (self.peer.borrow().is_none() && !self.is_listening()), Errno::ISCONN)?;
        let (found, address) = self.find(call, address)?;
        if self.kind == Kind::Datagram {
            self.settle_address(call, &address)?;
            let socket = found.as_ref().map_or_else(Weak::new, Rc::downgrade);
            self.peer.replace(Some(Peer { socket, address, pid: 0 }));
            return Ok(());
        }
        let listener = found.filter(|found| !found.is_done_receiving.get()).ok_or(Errno::CONNREFUSED)?;
        if listener.waiting.borrow().len() > listener.backlog.get().ok_or(Errno::CONNREFUSED)? {
            return Err(self.wait(call, &listener.room, |settings| settings.send_timeout));
        }
        self.settle_address(call, &address)?;
        let server = Self::new(call, listener.family, self.kind);
        server.pid.set(listener.pid.get());
        server.local.replace(Some(address));
        server.settings.replace(listener.settings.borrow().clone());
        self.pid.set(call.process().pid);
        self.join(&server);
        listener.waiting.borrow_mut().push_back(server);
        listener.changes.wake();
        self.changes.wake();
        Ok(())
    }

    fn settle_address(&self, call: &mut Call, destination: &Address) -> Reply<()> {
        self.bind_if_needed(call)?;
        if self.family != Family::Unix {
            self.local.replace(Some(self.address_towards(destination)));
        }
        Ok(())
    }

    pub fn accept(&self, call: &mut Call) -> Reply<Rc<Self>> {
        require(self.kind != Kind::Datagram, Errno::OPNOTSUPP)?;
        require(self.is_listening() && !self.is_done_receiving.get(), Errno::INVAL)?;
        let next = self.waiting.borrow_mut().pop_front();
        let next = next.ok_or_else(|| self.wait(call, &self.changes, |settings| settings.receive_timeout))?;
        self.room.wake();
        Ok(next)
    }

    pub fn shut_down(&self, receiving: bool, sending: bool) -> Reply<()> {
        let is_in_use = self.peer.borrow().is_some() || self.is_listening();
        require(is_in_use || self.family == Family::Unix, Errno::NOTCONN)?;
        self.stop(receiving, sending);
        if let Some(other) = self.other_end().filter(|_| self.kind != Kind::Datagram) {
            // TCP has no way to say that it will not read.
            other.stop(sending, receiving && self.family == Family::Unix);
        }
        Ok(())
    }

    fn stop(&self, receiving: bool, sending: bool) {
        self.is_done_receiving.update(|done| done || receiving);
        self.is_done_sending.update(|done| done || sending);
        self.changes.wake();
        self.room.wake();
    }

    /// Blocks on `queue`, for no longer than the timeout that has been set.
    fn wait(&self, call: &mut Call, queue: &WaitQueue, timeout: fn(&Settings) -> Option<Duration>) -> Failure {
        let blocked = call.block_on(queue);
        let Some(timeout) = timeout(&self.settings.borrow()) else { return blocked };
        call.wait_out(Some(timeout)).err().unwrap_or(Errno::AGAIN.into())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.room.wake();
        if let Some(other) = self.other_end().filter(|_| self.kind != Kind::Datagram) {
            let resets = !self.inbox.get_mut().is_empty();
            other.error.set(resets.then_some(Errno::CONNRESET));
            other.stop(true, resets || self.family == Family::Unix);
        }
    }
}

impl FileObject for Socket {
    fn kind(&self) -> FileType {
        FileType::Socket
    }

    fn status(&self) -> Reply<Status> {
        Ok(Status::made_up(Disk::Sockets, self.inode, FileType::Socket, 0o777))
    }

    fn read(&self, call: &mut Call, _: u64, buffer: &mut [u8]) -> Reply<usize> {
        Ok(self.receive(call, buffer, false)?.0.min(buffer.len()))
    }

    fn write(&self, call: &mut Call, _: u64, bytes: &[u8]) -> Reply<usize> {
        self.send(call, bytes, &Envelope::default())
    }

    fn events(&self, _: &mut Call, _: u32) -> Reply<u32> {
        let (no_input, no_output) = (self.is_done_receiving.get(), self.is_done_sending.get());
        let is_idle = self.kind != Kind::Datagram && !self.is_listening() && self.peer.borrow().is_none();
        // Only its own peer tells a socket when there is room again.
        let is_ours = |other: &Rc<Self>| other.other_end().is_some_and(|back| back.this.ptr_eq(&self.this));
        let is_full = self.other_end().filter(is_ours).is_some_and(|other| !self.can_send_to(&other));
        Ok(events_that_hold([
            (POLLIN, no_input || !self.inbox.borrow().is_empty() || !self.waiting.borrow().is_empty()),
            (POLLOUT, !self.is_listening() && (no_output || !is_full)),
            (POLLRDHUP, no_input),
            (POLLHUP, is_idle || (no_input && no_output)),
            (POLLERR, self.error.get().is_some()),
        ]))
    }

    fn changes(&self) -> Option<&WaitQueue> {
        Some(&self.changes)
    }

    fn unread(&self, _: &mut Call) -> Reply<usize> {
        require(!self.is_listening(), Errno::INVAL)?;
        Ok(self.inbox.borrow().unread(self.kind))
    }
}
