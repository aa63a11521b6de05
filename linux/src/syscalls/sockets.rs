//! Making, naming and connecting sockets.

use std::any::Any;
use std::rc::Rc;

use rustix::io::Errno;

use super::by_name;
use super::descriptors::{creation_flags, install, install_new, install_pair};
use crate::abi::generic::*;
use crate::call::{Call, Fd, Pointer, Reply, require};
use crate::file::{Address, Family, Kind, OpenFile, Socket};
use crate::user::Credentials;

/// The size of `struct sockaddr_storage`.
const LONGEST_ADDRESS: u32 = 128;

/// The calls that `socketcall` makes, from 1 on.
#[rustfmt::skip]
const MULTIPLEXED: [&str; 20] = [
    "socket", "bind", "connect", "listen", "accept", "getsockname", "getpeername", "socketpair", "send", "recv",
    "sendto", "recvfrom", "shutdown", "setsockopt", "getsockopt", "sendmsg", "recvmsg", "accept4", "recvmmsg",
    "sendmmsg",
];

impl Call<'_> {
    pub(super) fn socket(&mut self, fd: Fd) -> Reply<(Rc<Socket>, Rc<OpenFile>)> {
        let file = self.file(fd)?;
        let object: Rc<dyn Any> = file.object.clone();
        Ok((object.downcast().map_err(|_| Errno::NOTSOCK)?, file))
    }

    pub(super) fn read_address(&mut self, socket: &Socket, from: Pointer, length: u32) -> Reply<Address> {
        require(length <= LONGEST_ADDRESS, Errno::INVAL)?;
        socket.family.decode(self.abi.encoding(), &self.read_bytes(from, length as usize)?)
    }

    /// The members of `struct ucred` for a process, which may have ended.
    pub(super) fn describe_peer(&self, pid: u32) -> [u64; 3] {
        let process = self.kernel.tasks.get_process(pid);
        let ids = process.map_or(Credentials::of(self.kernel.fs.owner()), |process| process.credentials);
        [pid, ids.user.effective(), ids.group.effective()].map(u64::from)
    }

    /// Stores as much of `bytes` as the `socklen_t` at `length` has room for, and returns how much that is.
    pub(super) fn write_within(&mut self, to: Pointer, length: Pointer, bytes: &[u8]) -> Reply {
        let room = usize::try_from(self.read_integer(length, 4)? as i32).map_err(|_| Errno::INVAL)?.min(bytes.len());
        self.write_bytes(to, &bytes[..room])?;
        Ok(room as u64)
    }

    /// The guest is told the whole length, even if the address was cut short.
    pub(super) fn write_address(
        &mut self,
        socket: &Socket,
        address: Option<&Address>,
        to: Pointer,
        length: Pointer,
    ) -> Reply {
        let bytes = address.map(|address| socket.family.encode(self.abi.encoding(), address)).unwrap_or_default();
        self.write_within(to, length, &bytes)?;
        self.write_integers(length, 4, &[bytes.len() as u64])?;
        Ok(0)
    }
}

pub fn socketcall(call: &mut Call, operation: u32, arguments: Pointer) -> Reply {
    by_name(call, MULTIPLEXED.get(operation.wrapping_sub(1) as usize).ok_or(Errno::INVAL)?, arguments)
}

/// Also returns the generic flags for its descriptor.
fn create(call: &mut Call, domain: u32, kind: u32, protocol: u32) -> Reply<(Rc<Socket>, u32)> {
    const SOCK_TYPE_MASK: u32 = 0xf;
    let flags = O_RDWR | creation_flags(call, kind & !SOCK_TYPE_MASK)?;
    let family = Family::numbered(domain.into()).ok_or(Errno::AFNOSUPPORT)?;
    let (kind, own_protocol) = match (family, call.abi.constants.socket_types.to_generic(kind & SOCK_TYPE_MASK)) {
        (Family::Unix, Some(SOCK_STREAM)) => (Kind::Stream, domain),
        (Family::Unix, Some(SOCK_DGRAM | SOCK_RAW)) => (Kind::Datagram, domain),
        (Family::Unix, Some(SOCK_SEQPACKET)) => (Kind::Packets, domain),
        (_, Some(SOCK_STREAM)) => (Kind::Stream, IPPROTO_TCP),
        (_, Some(SOCK_DGRAM)) => (Kind::Datagram, IPPROTO_UDP),
        (_, Some(SOCK_RAW)) => return Err(Errno::PERM.into()),
        _ => return Err(Errno::SOCKTNOSUPPORT.into()),
    };
    require(protocol == 0 || protocol == own_protocol, Errno::PROTONOSUPPORT)?;
    Ok((Socket::new(call, family, kind), flags))
}

pub fn socket(call: &mut Call, domain: u32, kind: u32, protocol: u32) -> Reply {
    let (socket, flags) = create(call, domain, kind, protocol)?;
    install_new(call, socket, flags)
}

pub fn socketpair(call: &mut Call, domain: u32, kind: u32, protocol: u32, to: Pointer) -> Reply {
    let (first, flags) = create(call, domain, kind, protocol)?;
    require(first.family == Family::Unix, Errno::OPNOTSUPP)?;
    let second = Socket::new(call, first.family, first.kind);
    first.join(&second);
    install_pair(call, [first, second].map(|socket| OpenFile::new(socket, flags)), flags, Some(to)).map(|_| 0)
}

pub fn bind(call: &mut Call, fd: Fd, address: Pointer, length: u32) -> Reply {
    let (socket, _) = call.socket(fd)?;
    let address = call.read_address(&socket, address, length)?;
    socket.bind(call, address).map(|()| 0)
}

pub fn listen(call: &mut Call, fd: Fd, backlog: u32) -> Reply {
    call.socket(fd)?.0.listen(call, backlog as usize).map(|()| 0)
}

pub fn connect(call: &mut Call, fd: Fd, address: Pointer, length: u32) -> Reply {
    const AF_UNSPEC: u64 = 0;
    let (socket, file) = call.socket(fd)?;
    if socket.kind == Kind::Datagram && length >= 2 && call.read_integer(address, 2)? == AF_UNSPEC {
        socket.peer.take();
        return Ok(0);
    }
    let address = call.read_address(&socket, address, length)?;
    file.unless_blocking(socket.connect(call, address)).map(|()| 0)
}

pub fn accept(call: &mut Call, fd: Fd, address: Pointer, length: Pointer, flags: u32) -> Reply {
    let ((listener, file), flags) = (call.socket(fd)?, creation_flags(call, flags)?);
    install(call, 0, flags & O_CLOEXEC != 0, |call| {
        let socket = file.unless_blocking(listener.accept(call))?;
        address.given().map(|to| write_peer(call, &socket, to, length)).transpose()?;
        Ok(OpenFile::new(socket, O_RDWR | flags))
    })
}

fn write_peer(call: &mut Call, socket: &Socket, to: Pointer, length: Pointer) -> Reply {
    let peer = socket.peer.borrow().clone().ok_or(Errno::NOTCONN)?;
    call.write_address(socket, Some(&peer.address), to, length)
}

pub fn getpeername(call: &mut Call, fd: Fd, to: Pointer, length: Pointer) -> Reply {
    let (socket, _) = call.socket(fd)?;
    write_peer(call, &socket, to, length)
}

pub fn getsockname(call: &mut Call, fd: Fd, to: Pointer, length: Pointer) -> Reply {
    let (socket, _) = call.socket(fd)?;
    call.write_address(&socket, Some(&socket.local_address()), to, length)
}

pub fn shutdown(call: &mut Call, fd: Fd, how: u32) -> Reply {
    const SHUT_RD: u32 = 0;
    const SHUT_WR: u32 = 1;
    const SHUT_RDWR: u32 = 2;
    let (socket, _) = call.socket(fd)?;
    require(how <= SHUT_RDWR, Errno::INVAL)?;
    socket.shut_down(how != SHUT_WR, how != SHUT_RD).map(|()| 0)
}
