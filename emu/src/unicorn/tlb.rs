//! Fills Unicorn's software TLB from pwb's page tables, and keeps it and the translated code up to date.
//!
//! Unicorn sends a store down its slow path, which looks for overwritten code, unless the TLB entry is marked dirty.
//! Entries are marked so from the start, except for frames that code has been fetched from.

use std::cell::Cell;
use std::ptr;

use super::engine::{Unicorn, running};
use super::leave::{Left, leave};
use super::sys::*;
use crate::arch::{Cause, Exception};
use crate::memory::{Frames, Stale};
use crate::{BadAccess, Fault, PAGE_SIZE, Protection, SpaceId};

/// Below this size, pages that collide in the TLB are common.
const FEWEST_ENTRIES: usize = 1 << 11;
/// Above this size, emptying the TLB costs more than the misses that it saves.
const MOST_ENTRIES: usize = 1 << 17;
/// Emptying the TLB costs about as much as dropping this many pages from it.
const MOST_SINGLE_FLUSHES: u64 = 64;

thread_local! {
    static RAM: Cell<*mut MemoryRegion> = const { Cell::new(ptr::null_mut()) };
}

pub struct Tlb {
    /// The address space that the entries belong to.
    space: Option<SpaceId>,
    fills_since_flush: usize,
    ram: *mut MemoryRegion,
}

impl Tlb {
    /// # Safety
    /// `uc` must have its one region of RAM mapped.
    pub unsafe fn new(uc: *mut uc_struct) -> Self {
        // Unicorn searches for the region on every slow access, and on every byte that it translates.
        unsafe extern "C" fn only_region(_: *mut uc_struct, _: hwaddr) -> *mut MemoryRegion {
            RAM.get()
        }
        // SAFETY: see above.
        let ram = unsafe { (*uc).memory_mapping.replace(only_region).map_or(ptr::null_mut(), |find| find(uc, 0)) };
        Self { space: None, fills_since_flush: 0, ram }
    }
}

impl Unicorn {
    /// Makes this the engine whose RAM is meant, since another may have run on this host thread.
    pub(super) fn claim_ram(&self) {
        RAM.set(self.tlb.ram);
    }

    pub(super) fn enter_space(&mut self, space: SpaceId) {
        self.claim_ram();
        if self.tlb.space.replace(space) != Some(space) {
            self.flush_tlb();
            self.clear_jump_caches();
        }
    }

    pub(super) fn forget_stale(&mut self, frames: &mut Frames) {
        let mut code_changed = false;
        for stale in frames.stale.drain(..) {
            match stale {
                Stale::Addresses { space, .. } if Some(space) != self.tlb.space => {}
                Stale::Addresses { range, code, .. } => {
                    code_changed |= code;
                    if range.end - range.start > MOST_SINGLE_FLUSHES * PAGE_SIZE {
                        self.flush_tlb();
                    } else {
                        // SAFETY: any address may be dropped from the TLB.
                        range
                            .step_by(PAGE_SIZE as usize)
                            .for_each(|page| unsafe { tlb_flush_page(self.cpu, page as _) });
                    }
                }
                Stale::Code(frame) => {
                    code_changed = true;
                    // SAFETY: the frame lies in the RAM.
                    unsafe { tb_invalidate_phys_range(self.uc, frame.offset(), frame.offset() + PAGE_SIZE as usize) };
                    // Its entries allow fetches, and the next fetch has to mark it as code again.
                    self.flush_tlb();
                }
            }
        }
        if code_changed {
            self.note_invalidation();
        }
    }

    fn flush_tlb(&mut self) {
        self.tlb.fills_since_flush = 0;
        // SAFETY: Unicorn allows this at any time, even within a fill.
        unsafe { tlb_flush(self.cpu) };
    }

    /// Unicorn resizes its TLB only when that is flushed, which a single program hardly ever causes.
    fn grow_tlb_if_crowded(&mut self, mode: usize) {
        // SAFETY: QEMU keeps this structure right in front of the registers.
        let tlb = unsafe { &mut (*(*self.cpu).env_ptr.cast::<CPUNegativeOffsetState>().sub(1)).tlb };
        let entries = tlb.f[mode].mask / size_of::<CPUTLBEntry>() + 1;
        self.tlb.fills_since_flush += 1;
        if entries < FEWEST_ENTRIES || (self.tlb.fills_since_flush > entries && entries < MOST_ENTRIES) {
            tlb.d[mode].n_used_entries = entries;
            self.flush_tlb();
        }
    }

    fn fill_tlb(&mut self, address: u64, needed: Protection, mode: i32) -> Result<(), BadAccess> {
        let guest = self.guest();
        let (frame, mut allowed) = guest.memory.space(guest.space).resolve(address, needed)?;
        self.forget_stale(&mut guest.memory.frames);
        self.grow_tlb_if_crowded(mode as usize);
        let state = guest.memory.frames.state(frame);
        if needed == Protection::EXECUTE && !std::mem::replace(&mut state.has_code, true) && state.unwatched {
            state.unwatched = false;
            self.flush_tlb();
        }
        let unwatched = !state.has_code && allowed.contains(Protection::WRITE);
        state.unwatched |= unwatched;
        if !state.has_code {
            allowed.remove(Protection::EXECUTE);
        }
        // Unicorn stops watching an entry that allows no fetch. This keeps it watching a data alias of code.
        let alias = if state.has_code && !allowed.contains(Protection::EXECUTE) { PAGE_WRITE_INV } else { 0 };
        let page = (address & !(PAGE_SIZE - 1)) as target_ulong;
        // SAFETY: the frame lies in the RAM.
        unsafe {
            tlb_set_page(self.cpu, page, frame.offset() as _, (allowed.bits() | alias) as i32, mode, PAGE_SIZE as _);
            if unwatched {
                tlb_set_dirty(self.cpu, page);
            }
        }
        Ok(())
    }
}

/// Stands in for Unicorn's own filler, which rebuilds the registers first and so breaks a MIPS delay slot.
#[unsafe(export_name = symbol!("__wrap_unicorn_fill_tlb"))]
unsafe extern "C" fn fill(
    cpu: *mut CPUState,
    address: u64,
    _size: i32,
    access: MMUAccessType,
    mode: i32,
    may_fail: bool,
    host_pc: usize,
) -> bool {
    let needed = Protection::from_bits_truncate(1 << access);
    // SAFETY: called from one of Unicorn's helpers or from its translator.
    unsafe {
        match running().fill_tlb(address, needed, mode) {
            Ok(()) => true,
            Err(_) if may_fail => false,
            Err(bad) if needed == Protection::EXECUTE => leave(Left::Fetch(bad)),
            Err(bad) => {
                cpu_restore_state(cpu, host_pc, true);
                leave(Left::Instruction(Cause::Exception(Exception::Fault(Fault::Access(bad)))))
            }
        }
    }
}

/// A store to a frame with code.
#[unsafe(export_name = symbol!("__wrap_tb_invalidate_phys_page_fast"))]
unsafe extern "C" fn on_watched_store(
    uc: *mut uc_struct,
    pages: *mut page_collection,
    start: tb_page_addr_t,
    size: i32,
    host_pc: usize,
) {
    unsafe extern "C" {
        #[link_name = symbol!("__real_tb_invalidate_phys_page_fast")]
        fn invalidate(uc: *mut uc_struct, pages: *mut page_collection, start: tb_page_addr_t, size: i32, pc: usize);
    }
    // SAFETY: called from Unicorn's store helper, whose arguments are passed on.
    unsafe {
        let before = running().context().tb_phys_invalidate_count;
        invalidate(uc, pages, start, size, host_pc);
        if running().context().tb_phys_invalidate_count != before {
            running().note_invalidation();
        }
    }
}

/// After each translation Unicorn searches the whole TLB for dirty entries of the code, and there are none.
#[unsafe(export_name = symbol!("__wrap_tlb_reset_dirty_by_vaddr"))]
extern "C" fn on_translated(_: *mut CPUState, _: target_ulong, _: target_ulong) {}
