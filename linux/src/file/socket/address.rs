//! Socket addresses, and their form in guest memory.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use rustix::io::Errno;

use crate::abi::Encoding;
use crate::call::{Reply, require};

/// The size of `struct sockaddr_un`.
const LONGEST_UNIX: usize = 110;

/// Numbered alike on every architecture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Unix = 1,
    Inet = 2,
    Inet6 = 10,
}

impl Family {
    pub fn numbered(number: u64) -> Option<Self> {
        [Self::Unix, Self::Inet, Self::Inet6].into_iter().find(|&family| family as u64 == number)
    }

    /// The address of a socket that has not been given one.
    pub fn unnamed(self) -> Address {
        match self {
            Self::Unix => Address::Unix(Vec::new()),
            Self::Inet => Address::Inet((Ipv4Addr::UNSPECIFIED, 0).into()),
            Self::Inet6 => Address::Inet((Ipv6Addr::UNSPECIFIED, 0).into()),
        }
    }

    /// Reads a `struct sockaddr` for a socket of this family.
    pub fn decode(self, encoding: Encoding, bytes: &[u8]) -> Reply<Address> {
        let (family, rest) = bytes.split_at_checked(2).ok_or(Errno::INVAL)?;
        let family = Self::numbered(encoding.unsigned(family));
        if self == Self::Unix {
            require(family == Some(self) && bytes.len() <= LONGEST_UNIX, Errno::INVAL)?;
            let end = rest.iter().position(|&byte| byte == 0).filter(|&end| end > 0);
            return Ok(Address::Unix(rest[..end.unwrap_or(rest.len())].to_vec()));
        }
        require(bytes.len() >= if self == Self::Inet { 16 } else { 24 }, Errno::INVAL)?;
        require(family == Some(self), Errno::AFNOSUPPORT)?;
        let ip = match self {
            Self::Inet => IpAddr::from(std::array::from_fn::<u8, 4, _>(|index| bytes[4 + index])),
            _ => IpAddr::from(std::array::from_fn::<u8, 16, _>(|index| bytes[8 + index])).to_canonical(),
        };
        Ok(Address::Inet((ip, u16::from_be_bytes([rest[0], rest[1]])).into()))
    }

    pub fn encode(self, encoding: Encoding, address: &Address) -> Vec<u8> {
        let mut bytes = Vec::new();
        encoding.push(&mut bytes, 2, self as u64);
        match address {
            Address::Unix(name) => bytes.extend(name.iter().chain(address.path().map(|_| &0))),
            Address::Inet(address) => {
                bytes.extend(address.port().to_be_bytes());
                bytes.extend(match address.ip() {
                    IpAddr::V4(ip) if self == Self::Inet => [&ip.octets()[..], &[0; 8]].concat(),
                    IpAddr::V4(ip) => [&[0; 4], &ip.to_ipv6_mapped().octets()[..], &[0; 4]].concat(),
                    IpAddr::V6(ip) => [&[0; 4], &ip.octets()[..], &[0; 4]].concat(),
                });
            }
        }
        bytes
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum Address {
    /// A path, an abstract name with its leading 0, or nothing.
    Unix(Vec<u8>),
    /// An IPv4 address is held as such, even by an IPv6 socket.
    Inet(SocketAddr),
}

impl Address {
    pub fn path(&self) -> Option<&[u8]> {
        match self {
            Self::Unix(name) if name.first().is_some_and(|&first| first != 0) => Some(name),
            _ => None,
        }
    }

    pub fn inet(&self) -> Option<SocketAddr> {
        if let Self::Inet(address) = self { Some(*address) } else { None }
    }
}
