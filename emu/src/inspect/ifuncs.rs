//! Breakpoints on functions such as glibc's `strlen`, whose code a resolver picks while the program runs.
//!
//! Such a breakpoint starts out on the resolver. When that returns, it gains a site at the address that was picked.
//! One that is added later gets the picks that [`Target::Resolvers`] has noted.

use std::rc::Rc;

use pwb_counters::ThreadId;
use pwb_objects::{Convention, Site, SiteKind};

use super::choices::Key;
use super::{BreakpointId, Pause, Reason, Target};
use crate::Register;

/// A resolver that has been called.
pub(super) struct Resolving {
    /// At its return address.
    sentry: BreakpointId,
    thread: ThreadId,
    breakpoint: BreakpointId,
    resolver: Rc<Site>,
}

impl Pause<'_> {
    /// Deals with a reason if it concerns a resolver. Inspectors are then not told of it.
    pub(super) fn follow_resolver(&mut self, reason: &Reason) -> bool {
        let (Reason::Breakpoint(id, site), thread) = (reason, self.thread()) else { return false };
        if let Some(site) = site {
            let is_resolver = site.kind == SiteKind::Resolver;
            if let Some((address, _)) = is_resolver.then(|| self.return_point()).flatten() {
                let sentry = self.add_breakpoint(Target::ReturnTo(address));
                self.choices().resolving.push(Resolving { sentry, thread, breakpoint: *id, resolver: site.clone() });
            }
            return is_resolver;
        }
        let Some(index) = self.choices().resolving.iter().position(|it| it.sentry == *id) else { return false };
        if self.choices().resolving[index].thread == thread {
            let Resolving { sentry, breakpoint, resolver, .. } = self.choices().resolving.swap_remove(index);
            self.remove_breakpoint(sentry);
            let picked = self.register(thread, Register::General(Convention::of(self.isa()).result[0]));
            if let Some(code) = self.frame_at(thread, picked) {
                let picks = self.choices().picks.entry(Key::Linked(resolver.object, resolver.address)).or_default();
                if !picks.contains(&(code.object, code.address)) {
                    picks.push((code.object, code.address));
                }
                self.choices().add_picks(breakpoint, &resolver);
            }
        }
        true
    }
}
