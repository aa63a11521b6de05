//! Which socket has which address. The only network is the loopback of the run itself.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::{Rc, Weak};

use rustix::fs::FileType;
use rustix::io::Errno;

use super::{Address, Family, Kind, Socket};
use crate::abi::generic::{IPPROTO_IPV6, IPV6_V6ONLY, SO_REUSEADDR, SO_REUSEPORT, SOL_SOCKET};
use crate::call::{Call, Failure, Fd, Reply, require};
use crate::fs::{Last, Node};

/// The ports that the kernel chooses from.
const EPHEMERAL: RangeInclusive<u16> = 32768..=60999;

/// A socket with a path is found through its inode.
#[derive(Default)]
pub struct SocketNames {
    abstract_names: HashMap<(Kind, Vec<u8>), Weak<Socket>>,
    ports: HashMap<(Kind, u16), Vec<Weak<Socket>>>,
    /// How many addresses the kernel has chosen.
    chosen: usize,
}

impl SocketNames {
    fn on_port(&self, kind: Kind, port: u16) -> impl DoubleEndedIterator<Item = Rc<Socket>> {
        self.ports.get(&(kind, port)).into_iter().flatten().filter_map(Weak::upgrade)
    }

    fn claim_port(&mut self, socket: &Socket, mut address: SocketAddr) -> Reply<Address> {
        require(address.ip().is_loopback() || address.ip().is_unspecified(), Errno::ADDRNOTAVAIL)?;
        if address.port() == 0 {
            let mut ports = EPHEMERAL.chain(EPHEMERAL).skip(self.chosen % EPHEMERAL.len());
            let free = ports.find(|&port| self.on_port(socket.kind, port).next().is_none());
            address.set_port(free.ok_or(Errno::ADDRINUSE)?);
            self.chosen += 1;
        }
        let clashes = |other: Rc<Socket>| {
            let both = |option| socket.flag(SOL_SOCKET, option) && other.flag(SOL_SOCKET, option);
            let theirs = other.ip().unwrap_or(address.ip());
            let overlaps = other.covers(theirs, address.ip()) || socket.covers(address.ip(), theirs);
            overlaps && !both(SO_REUSEPORT) && (!both(SO_REUSEADDR) || other.is_listening())
        };
        require(!self.on_port(socket.kind, address.port()).any(clashes), Errno::ADDRINUSE)?;
        let holders = self.ports.entry((socket.kind, address.port())).or_default();
        holders.retain(|holder| holder.strong_count() > 0);
        holders.push(socket.this.clone());
        Ok(Address::Inet(address))
    }

    fn claim_abstract(&mut self, socket: &Socket, mut name: Vec<u8>) -> Reply<Address> {
        if name.is_empty() {
            self.chosen += 1;
            name = format!("\0{:05x}", self.chosen).into();
        }
        self.abstract_names.retain(|_, holder| holder.strong_count() > 0);
        let key = (socket.kind, name.clone());
        require(!self.abstract_names.contains_key(&key), Errno::ADDRINUSE)?;
        self.abstract_names.insert(key, socket.this.clone());
        Ok(Address::Unix(name))
    }
}

/// The address from which the loopback reaches `ip`.
pub fn source_for(ip: IpAddr) -> IpAddr {
    if ip.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() }
}

impl Socket {
    fn ip(&self) -> Option<IpAddr> {
        self.local_address().inet().map(|address| address.ip())
    }

    /// Whether it gets what is sent to `ip` when it is bound to `bound`.
    fn covers(&self, bound: IpAddr, ip: IpAddr) -> bool {
        let is_dual = bound.is_ipv6() && !self.flag(IPPROTO_IPV6, IPV6_V6ONLY);
        bound == ip || (bound.is_unspecified() && (is_dual || bound.is_ipv4() == ip.is_ipv4()))
    }

    pub fn bind(&self, call: &mut Call, address: Address) -> Reply<()> {
        require(self.local.borrow().is_none(), Errno::INVAL)?;
        let bound = match (address.path(), &address) {
            (Some(path), _) => {
                let stat = match call.make_node(Fd::CWD, Path::new(OsStr::from_bytes(path)), FileType::Socket, 0o777) {
                    Err(Failure::Error(Errno::EXIST)) => Err(Errno::ADDRINUSE.into()),
                    stat => stat,
                }?;
                call.kernel.fs.inodes.of(&stat).socket.replace(self.this.clone());
                address
            }
            (None, Address::Unix(name)) => call.kernel.fs.sockets.claim_abstract(self, name.clone())?,
            (None, Address::Inet(address)) => call.kernel.fs.sockets.claim_port(self, *address)?,
        };
        self.local.replace(Some(bound));
        Ok(())
    }

    /// An internet socket needs a port before it can be used.
    pub(super) fn bind_if_needed(&self, call: &mut Call) -> Reply<()> {
        let is_needed = self.family != Family::Unix && self.local.borrow().is_none();
        if is_needed { self.bind(call, self.family.unnamed()) } else { Ok(()) }
    }

    /// The socket at `address`, if there is one, and the address in full.
    pub(super) fn find(&self, call: &mut Call, address: Address) -> Reply<(Option<Rc<Self>>, Address)> {
        let found = match (address.path(), &address) {
            (Some(path), _) => match call.look_up(Fd::CWD, Path::new(OsStr::from_bytes(path)), Last::Follow)?.node {
                Node::Host(stat) => call.kernel.fs.inodes.of(&stat).socket.borrow().upgrade(),
                _ => None,
            },
            (None, Address::Unix(name)) => {
                call.kernel.fs.sockets.abstract_names.get(&(self.kind, name.clone())).and_then(Weak::upgrade)
            }
            (None, Address::Inet(address)) => return self.find_on_loopback(call, *address),
        };
        let found = found.ok_or(Errno::CONNREFUSED)?;
        require(found.kind == self.kind, Errno::PROTOTYPE)?;
        let address = found.local_address();
        Ok((Some(found), address))
    }

    fn find_on_loopback(&self, call: &mut Call, mut address: SocketAddr) -> Reply<(Option<Rc<Self>>, Address)> {
        if address.ip().is_unspecified() {
            address.set_ip(source_for(address.ip()));
        }
        if !address.ip().is_loopback() {
            call.notice(format!("the program cannot reach {}: its sockets reach only this run", address.ip()));
            return Err(Errno::NETUNREACH.into());
        }
        let takes = |other: &Rc<Self>| {
            let is_open = other.kind == Kind::Datagram || other.is_listening();
            is_open && other.ip().is_some_and(|bound| other.covers(bound, address.ip()))
        };
        let holders = call.kernel.fs.sockets.on_port(self.kind, address.port()).filter(takes);
        Ok((holders.max_by_key(|other| other.ip() == Some(address.ip())), Address::Inet(address)))
    }

    /// The address that `destination` sees it at.
    pub(super) fn address_towards(&self, destination: &Address) -> Address {
        match (self.local_address(), destination) {
            (Address::Inet(own), Address::Inet(to)) if own.ip().is_unspecified() => {
                Address::Inet((source_for(to.ip()), own.port()).into())
            }
            (own, _) => own,
        }
    }
}
