//! Sending and receiving on sockets, with addresses and descriptors.

use std::rc::Rc;

use rustix::io::Errno;

use super::buffers::{Buffers, CHUNK, IOV_MAX};
use super::descriptors::install;
use super::transfer::signal_if_broken;
use crate::abi::generic::{SO_PASSCRED, SOL_SOCKET};
use crate::call::{Call, Failure, Fd, Pointer, Reply, require};
use crate::file::{Envelope, Family, Kind, OpenFile, Socket};

const MSG_OOB: u32 = 1;
const MSG_PEEK: u32 = 2;
const MSG_CTRUNC: u32 = 8;
const MSG_TRUNC: u32 = 0x20;
const MSG_DONTWAIT: u32 = 0x40;
const MSG_WAITALL: u32 = 0x100;
const MSG_ERRQUEUE: u32 = 0x2000;
const MSG_NOSIGNAL: u32 = 0x4000;
const MSG_CMSG_CLOEXEC: u32 = 0x4000_0000;

const SCM_RIGHTS: u64 = 1;
const SCM_CREDENTIALS: u64 = 2;

const MOST_FILES: usize = 253;
const LONGEST_CONTROL: u64 = 20_480;

/// Sockets can be sent inside sockets, and closing such a chain takes stack.
const MOST_IN_FLIGHT: usize = 1024;

/// The members of `struct mmsghdr`, each a word after the last. All but the last make up `struct msghdr`.
#[derive(Clone, Copy)]
enum Member {
    Name,
    NameLength,
    Vector,
    VectorLength,
    Control,
    ControlLength,
    Flags,
    Transferred,
}

#[derive(Clone, Copy)]
struct Header(Pointer);

impl Header {
    fn at(self, call: &Call, member: Member) -> Pointer {
        self.0.offset(member as usize * call.abi.word())
    }

    fn get(self, call: &mut Call, member: Member) -> Reply {
        let size = if matches!(member, Member::NameLength) { 4 } else { call.abi.word() };
        call.read_integer(self.at(call, member), size)
    }

    fn buffers(self, call: &mut Call) -> Reply<Buffers> {
        let (vector, count) = (self.get(call, Member::Vector)?, self.get(call, Member::VectorLength)?);
        require(count <= IOV_MAX, Errno::MSGSIZE)?;
        Buffers::vector(call, Pointer(vector), count)
    }
}

fn unless_blocking<T>(file: &OpenFile, flags: u32, reply: Reply<T>) -> Reply<T> {
    match reply {
        Err(Failure::Blocked) if flags & MSG_DONTWAIT != 0 => Err(Errno::AGAIN.into()),
        reply => file.unless_blocking(reply),
    }
}

fn send(
    call: &mut Call,
    fd: Fd,
    buffers: &Buffers,
    name: (Pointer, u32),
    files: Vec<Rc<OpenFile>>,
    flags: u32,
) -> Reply {
    let (socket, file) = call.socket(fd)?;
    require(flags & MSG_OOB == 0, Errno::OPNOTSUPP)?;
    require(files.is_empty() || socket.family == Family::Unix, Errno::INVAL)?;
    let address = name.0.given().filter(|_| name.1 > 0).map(|from| call.read_address(&socket, from, name.1));
    let ticket = (!files.is_empty()).then(|| call.kernel.fs.files_in_flight.clone());
    require(ticket.as_ref().is_none_or(|ticket| Rc::strong_count(ticket) <= MOST_IN_FLIGHT), Errno::TOOMANYREFS)?;
    let (first, rest) = (Envelope { address: address.transpose()?, files, ticket, pid: 0 }, Envelope::default());
    let sent = buffers.drain(call, |call, done, bytes| {
        unless_blocking(&file, flags, socket.send(call, bytes, if done == 0 { &first } else { &rest }))
    });
    if flags & MSG_NOSIGNAL == 0 { signal_if_broken(call, sent) } else { sent }
}

pub fn sendto(call: &mut Call, fd: Fd, buffer: Pointer, length: u64, flags: u32, to: Pointer, size: u32) -> Reply {
    send(call, fd, &Buffers::one(buffer, length), (to, size), Vec::new(), flags)
}

pub fn sendmsg(call: &mut Call, fd: Fd, header: Pointer, flags: u32) -> Reply {
    let header = Header(header);
    let name = (Pointer(header.get(call, Member::Name)?), header.get(call, Member::NameLength)? as u32);
    let (buffers, files) = (header.buffers(call)?, files_to_pass(call, header)?);
    send(call, fd, &buffers, name, files, flags)
}

/// The files that the `struct cmsghdr`s of a message name.
fn files_to_pass(call: &mut Call, header: Header) -> Reply<Vec<Rc<OpenFile>>> {
    let (start, length) = (header.get(call, Member::Control)?, header.get(call, Member::ControlLength)?);
    require(length <= LONGEST_CONTROL, Errno::NOBUFS)?;
    let (bytes, word, encoding) =
        (call.read_bytes(Pointer(start), length as usize)?, call.abi.word(), call.abi.encoding());
    let (mut rest, mut files) = (&bytes[..], Vec::new());
    while rest.len() >= word + 8 {
        let length = encoding.unsigned(&rest[..word]) as usize;
        let data = rest.get(word + 8..length).ok_or(Errno::INVAL)?;
        let [level, kind] = [word, word + 4].map(|offset| encoding.unsigned(&rest[offset..][..4]));
        if level == call.abi.constants.socket_level.into() && kind == SCM_RIGHTS {
            for fd in data.chunks_exact(4) {
                files.push(call.any_file(Fd(encoding.signed(fd) as i32))?);
            }
        }
        rest = rest.get(length.next_multiple_of(word)..).unwrap_or_default();
    }
    require(files.len() <= MOST_FILES, Errno::INVAL)?;
    Ok(files)
}

/// Returns the length of the message, which may be more than the buffers took.
fn receive(call: &mut Call, fd: Fd, buffers: &Buffers, flags: u32) -> Reply<(Rc<Socket>, u64, Envelope)> {
    let (socket, file) = call.socket(fd)?;
    require(flags & MSG_OOB == 0, Errno::INVAL)?;
    require(flags & MSG_ERRQUEUE == 0, Errno::AGAIN)?;
    let wants_all = socket.kind == Kind::Stream && flags & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL;
    let mut done = std::mem::take(call.progress());
    let mut envelope = loop {
        let mut chunk = vec![0; buffers.length.saturating_sub(done).min(CHUNK) as usize];
        let (length, envelope) =
            match unless_blocking(&file, flags, socket.receive(call, &mut chunk, flags & MSG_PEEK != 0)) {
                Err(Failure::Error(_)) if done > 0 => break Envelope::default(),
                received => received.inspect_err(|_| *call.progress() = done)?,
            };
        chunk.truncate(length);
        buffers.fill(call, done, &mut chunk)?;
        done += length as u64;
        if !wants_all || length == 0 || done >= buffers.length || !envelope.files.is_empty() {
            break envelope;
        }
    };
    envelope.address.take_if(|_| socket.kind == Kind::Stream && socket.family != Family::Unix);
    Ok((socket, done, envelope))
}

fn reported_length(length: u64, buffers: &Buffers, flags: u32) -> u64 {
    if flags & MSG_TRUNC == 0 { length.min(buffers.length) } else { length }
}

pub fn recvfrom(
    call: &mut Call,
    fd: Fd,
    buffer: Pointer,
    length: u64,
    flags: u32,
    from: Pointer,
    size: Pointer,
) -> Reply {
    let buffers = Buffers::one(buffer, length);
    let (socket, length, envelope) = receive(call, fd, &buffers, flags)?;
    from.given().map(|from| call.write_address(&socket, envelope.address.as_ref(), from, size)).transpose()?;
    Ok(reported_length(length, &buffers, flags))
}

pub fn recvmsg(call: &mut Call, fd: Fd, header: Pointer, flags: u32) -> Reply {
    let header = Header(header);
    let buffers = header.buffers(call)?;
    let (socket, length, envelope) = receive(call, fd, &buffers, flags)?;
    if let Some(name) = Pointer(header.get(call, Member::Name)?).given() {
        call.write_address(&socket, envelope.address.as_ref(), name, header.at(call, Member::NameLength))?;
    }
    let room = header.get(call, Member::ControlLength)?.min(LONGEST_CONTROL) as usize;
    let mut control = Control { bytes: Vec::new(), room, is_cut: false };
    if socket.family == Family::Unix && socket.flag(SOL_SOCKET, SO_PASSCRED) {
        control.add(call, SCM_CREDENTIALS, &call.describe_peer(envelope.pid), |_, id| Some(id));
    }
    control.add(call, SCM_RIGHTS, &envelope.files, |call, file| {
        install(call, 0, flags & MSG_CMSG_CLOEXEC != 0, |_| Ok(file)).ok()
    });
    let to = Pointer(header.get(call, Member::Control)?);
    call.write_bytes(to, &control.bytes)?;
    call.write_words(header.at(call, Member::ControlLength), &[control.bytes.len() as u64])?;
    let cuts = if length > buffers.length { MSG_TRUNC } else { 0 } | if control.is_cut { MSG_CTRUNC } else { 0 };
    call.write_integers(header.at(call, Member::Flags), 4, &[(cuts | flags & MSG_CMSG_CLOEXEC).into()])?;
    Ok(reported_length(length, &buffers, flags))
}

/// The `struct cmsghdr`s for a receiver.
struct Control {
    bytes: Vec<u8>,
    room: usize,
    is_cut: bool,
}

impl Control {
    /// Adds an `int` for each of the items that there is room for.
    fn add<T: Clone>(&mut self, call: &mut Call, kind: u64, items: &[T], value: impl Fn(&mut Call, T) -> Option<u64>) {
        let (word, encoding) = (call.abi.word(), call.abi.encoding());
        let most = self.room.saturating_sub(self.bytes.len() + word + 8) / 4;
        let values: Vec<_> = items.iter().take(most).map_while(|item| value(call, item.clone())).collect();
        self.is_cut |= values.len() < items.len();
        if !values.is_empty() {
            encoding.push(&mut self.bytes, word, (word + 8 + 4 * values.len()) as u64);
            self.bytes.extend(encoding.integers(4, &[call.abi.constants.socket_level.into(), kind]));
            self.bytes.extend(encoding.integers(4, &values));
            self.bytes.resize(self.bytes.len().next_multiple_of(word).min(self.room), 0);
        }
    }
}

/// `sendmmsg` and `recvmmsg`, which wait only for the first message.
pub fn several(
    call: &mut Call,
    fd: Fd,
    headers: Pointer,
    count: u32,
    flags: u32,
    transfer: fn(&mut Call, Fd, Pointer, u32) -> Reply,
) -> Reply {
    let count = u64::from(count).min(IOV_MAX);
    for done in 0..count {
        let header = headers.offset(done as usize * (Member::Transferred as usize + 1) * call.abi.word());
        let length = match transfer(call, fd, header, if done == 0 { flags } else { flags | MSG_DONTWAIT }) {
            Err(Failure::Error(_)) if done > 0 => return Ok(done),
            length => length?,
        };
        call.write_integers(Header(header).at(call, Member::Transferred), 4, &[length])?;
    }
    Ok(count)
}
