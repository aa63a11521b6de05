//! Finds the functions at addresses that were seen during a run, without disturbing how the run names its own.

use pwb_counters::{FunctionId, ObjectId, ThreadId};

use crate::{Machine, Protection};

/// A place in a program or library, which stays the same whatever is mapped later.
#[derive(Clone, Copy, Debug)]
pub struct CodeOffset(ObjectId, u64);

impl Machine {
    /// What a thread has at an address, if that is code.
    pub fn code_at(&mut self, thread: ThreadId, address: u64) -> Option<CodeOffset> {
        let space = self.memory.space(self.threads[thread.index()].space);
        space.region_at(address).filter(|region| region.protection.contains(Protection::EXECUTE))?;
        let (object, offset) = self.translator.object_at(&space, address);
        Some(CodeOffset(object, offset))
    }

    /// The function at a place, and the address in its object. Ask only once the guest has ended: in code without
    /// symbols, a place that has been looked up can no longer turn out to start a function.
    pub fn function_at(&mut self, CodeOffset(object, offset): CodeOffset) -> (FunctionId, u64) {
        let place = self.translator.catalog.locate(object, offset);
        (place.function, place.address)
    }
}
