//! The constants that MIPS numbers in its own way.

use pwb_linux::abi::generic::*;
use pwb_linux::abi::{Constants, Errno, Renumbering};

#[rustfmt::skip]
pub const CONSTANTS: Constants = Constants {
    errors: &[
        (Errno::NOMSG, 35), (Errno::IDRM, 36), (Errno::CHRNG, 37), (Errno::L2NSYNC, 38), (Errno::L3HLT, 39),
        (Errno::L3RST, 40), (Errno::LNRNG, 41), (Errno::UNATCH, 42), (Errno::NOCSI, 43), (Errno::L2HLT, 44),
        (Errno::DEADLK, 45), (Errno::NOLCK, 46), (Errno::BADE, 50), (Errno::BADR, 51), (Errno::XFULL, 52),
        (Errno::NOANO, 53), (Errno::BADRQC, 54), (Errno::BADSLT, 55), (Errno::MULTIHOP, 74), (Errno::BADMSG, 77),
        (Errno::NAMETOOLONG, 78), (Errno::OVERFLOW, 79), (Errno::NOTUNIQ, 80), (Errno::BADFD, 81), (Errno::REMCHG, 82),
        (Errno::LIBACC, 83), (Errno::LIBBAD, 84), (Errno::LIBSCN, 85), (Errno::LIBMAX, 86), (Errno::LIBEXEC, 87),
        (Errno::ILSEQ, 88), (Errno::NOSYS, 89), (Errno::LOOP, 90), (Errno::RESTART, 91), (Errno::STRPIPE, 92),
        (Errno::NOTEMPTY, 93), (Errno::USERS, 94), (Errno::NOTSOCK, 95), (Errno::DESTADDRREQ, 96), (Errno::MSGSIZE, 97),
        (Errno::PROTOTYPE, 98), (Errno::NOPROTOOPT, 99), (Errno::PROTONOSUPPORT, 120), (Errno::SOCKTNOSUPPORT, 121),
        (Errno::OPNOTSUPP, 122), (Errno::PFNOSUPPORT, 123), (Errno::AFNOSUPPORT, 124), (Errno::ADDRINUSE, 125),
        (Errno::ADDRNOTAVAIL, 126), (Errno::NETDOWN, 127), (Errno::NETUNREACH, 128), (Errno::NETRESET, 129),
        (Errno::CONNABORTED, 130), (Errno::CONNRESET, 131), (Errno::NOBUFS, 132), (Errno::ISCONN, 133),
        (Errno::NOTCONN, 134), (Errno::UCLEAN, 135), (Errno::NOTNAM, 137), (Errno::NAVAIL, 138), (Errno::ISNAM, 139),
        (Errno::REMOTEIO, 140), (Errno::SHUTDOWN, 143), (Errno::TOOMANYREFS, 144), (Errno::TIMEDOUT, 145),
        (Errno::CONNREFUSED, 146), (Errno::HOSTDOWN, 147), (Errno::HOSTUNREACH, 148), (Errno::ALREADY, 149),
        (Errno::INPROGRESS, 150), (Errno::STALE, 151), (Errno::CANCELED, 158), (Errno::NOMEDIUM, 159),
        (Errno::MEDIUMTYPE, 160), (Errno::NOKEY, 161), (Errno::KEYEXPIRED, 162), (Errno::KEYREVOKED, 163),
        (Errno::KEYREJECTED, 164), (Errno::OWNERDEAD, 165), (Errno::NOTRECOVERABLE, 166), (Errno::RFKILL, 167),
        (Errno::HWPOISON, 168), (Errno::DQUOT, 1133),
    ],
    open_flags: Renumbering(&[
        (O_APPEND, 0x8), (O_DSYNC, 0x10), (O_NONBLOCK, 0x80), (O_CREAT, 0x100), (O_EXCL, 0x400), (O_NOCTTY, 0x800),
        (O_ASYNC, 0x1000), (O_LARGEFILE, 0x2000), (O_SYNC, 0x4000), (O_DIRECT, 0x8000),
    ]),
    map_flags: Renumbering(&[(MAP_NORESERVE, 0x400), (MAP_ANONYMOUS, 0x800), (MAP_HUGETLB, 0x80000)]),
    fcntl_commands: Renumbering(&[(F_GETLK, 14), (F_GETLK64, 33), (F_SETLK64, 34), (F_SETLKW64, 35)]),
    ioctl_requests: Renumbering(&[
        (TCSBRK, 0x5405), (TCXONC, 0x5406), (TCFLSH, 0x5407),
        (TCGETS, 0x540d), (TCSETS, 0x540e), (TCSETSW, 0x540f), (TCSETSF, 0x5410),
        (TIOCSWINSZ, 0x8008_7467), (TIOCGWINSZ, 0x4008_7468), (TIOCSPGRP, 0x8004_7476), (TIOCGPGRP, 0x4004_7477),
        (FIOCLEX, 0x6601), (FIONCLEX, 0x6602), (FIONBIO, 0x667e), (FIONREAD, 0x467f),
    ]),
    poll_events: Renumbering(&[(POLLWRBAND, 0x100)]),
    socket_types: Renumbering(&[(SOCK_DGRAM, 1), (SOCK_STREAM, 2)]),
    socket_level: 0xffff,
    socket_options: Renumbering(&[
        (SO_REUSEADDR, 4), (SO_KEEPALIVE, 8), (SO_DONTROUTE, 0x10), (SO_PASSCRED, 17), (SO_PEERCRED, 18),
        (SO_PEERSEC, 30), (SO_SNDBUFFORCE, 31), (SO_BROADCAST, 0x20), (SO_LINGER, 0x80), (SO_OOBINLINE, 0x100),
        (SO_REUSEPORT, 0x200), (SO_SNDBUF, 0x1001), (SO_RCVBUF, 0x1002), (SO_SNDLOWAT, 0x1003), (SO_RCVLOWAT, 0x1004),
        (SO_SNDTIMEO_OLD, 0x1005), (SO_RCVTIMEO_OLD, 0x1006), (SO_ERROR, 0x1007), (SO_TYPE, 0x1008),
        (SO_ACCEPTCONN, 0x1009), (SO_PROTOCOL, 0x1028), (SO_DOMAIN, 0x1029),
    ]),
    resources: Renumbering(&[
        (RLIMIT_NOFILE, 5), (RLIMIT_AS, 6), (RLIMIT_RSS, 7), (RLIMIT_NPROC, 8), (RLIMIT_MEMLOCK, 9),
    ]),
    unlimited: 0x7fff_ffff,
    // SIGEMT, which only MIPS has, takes the place of SIGSTKFLT, which it lacks.
    signals: Renumbering(&[
        (SIGSTKFLT, 7), (SIGBUS, 10), (SIGSYS, 12), (SIGUSR1, 16), (SIGUSR2, 17), (SIGCHLD, 18), (SIGPWR, 19),
        (SIGWINCH, 20), (SIGURG, 21), (SIGIO, 22), (SIGSTOP, 23), (SIGTSTP, 24), (SIGCONT, 25), (SIGTTIN, 26),
        (SIGTTOU, 27), (SIGVTALRM, 28), (SIGPROF, 29), (SIGXCPU, 30), (SIGXFSZ, 31),
    ]),
    signal_count: 128,
    mask_operations: Renumbering(&[(SIG_BLOCK, 1), (SIG_UNBLOCK, 2), (SIG_SETMASK, 3)]),
    extended_input: 0x100,
    control_characters: &[3, 28, 127, 21, 1, 0, 0, 0, 17, 19, 26, 0, 18, 15, 23, 22, 4, 0, 0, 0, 0, 0, 0],
};
