//! Breakpoints on functions such as glibc's `strlen`, whose code a resolver picks while the program runs.
//!
//! Such a breakpoint starts out on the resolver. When that returns, it gains a site at the address that was picked.

use pwb_counters::ThreadId;
use pwb_objects::{Convention, Site, SiteKind};

use super::{BreakpointId, Pause, Reason, Target};
use crate::Register;

/// A resolver that has been called.
pub(super) struct Resolving {
    /// At its return address.
    sentry: BreakpointId,
    thread: ThreadId,
    breakpoint: BreakpointId,
    name: String,
}

impl Pause<'_> {
    /// Deals with a reason if it concerns a resolver. Inspectors are then not told of it.
    pub(super) fn follow_resolver(&mut self, reason: &Reason) -> bool {
        let (Reason::Breakpoint(id, site), thread) = (reason, self.thread()) else { return false };
        if let Some(site) = site {
            let is_resolver = site.kind == SiteKind::Resolver;
            if let Some((address, _)) = is_resolver.then(|| self.return_point()).flatten() {
                let sentry = self.add_breakpoint(Target::ReturnTo(address));
                self.choices().resolving.push(Resolving { sentry, thread, breakpoint: *id, name: site.name.clone() });
            }
            return is_resolver;
        }
        let Some(index) = self.choices().resolving.iter().position(|it| it.sentry == *id) else { return false };
        if self.choices().resolving[index].thread == thread {
            let Resolving { sentry, breakpoint, name, .. } = self.choices().resolving.swap_remove(index);
            self.remove_breakpoint(sentry);
            let picked = self.register(thread, Register::General(Convention::of(self.isa()).result[0]));
            if let Some(code) = self.frame_at(thread, picked) {
                let site = Site { object: code.object, address: code.address, name, kind: SiteKind::Entry };
                self.choices().add_site(breakpoint, site);
            }
        }
        true
    }
}
