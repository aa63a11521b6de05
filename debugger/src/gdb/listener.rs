//! Where GDB connects. Whoever does can make the guest do anything, so only the user who runs pwb may.

use std::fmt;
use std::fs;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::net::UnixListener;
use std::path::{self, Path, PathBuf};
use std::str::FromStr;

use rustix::fs::Mode;
use rustix::process::{geteuid, umask};
use tempfile::TempDir;

use super::link::{GLANCE, Link, PATIENCE, is_readable};

/// A place to wait for GDB that no other machine can reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(Place);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    Socket(PathBuf),
    Loopback(SocketAddr),
}

impl FromStr for Address {
    type Err = &'static str;

    /// As for GDB, a name with a colon is not a file's.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, port) = match text.rsplit_once(':') {
            Some(parts) => parts,
            None if text.bytes().all(|byte| byte.is_ascii_digit()) => ("", text),
            None => return Ok(Self(Place::Socket(text.into()))),
        };
        let port = port.parse().map_err(|_| "expected a port up to 65535, or the path of a socket with no colon")?;
        let host = match host {
            "" | "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
            _ => host.trim_matches(['[', ']']).parse().ok().filter(IpAddr::is_loopback),
        };
        let host = host.ok_or("only loopback is safe; to debug from another machine, forward a socket with ssh -L")?;
        Ok(Self(Place::Loopback(SocketAddr::new(host, port))))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Place::Socket(path) => path.display().fmt(f),
            Place::Loopback(address) => address.fmt(f),
        }
    }
}

/// Waits at an [`Address`]. Dropping it removes its socket.
pub struct Listener {
    socket: Socket,
    address: Address,
    _folder: Option<TempDir>,
}

enum Socket {
    Unix(UnixListener),
    Tcp(TcpListener),
}

impl Listener {
    /// Listens at an address, or else on a socket in a temporary folder.
    pub fn bind(address: Option<&Address>) -> io::Result<Self> {
        match address {
            Some(Address(Place::Loopback(address))) => {
                let socket = TcpListener::bind(address)?;
                let address = Address(Place::Loopback(socket.local_addr()?));
                Ok(Self { socket: Socket::Tcp(socket), address, _folder: None })
            }
            Some(Address(Place::Socket(path))) => Self::bind_socket(path, None),
            None => {
                let folder = TempDir::with_prefix("pwb-")?;
                Self::bind_socket(&folder.path().join("gdb"), Some(folder))
            }
        }
    }

    fn bind_socket(path: &Path, folder: Option<TempDir>) -> io::Result<Self> {
        // Changing its mode afterwards would leave a moment in which others could connect.
        let mask = umask(Mode::XUSR | Mode::RWXG | Mode::RWXO);
        let socket = UnixListener::bind(path);
        umask(mask);
        let socket = socket.map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => io::Error::other("it exists already; remove it, or choose another name"),
            _ => error,
        })?;
        Ok(Self { socket: Socket::Unix(socket), address: Address(Place::Socket(path.into())), _folder: folder })
    }

    /// What follows `target remote`. It is right in any folder, unless GDB would misread or refuse the full path.
    pub fn name(&self) -> String {
        const LONGEST_PATH: usize = 106;
        let Place::Socket(path) = &self.address.0 else { return self.address.to_string() };
        let full = path::absolute(path).map(|path| path.display().to_string()).ok();
        full.filter(|name| !name.contains(':') && name.len() <= LONGEST_PATH)
            .unwrap_or_else(|| self.address.to_string())
    }

    /// The user's connection, if it comes within a moment.
    pub(super) fn accept(&self, refuse: impl FnOnce(&str)) -> io::Result<Option<Link>> {
        match &self.socket {
            Socket::Unix(socket) if is_readable(socket, GLANCE) => {
                let (stream, _) = socket.accept()?;
                stream.set_write_timeout(PATIENCE)?;
                Ok(Some(Link::new(stream)))
            }
            Socket::Tcp(socket) if is_readable(socket, GLANCE) => {
                let (stream, peer) = socket.accept()?;
                let tables =
                    ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| fs::read_to_string(path).unwrap_or_default());
                if owner(&tables.concat(), peer, socket.local_addr()?) != Some(geteuid().as_raw()) {
                    refuse(&format!("refused a connection from {peer}, which /proc/net/tcp does not show to be yours"));
                    return Ok(None);
                }
                stream.set_nodelay(true)?;
                stream.set_write_timeout(PATIENCE)?;
                Ok(Some(Link::new(stream)))
            }
            _ => Ok(None),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Place::Socket(path) = &self.address.0 {
            // Somebody may have removed it already.
            let _ = fs::remove_file(path);
        }
    }
}

/// The user whose socket is connected from one address to another, by the rows of `/proc/net/tcp` and `tcp6`.
fn owner(table: &str, from: SocketAddr, to: SocketAddr) -> Option<u32> {
    // A socket that has been closed is shown as root's.
    const ESTABLISHED: &str = "01";
    table.lines().find_map(|row| match Vec::from_iter(row.split_whitespace())[..] {
        [_, local, remote, ESTABLISHED, _, _, _, user, ..] if (endpoint(local)?, endpoint(remote)?) == (from, to) => {
            user.parse().ok()
        }
        _ => None,
    })
}

/// The address is printed as words in the host's byte order.
fn endpoint(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let words = u128::from_str_radix(address, 16).ok()?;
    let bytes = (0..address.len() / 8).rev().flat_map(|index| ((words >> (32 * index)) as u32).to_ne_bytes());
    let bytes = Vec::from_iter(bytes);
    let short = <[u8; 4]>::try_from(&*bytes).map(IpAddr::from);
    let address = short.or_else(|_| <[u8; 16]>::try_from(&*bytes).map(IpAddr::from)).ok()?;
    Some(SocketAddr::new(address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_socket_or_loopback() {
        let name = |text: &str| text.parse::<Address>().ok().map(|address| address.to_string());
        for text in ["1234", ":1234", "localhost:1234", "127.0.0.1:1234"] {
            assert_eq!(name(text).unwrap(), "127.0.0.1:1234");
        }
        for text in ["[::1]:1234", "gdb.sock", "./1234"] {
            assert_eq!(name(text).unwrap(), text);
        }
        for text in ["", "65536", "0.0.0.0:1234", "[::]:1234", "192.0.2.1:1234", "example.com:1234", "a:b"] {
            assert_eq!(name(text), None, "{text}");
        }
    }

    #[test]
    fn a_connection_belongs_to_the_user_at_its_far_end() {
        let table = "sl local_address rem_address st tx_queue rx_queue tr tm->when retrnsmt uid timeout inode
            0: 0100007F:04D2 0100007F:9C40 01 0:0 0:0 0 1000 0 51
            1: 0100007F:9C40 0100007F:04D2 01 0:0 0:0 0 1001 0 52
            2: 0100007F:9C41 0100007F:04D2 05 0:0 3:0 0 0 0 0
            0: 0000000000000000FFFF00000100007F:9C42 0000000000000000FFFF00000100007F:04D2 01 0:0 0:0 0 1002 0 53
            1: 00000000000000000000000001000000:9C40 00000000000000000000000001000000:04D2 01 0:0 0:0 0 1003 0 54";
        let from = |host: &str, port: u16| {
            let host = host.parse().unwrap();
            owner(table, SocketAddr::new(host, port), SocketAddr::new(host, 1234))
        };
        assert_eq!(
            [40000, 40001, 40002, 40003].map(|port| from("127.0.0.1", port)),
            [Some(1001), None, Some(1002), None]
        );
        assert_eq!(from("::1", 40000), Some(1003));
    }
}
