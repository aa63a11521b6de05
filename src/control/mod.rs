//! How `pwb control` talks to a run in progress: one line of JSON each way, over an abstract Unix socket.
//!
//! Such a socket leaves no file behind when a run is killed. It has no permissions either, so each end checks that
//! the other belongs to the same user.

mod server;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Duration;

use anyhow::Context;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::server::serve;

/// How long either end waits for the other.
const PATIENCE: Duration = Duration::from_secs(10);

/// What to do to a run, in this order. The answer describes it afterwards.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// The label of a part to end.
    pub dump: Option<String>,
    pub zero: bool,
    pub instrument: Option<bool>,
    pub stop: bool,
}

/// Which run it is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    pub name: String,
    pub arch: String,
    pub command: String,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    pub instructions: u64,
    pub is_instrumented: bool,
    /// The number of the part that is being collected.
    pub part: usize,
    pub events: Vec<String>,
    pub threads: Vec<Thread>,
}

#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    pub tc: Option<usize>,
    pub is_collected: bool,
    /// Of the present part, by event.
    pub counts: Vec<u64>,
    pub backtrace: String,
}

/// A run that has said which it is, and waits for an order.
pub struct Reachable {
    pub identity: Identity,
    socket: String,
}

fn user() -> u32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

/// What the names of this user's sockets start with.
fn prefix() -> String {
    format!("pwb/control/{}/", user())
}

/// One end of a connection within this user.
struct Line(BufReader<UnixStream>);

impl Line {
    fn new(stream: UnixStream) -> io::Result<Self> {
        let (mut peer, mut size) = (libc::ucred { pid: 0, uid: u32::MAX, gid: 0 }, size_of::<libc::ucred>() as u32);
        // SAFETY: the kernel writes at most `size` bytes into `peer`. If it fails, `peer` stays no user.
        unsafe {
            libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
        };
        if peer.uid != user() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self(BufReader::new(stream)))
    }

    fn open(socket: &str) -> io::Result<(Self, Identity)> {
        let mut line = Self::new(UnixStream::connect_addr(&SocketAddr::from_abstract_name(socket)?)?)?;
        let identity = line.receive()?;
        Ok((line, identity))
    }

    fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.0.get_mut().write_all((serde_json::to_string(message)? + "\n").as_bytes())
    }

    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        const LONGEST: u64 = 1 << 28;
        let mut text = String::new();
        self.0.by_ref().take(LONGEST).read_line(&mut text)?;
        Ok(serde_json::from_str(&text)?)
    }
}

/// This user's runs in progress, in order of their process ids.
pub fn runs() -> anyhow::Result<Vec<Reachable>> {
    let table = std::fs::read("/proc/net/unix").context("cannot list the sockets in /proc/net/unix")?;
    let (table, prefix) = (String::from_utf8_lossy(&table), prefix());
    let sockets = table.lines().filter_map(|line| Some(line.split_once(" @")?.1)).filter(|it| it.starts_with(&prefix));
    let reach = |socket: &str| Some(Reachable { identity: Line::open(socket).ok()?.1, socket: socket.into() });
    let mut runs: Vec<_> = std::collections::BTreeSet::from_iter(sockets).into_iter().filter_map(reach).collect();
    runs.sort_by_key(|run| run.identity.pid);
    Ok(runs)
}

impl Reachable {
    pub fn ask(&self, order: &Order) -> anyhow::Result<State> {
        let exchange = || {
            let (mut line, _) = Line::open(&self.socket)?;
            line.send(order)?;
            line.receive()
        };
        let pid = self.identity.pid;
        exchange().ok().with_context(|| {
            format!("run {pid} does not answer: it is suspended or ending, or nothing reads its output")
        })
    }
}
