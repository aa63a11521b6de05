//! `ioctl`. No request ever reaches the host.

use rustix::io::Errno;

use super::descriptors::set_close_on_exec;
use crate::abi::generic::*;
use crate::call::{Call, Fd, Pointer, Reply};
use crate::file::Stream;
use crate::perf;

pub fn ioctl(call: &mut Call, fd: Fd, request: u32, argument: Pointer) -> Reply {
    let file = call.file(fd)?;
    if let Some(reply) = file.downcast().and_then(|event| perf::ioctl(call, event, request, argument)) {
        return reply;
    }
    let stream = file.downcast::<Stream>();
    match call.abi.constants.ioctl_requests.to_generic(request).ok_or(Errno::NOTTY)? {
        request @ (FIOCLEX | FIONCLEX) => return set_close_on_exec(call, fd, request == FIOCLEX),
        FIONBIO => {
            let flag = if call.read_integer(argument, 4)? == 0 { 0 } else { O_NONBLOCK };
            file.flags.set(file.flags.get() & !O_NONBLOCK | flag);
        }
        FIONREAD if file.regular().is_some() => {
            call.write_integers(argument, 4, &[file.object.status()?.size.wrapping_sub(file.position.get())])?;
        }
        FIONREAD => {
            let length = file.object.unread(call)?;
            call.write_integers(argument, 4, &[length as u64])?;
        }
        request if stream.is_some_and(|stream| stream.is_terminal) => terminal(call, request, argument)?,
        _ => return Err(Errno::NOTTY.into()),
    }
    Ok(0)
}

fn terminal(call: &mut Call, request: u32, argument: Pointer) -> Reply<()> {
    match request {
        TCGETS => call.write_bytes(argument, &call.kernel.console.settings.clone()),
        TCSETS | TCSETSW | TCSETSF => {
            let settings = call.read_bytes(argument, call.kernel.console.settings.len())?;
            call.kernel.console.configure(call.abi, settings);
            Ok(())
        }
        TIOCGWINSZ => {
            let host = rustix::termios::tcgetwinsize(rustix::stdio::stdout()).ok().filter(|size| size.ws_col > 0);
            let (rows, columns) = host.map_or((24, 80), |size| (size.ws_row, size.ws_col));
            call.write_integers(argument, 2, &[rows.into(), columns.into(), 0, 0])
        }
        TIOCGPGRP => {
            let group = call.process().group;
            call.write_integers(argument, 4, &[group.into()])
        }
        TCSBRK | TCXONC | TCFLSH | TIOCSPGRP | TIOCSWINSZ => Ok(()),
        _ => Err(Errno::NOTTY.into()),
    }
}
