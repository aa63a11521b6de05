//! `getsockopt` and `setsockopt`. Most options tune a real network, so they are only remembered.

use std::time::Duration;

use rustix::io::Errno;

use super::Width;
use super::time::timeval;
use crate::abi::generic::*;
use crate::call::{Call, Fd, Pointer, Reply, require};
use crate::file::{BUFFER_SIZE, Family, Kind, Socket};

/// No option that is remembered needs more.
const LONGEST_VALUE: u32 = 256;

/// The generic level and name of an option that this socket can have.
fn generic(call: &Call, socket: &Socket, level: u32, name: u32) -> Reply<(u32, u32)> {
    let constants = &call.abi.constants;
    let is_known = match level {
        _ if level == constants.socket_level => {
            let name = constants.socket_options.to_generic(name).filter(|name| (1..=LAST_SOCKET_OPTION).contains(name));
            return Ok((SOL_SOCKET, name.ok_or(Errno::NOPROTOOPT)?));
        }
        _ if socket.family == Family::Unix => return Err(Errno::OPNOTSUPP.into()),
        IPPROTO_IP => true,
        IPPROTO_IPV6 => socket.family == Family::Inet6,
        _ => level == protocol(socket),
    };
    require(is_known && name < 128, Errno::NOPROTOOPT)?;
    Ok((level, name))
}

fn protocol(socket: &Socket) -> u32 {
    match (socket.family, socket.kind) {
        (Family::Unix, _) => 0,
        (_, Kind::Datagram) => IPPROTO_UDP,
        _ => IPPROTO_TCP,
    }
}

/// For a timeout: whether it is for receiving, and the size of its members.
fn timeout_option(key: (u32, u32)) -> Option<(bool, Width)> {
    match key {
        (SOL_SOCKET, SO_RCVTIMEO_OLD | SO_SNDTIMEO_OLD) => Some((key.1 == SO_RCVTIMEO_OLD, Width::Long)),
        (SOL_SOCKET, SO_RCVTIMEO_NEW | SO_SNDTIMEO_NEW) => Some((key.1 == SO_RCVTIMEO_NEW, Width::Bits64)),
        _ => None,
    }
}

pub fn set(call: &mut Call, fd: Fd, level: u32, name: u32, value: Pointer, length: u32) -> Reply {
    let (socket, _) = call.socket(fd)?;
    let key = generic(call, &socket, level, name)?;
    require(length <= LONGEST_VALUE && (length >= 4 || key.0 != SOL_SOCKET), Errno::INVAL)?;
    let mut settings = socket.settings.borrow_mut();
    if let Some((receives, width)) = timeout_option(key) {
        require(length as usize >= 2 * width.size(call), Errno::INVAL)?;
        let (seconds, microseconds) = call.read_time(value, width)?;
        require((0..1_000_000).contains(&microseconds), Errno::DOM)?;
        let timeout = Duration::new(seconds.max(0) as u64, microseconds as u32 * 1000);
        *if receives { &mut settings.receive_timeout } else { &mut settings.send_timeout } =
            Some(timeout).filter(|timeout| !timeout.is_zero());
    } else {
        settings.values.insert(key, call.read_bytes(value, length as usize)?);
    }
    Ok(0)
}

pub fn get(call: &mut Call, fd: Fd, level: u32, name: u32, to: Pointer, length: Pointer) -> Reply {
    let (socket, _) = call.socket(fd)?;
    let key = generic(call, &socket, level, name)?;
    let (settings, abi) = (socket.settings.borrow(), call.abi);
    let integers = |size: usize, values: &[u64]| abi.encoding().integers(size, values);
    let integer = |value: u32| integers(4, &[value.into()]);
    let bytes = match (key, timeout_option(key)) {
        (_, Some((receives, width))) => {
            let timeout = if receives { settings.receive_timeout } else { settings.send_timeout };
            integers(width.size(call), &timeval(timeout.unwrap_or_default()))
        }
        ((SOL_SOCKET, SO_TYPE), _) => integer(abi.constants.socket_types.to_guest(socket.kind as u32)),
        ((SOL_SOCKET, SO_DOMAIN), _) => integer(socket.family as u32),
        ((SOL_SOCKET, SO_PROTOCOL), _) => integer(protocol(&socket)),
        ((SOL_SOCKET, SO_ACCEPTCONN), _) => integer(socket.is_listening().into()),
        ((SOL_SOCKET, SO_ERROR), _) => integer(socket.error.take().map_or(0, |error| abi.error_number(error))),
        ((SOL_SOCKET, SO_SNDBUF | SO_RCVBUF), _) => integer(BUFFER_SIZE as u32),
        ((SOL_SOCKET, SO_PEERCRED), _) => {
            let pid = socket.peer.borrow().as_ref().map_or(0, |peer| peer.pid);
            integers(4, &call.describe_peer(pid))
        }
        _ => settings.values.get(&key).cloned().unwrap_or_else(|| match key {
            (SOL_SOCKET, SO_LINGER) => vec![0; 8],
            // Servers refuse a connection that has IP options.
            (IPPROTO_IP, IP_OPTIONS) => Vec::new(),
            _ => integer(0),
        }),
    };
    let written = call.write_within(to, length, &bytes)?;
    call.write_integers(length, 4, &[written])?;
    Ok(0)
}
