//! The run's end of `pwb control`.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::mpsc::{Sender, sync_channel};

use pwb_counters::regions::Request;
use pwb_emu::{Errand, Machine};
use pwb_store::{NewRun, shell_words};

use super::{Identity, Line, Order, PATIENCE, State, Thread, prefix};

/// Answers `pwb control` until the process ends.
pub fn serve(machine: &mut Machine, run: &NewRun) -> io::Result<()> {
    let pid = std::process::id();
    // Another user could take a name that can be guessed, and containers can share process ids.
    let name = format!("{}{:x}", prefix(), RandomState::new().hash_one(pid));
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
    let command = shell_words([&run.program].into_iter().chain(&run.args).map(String::as_str));
    let (identity, errands) =
        (Identity { pid, name: run.name.clone(), arch: run.arch.clone(), command }, machine.accept_errands());
    std::thread::Builder::new().spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            // A caller that fails or leaves is its own affair.
            let _ = answer(stream, &identity, &errands);
        }
    })?;
    Ok(())
}

fn answer(stream: UnixStream, identity: &Identity, errands: &Sender<Errand>) -> io::Result<()> {
    let mut line = Line::new(stream)?;
    line.send(identity)?;
    let order: Order = line.receive()?;
    // The machine carries the order out only if this thread is still waiting to pass the answer on.
    let ((ready, go), (reply, state)) = (sync_channel(0), sync_channel(1));
    let errand = move |machine: &mut Machine| {
        if ready.send(()).is_ok() {
            let _ = reply.send(carry_out(order, machine));
        }
    };
    errands.send(Box::new(errand)).map_err(|_| io::ErrorKind::BrokenPipe)?;
    go.recv_timeout(PATIENCE / 2).map_err(io::Error::other)?;
    line.send(&state.recv().map_err(io::Error::other)?)
}

fn carry_out(order: Order, machine: &mut Machine) -> State {
    let requests = [
        order.dump.map(|label| Request::Dump(label.into())),
        order.zero.then_some(Request::Zero),
        order.instrument.map(Request::Instrument),
    ];
    requests.into_iter().flatten().for_each(|request| machine.request(None, request));
    if order.stop {
        machine.stop();
    }
    let live = machine.live_threads();
    State {
        instructions: machine.instructions(),
        is_instrumented: machine.is_instrumented(),
        part: live.first().map_or(1, |thread| thread.standing.part),
        events: machine.events().iter().map(|event| event.name.into()).collect(),
        threads: (live.into_iter())
            .map(|thread| Thread {
                pid: thread.pid,
                tid: thread.tid,
                tc: thread.context,
                is_collected: thread.standing.is_collected,
                counts: thread.standing.counts,
                backtrace: machine.backtrace(thread.id),
            })
            .collect(),
    }
}
