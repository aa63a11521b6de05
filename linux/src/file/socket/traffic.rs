//! Sending and receiving.

use std::collections::VecDeque;
use std::rc::Rc;

use rustix::io::Errno;

use super::{Address, Family, Kind, Socket};
use crate::call::{Call, Reply, require};
use crate::file::OpenFile;

/// What an inbox holds before its senders must wait, as by default on Linux.
pub const BUFFER_SIZE: usize = 212_992;

const LONGEST_UDP: usize = 65_507;

/// What a message takes of an inbox beyond its bytes, so that empty ones fill it too.
const OVERHEAD: usize = 256;

/// What goes with the bytes of a message.
#[derive(Clone, Default)]
pub struct Envelope {
    /// Where it is to go, and once it has been sent where it came from.
    pub address: Option<Address>,
    pub files: Vec<Rc<OpenFile>>,
    /// The process that sent it.
    pub pid: u32,
    /// A share in the count of messages that carry files.
    #[expect(dead_code, reason = "it counts by existing")]
    pub ticket: Option<Rc<()>>,
}

struct Message {
    bytes: VecDeque<u8>,
    envelope: Envelope,
}

#[derive(Default)]
pub struct Inbox {
    messages: VecDeque<Message>,
    length: usize,
}

impl Inbox {
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn unread(&self, kind: Kind) -> usize {
        if kind == Kind::Datagram { self.messages.front().map_or(0, |next| next.bytes.len()) } else { self.length }
    }

    fn room(&self) -> usize {
        BUFFER_SIZE.saturating_sub(self.length + OVERHEAD * self.messages.len())
    }

    fn put(&mut self, kind: Kind, bytes: &[u8], envelope: Envelope) {
        self.length += bytes.len();
        match self.messages.back_mut() {
            Some(last) if kind == Kind::Stream && last.envelope.files.is_empty() && envelope.files.is_empty() => {
                last.bytes.extend(bytes)
            }
            _ => self.messages.push_back(Message { bytes: bytes.to_vec().into(), envelope }),
        }
    }

    /// The length is that of the whole message, unless this is a stream.
    fn take(&mut self, kind: Kind, buffer: &mut [u8], peeks: bool) -> Option<(usize, Envelope)> {
        let next = self.messages.front_mut()?;
        let copied = buffer.len().min(next.bytes.len());
        let (front, back) = next.bytes.as_slices();
        let (start, rest) = buffer[..copied].split_at_mut(copied.min(front.len()));
        start.copy_from_slice(&front[..start.len()]);
        rest.copy_from_slice(&back[..rest.len()]);
        let (length, envelope) = (if kind == Kind::Stream { copied } else { next.bytes.len() }, next.envelope.clone());
        if !peeks {
            self.length -= length;
            next.bytes.drain(..length);
            next.envelope.files.clear();
            if next.bytes.is_empty() {
                self.messages.pop_front();
            }
        }
        Some((length, envelope))
    }
}

impl Socket {
    fn is_udp(&self) -> bool {
        self.kind == Kind::Datagram && self.family != Family::Unix
    }

    pub(super) fn can_send_to(&self, other: &Self) -> bool {
        self.is_udp() || other.inbox.borrow().room() > 0
    }

    fn report_error(&self) -> Reply<()> {
        self.error.take().map_or(Ok(()), |error| Err(error.into()))
    }

    /// Sends all of a message, or as much of a stream as there is room for.
    pub fn send(&self, call: &mut Call, mut bytes: &[u8], envelope: &Envelope) -> Reply<usize> {
        if self.family != Family::Unix {
            self.report_error()?;
        }
        require(!self.is_done_sending.get(), Errno::PIPE)?;
        let longest = if self.is_udp() { LONGEST_UDP } else { BUFFER_SIZE };
        require(self.kind == Kind::Stream || bytes.len() <= longest, Errno::MSGSIZE)?;
        let (receiver, destination) = self.route(call, envelope.address.clone())?;
        self.bind_if_needed(call)?;
        let source = self.address_towards(&destination);
        let Some(receiver) = receiver.filter(|receiver| receiver.listens_to(self, &source)) else {
            return self.send_to_nobody().map(|()| bytes.len());
        };
        require(self.family != Family::Unix || !receiver.is_done_receiving.get(), Errno::PIPE)?;
        if self.kind == Kind::Stream && bytes.is_empty() {
            return Ok(0);
        }
        if !self.can_send_to(&receiver) {
            call.wait_on(&self.changes);
            return Err(self.wait(call, &receiver.room, |settings| settings.send_timeout));
        }
        let room = receiver.inbox.borrow().room();
        if self.kind == Kind::Stream {
            bytes = &bytes[..bytes.len().min(room)];
        }
        // UDP drops what does not fit.
        if room > 0 {
            let address = Some(source).filter(|source| *source != Family::Unix.unnamed());
            let envelope = Envelope { address, pid: call.process().pid, ..envelope.clone() };
            receiver.inbox.borrow_mut().put(self.kind, bytes, envelope);
            receiver.changes.wake();
        }
        Ok(bytes.len())
    }

    fn route(&self, call: &mut Call, named: Option<Address>) -> Reply<(Option<Rc<Self>>, Address)> {
        let peer = self.peer.borrow().as_ref().map(|peer| peer.address.clone());
        match (named.filter(|_| self.kind == Kind::Datagram), peer) {
            (Some(address), _) => self.find(call, address),
            (None, Some(address)) if self.is_udp() => self.find(call, address),
            (None, Some(address)) => Ok((self.other_end(), address)),
            (None, None) if self.family == Family::Unix => Err(Errno::NOTCONN.into()),
            (None, None) => Err(if self.is_udp() { Errno::DESTADDRREQ } else { Errno::PIPE }.into()),
        }
    }

    /// A connected socket takes messages only from its peer.
    fn listens_to(&self, sender: &Self, source: &Address) -> bool {
        let is_sender =
            |peer: &super::Peer| if self.is_udp() { peer.address == *source } else { peer.socket.ptr_eq(&sender.this) };
        self.peer.borrow().as_ref().is_none_or(is_sender)
    }

    /// On the internet the sender learns only afterwards that nobody was there.
    fn send_to_nobody(&self) -> Reply<()> {
        require(self.family != Family::Unix, Errno::CONNREFUSED)?;
        if self.peer.borrow().is_some() {
            self.error.set(self.is_udp().then_some(Errno::CONNREFUSED));
            self.stop(false, !self.is_udp());
        }
        Ok(())
    }

    /// The length is that of the whole message, which may be more than `buffer` took.
    pub fn receive(&self, call: &mut Call, buffer: &mut [u8], peeks: bool) -> Reply<(usize, Envelope)> {
        let was_full = self.inbox.borrow().room() == 0;
        let taken = self.inbox.borrow_mut().take(self.kind, buffer, peeks);
        if let Some(taken) = taken {
            if was_full {
                self.room.wake();
                self.other_end().inspect(|other| other.changes.wake());
            }
            return Ok(taken);
        }
        self.report_error()?;
        require(self.kind == Kind::Datagram || self.peer.borrow().is_some(), Errno::NOTCONN)?;
        if self.is_done_receiving.get() {
            return Ok((0, Envelope::default()));
        }
        Err(self.wait(call, &self.changes, |settings| settings.receive_timeout))
    }
}
