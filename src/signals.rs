//! The signals that ask pwb to stop.

use std::sync::Arc;

use pwb_emu::Watch;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXCPU, SIGXFSZ};

pub fn stopping() -> impl Iterator<Item = i32> {
    [SIGINT, SIGTERM, SIGXCPU].into_iter().chain((!is_under_nohup()).then_some(SIGHUP))
}

/// From now on these signals end the run, and not pwb.
pub fn catch(watch: &Watch) -> std::io::Result<()> {
    for signal in stopping() {
        signal_hook::flag::register_usize(signal, watch.signal.clone(), signal as usize)?;
    }
    Ok(())
}

/// From now on a write past `ulimit -f` fails with an error, and does not kill pwb.
pub fn survive_large_files() {
    // Unlike ignoring the signal, a handler is not passed on to the programs that pwb starts.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
}

/// Whether pwb was started with SIGHUP ignored, so that it would outlast its terminal.
fn is_under_nohup() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
