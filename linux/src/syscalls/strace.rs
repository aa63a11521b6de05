//! `--strace`: a line for each system call, made from the arguments that its row of the table takes.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::io::Errno;

use crate::call::{Call, Failure, Fd, Pointer, Reply, Wide};

/// How much of a buffer is shown.
const EXCERPT: u64 = 32;

/// The names of the errors, by their generic numbers from 1 on.
const ERRORS: &str = "\
    PERM NOENT SRCH INTR IO NXIO 2BIG NOEXEC BADF CHILD AGAIN NOMEM ACCES FAULT NOTBLK BUSY EXIST XDEV NODEV NOTDIR \
    ISDIR INVAL NFILE MFILE NOTTY TXTBSY FBIG NOSPC SPIPE ROFS MLINK PIPE DOM RANGE DEADLK NAMETOOLONG NOLCK NOSYS \
    NOTEMPTY LOOP WOULDBLOCK NOMSG IDRM CHRNG L2NSYNC L3HLT L3RST LNRNG UNATCH NOCSI L2HLT BADE BADR XFULL NOANO \
    BADRQC BADSLT DEADLOCK BFONT NOSTR NODATA TIME NOSR NONET NOPKG REMOTE NOLINK ADV SRMNT COMM PROTO MULTIHOP \
    DOTDOT BADMSG OVERFLOW NOTUNIQ BADFD REMCHG LIBACC LIBBAD LIBSCN LIBMAX LIBEXEC ILSEQ RESTART STRPIPE USERS \
    NOTSOCK DESTADDRREQ MSGSIZE PROTOTYPE NOPROTOOPT PROTONOSUPPORT SOCKTNOSUPPORT OPNOTSUPP PFNOSUPPORT AFNOSUPPORT \
    ADDRINUSE ADDRNOTAVAIL NETDOWN NETUNREACH NETRESET CONNABORTED CONNRESET NOBUFS ISCONN NOTCONN SHUTDOWN \
    TOOMANYREFS TIMEDOUT CONNREFUSED HOSTDOWN HOSTUNREACH ALREADY INPROGRESS STALE UCLEAN NOTNAM NAVAIL ISNAM \
    REMOTEIO DQUOT NOMEDIUM MEDIUMTYPE CANCELED NOKEY KEYEXPIRED KEYREVOKED KEYREJECTED OWNERDEAD NOTRECOVERABLE \
    RFKILL HWPOISON";

/// The calls whose result is an address.
const GIVE_ADDRESSES: [&str; 5] = ["brk", "mmap", "mmap2", "mremap", "shmat"];

/// An argument, as it will be shown.
pub enum Shown {
    Text(String),
    /// The result of the call says how many bytes are there.
    Buffer(Pointer),
}

/// How a type of argument is shown. `name` is what the table calls it.
pub trait Show {
    fn show(&self, name: &str) -> Shown;
}

macro_rules! show_integers {
    ($($integer:ty),*) => {$(
        impl Show for $integer {
            fn show(&self, name: &str) -> Shown {
                Shown::Text(match name {
                    _ if *self == 0 => "0".into(),
                    "mode" => format!("0{self:o}"),
                    "flags" | "protection" | "request" | "argument" | "pointer" | "address" => format!("{self:#x}"),
                    _ => self.to_string(),
                })
            }
        }
    )*};
}

show_integers!(u32, i32, u64, i64);

impl Show for Wide {
    fn show(&self, name: &str) -> Shown {
        self.0.show(name)
    }
}

impl Show for Fd {
    fn show(&self, name: &str) -> Shown {
        if *self == Self::CWD { Shown::Text("AT_FDCWD".into()) } else { self.0.show(name) }
    }
}

impl Show for Pointer {
    fn show(&self, name: &str) -> Shown {
        if name == "buffer" { Shown::Buffer(*self) } else { Shown::Text(address(*self)) }
    }
}

impl Show for PathBuf {
    fn show(&self, _: &str) -> Shown {
        Shown::Text(quoted(self.as_os_str().as_bytes()))
    }
}

impl Show for Option<PathBuf> {
    fn show(&self, name: &str) -> Shown {
        self.as_ref().map_or(Shown::Text(address(Pointer::NULL)), |path| path.show(name))
    }
}

fn address(pointer: Pointer) -> String {
    pointer.given().map_or("NULL".into(), |pointer| format!("{:#x}", pointer.0))
}

/// Nothing in it can act on a terminal.
fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.escape_ascii())
}

fn error_name(error: Errno) -> String {
    let name = ERRORS.split_whitespace().nth(error.raw_os_error() as usize - 1);
    name.map_or_else(|| error.raw_os_error().to_string(), |name| format!("E{name}"))
}

/// Makes a call and prints its line. One that only stands for another, as `socketcall` does, leaves that to the other.
pub fn traced(call: &mut Call, name: &str, make: impl FnOnce(&mut Call) -> Reply) -> Reply {
    if !call.kernel.console.traces_calls {
        return make(call);
    }
    let thread = call.thread();
    let (pid, tid, was_blocked) = (thread.pid, thread.tid, thread.wait.is_traced);
    call.shown = Some(Vec::new());
    let reply = make(call);
    let Some(arguments) = call.shown.take() else { return reply };
    let result = match &reply {
        Ok(value) if GIVE_ADDRESSES.contains(&name) => format!("{value:#x}"),
        Ok(value) => value.to_string(),
        Err(Failure::Error(error)) => format!("-1 {}", error_name(*error)),
        Err(Failure::Blocked) if was_blocked => return reply,
        Err(Failure::Blocked) => {
            call.thread().wait.is_traced = true;
            "? (waits)".into()
        }
        Err(_) => "?".into(),
    };
    let length = reply.as_ref().ok().copied();
    let arguments: Vec<_> = arguments.into_iter().map(|argument| text_of(call, argument, length)).collect();
    let caller = if tid == pid { pid.to_string() } else { format!("{pid}/{tid}") };
    call.kernel.console.print(&format!("[{caller}] {name}({}) = {result}\n", arguments.join(", ")));
    reply
}

fn text_of(call: &mut Call, argument: Shown, length: Option<u64>) -> String {
    match argument {
        Shown::Text(text) => text,
        Shown::Buffer(start) => match length.map(|length| call.read_bytes(start, length.min(EXCERPT) as usize)) {
            Some(Ok(bytes)) => quoted(&bytes) + if length > Some(EXCERPT) { "..." } else { "" },
            _ => address(start),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_have_their_names() {
        let errors = [Errno::PERM, Errno::RANGE, Errno::NOMSG, Errno::BFONT, Errno::CONNREFUSED, Errno::HWPOISON];
        assert_eq!(errors.map(error_name), ["EPERM", "ERANGE", "ENOMSG", "EBFONT", "ECONNREFUSED", "EHWPOISON"]);
    }
}
