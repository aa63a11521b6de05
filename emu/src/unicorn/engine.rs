//! Opens Unicorn and runs guest code in it.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use pwb_counters::trace::Header;
use pwb_counters::{Isa, PathId};
use unicorn_engine_sys::TlbType;

use super::codegen::Generator;
use super::inspect::Inspecting;
use super::ir::{Ir, Temp};
use super::leave::Left;
use super::sys::*;
use super::tlb::Tlb;
use super::{pass, target};
use crate::arch::Cause;
use crate::inspect::Arrival;
use crate::unicorn::jump_cache::{JumpCache, Links};
use crate::unicorn::{Engine, Guest, Return, Saved};
use crate::{Cpu, Memory, Register};

thread_local! {
    static RUNNING: Cell<*mut Unicorn> = const { Cell::new(ptr::null_mut()) };
}

/// The engine whose guest code has called back.
///
/// # Safety
/// Only beneath [`Unicorn::execute`], and the reference must be dropped before guest code runs on.
pub unsafe fn running<'a>() -> &'a mut Unicorn {
    // SAFETY: `execute` set the pointer, and does not touch the engine until Unicorn returns.
    unsafe { &mut *RUNNING.get() }
}

pub struct Unicorn {
    pub(super) uc: *mut uc_struct,
    pub(super) cpu: *mut CPUState,
    pub(super) pointer_size: u64,
    /// A TCG global, kept in the CPU's unused `icount_extra`: the address of the open record.
    pub(super) cursor: Temp,
    /// Another, in its `icount_budget`.
    pub(super) fuel: Temp,
    pub(super) pc: Temp,
    pub(super) generator: Generator,
    /// Why guest code was left.
    pub(super) left: Option<Left>,
    pub(super) tlb: Tlb,
    /// Set while [`Self::execute`] runs.
    guest: Option<NonNull<Guest<'static>>>,
    /// By [`target::jump_cache_mode`].
    jump_caches: Vec<(u32, JumpCache)>,
    pub(super) links: Links,
    /// Blocks that start in a delay slot. Their branch's target is compiled in, though the branch is not part of them.
    slot_blocks: Vec<*mut TranslationBlock>,
    code_flushes: u32,
    /// How far [`Self::last_path`] has read the chunk, and what it found last.
    pub(super) read: (usize, Option<PathId>),
    pub(super) inspecting: Inspecting,
    initial: target::Registers,
}

impl Unicorn {
    pub fn open(isa: Isa, memory: &mut Memory) -> Box<dyn Engine> {
        // Refers to a `__real_` symbol, so that linking without the wraps fails instead of running untraced.
        std::hint::black_box(pass::translate as *const ());
        let ram = memory.frames.ram();
        let mut uc = ptr::null_mut();
        let check = |error| assert_eq!(error, UC_ERR_OK, "Unicorn could not start");
        // SAFETY: the calls follow Unicorn's API. `ram` outlives the engine, which `Machine` drops first.
        unsafe {
            // One argument, written.
            let set = |uc, control, value: u32| check(uc_ctl(uc, control | 1 << 26 | 1 << 30, value));
            check(uc_open(target::ARCH, target::mode(isa), &mut uc));
            set(uc, UC_CTL_CPU_MODEL, target::MODEL);
            // Under a cap on memory this shrinks too. When it is full, code is translated again.
            set(uc, UC_CTL_TCG_BUFFER_SIZE, (ram.len() / 16) as u32);
            set(uc, UC_CTL_TLB_TYPE, TlbType::VIRTUAL as u32);
            check(uc_mem_map_ptr(uc, 0, ram.len() as _, 7, ram.as_mut_ptr().cast()));
            // What `uc_emu_start` would set up for `cpu_exec`, less its check for a stop after each access.
            ((*uc).nested_level, (*uc).exits[0], (*uc).no_exit_request) = (1, u64::MAX, true);

            let (cpu, context) = ((*uc).cpu, (*uc).tcg_ctx);
            let env_address = (*cpu).env_ptr as isize;
            let from_env = |field: *mut i64| field as isize - env_address;
            let ir = Ir::new(context);
            let cursor = ir.add_global(from_env(&raw mut (*cpu).icount_extra), c"cursor");
            let fuel = ir.add_global(from_env(&raw mut (*cpu).icount_budget), c"fuel");
            let [first, second] =
                target::BUSIEST_REGISTERS.map(|number| target::register(ir, number).expect("it has a global"));
            let pc = target::pc(ir);
            let env = &mut *(*cpu).env_ptr.cast();
            target::enter_user_mode(uc, env, isa);
            Box::new(Self {
                uc,
                cpu,
                pointer_size: isa.pointer_size() as u64,
                cursor,
                fuel,
                pc,
                generator: Generator::new(ir, [cursor, fuel, first, second], pc),
                left: None,
                tlb: Tlb::new(uc),
                guest: None,
                jump_caches: Vec::new(),
                links: Links::default(),
                slot_blocks: Vec::new(),
                code_flushes: (*context).tb_ctx.tb_flush_count,
                read: (0, None),
                inspecting: Inspecting::default(),
                initial: target::save(env),
            })
        }
    }

    pub(super) fn env(&mut self) -> &mut target::Env {
        // SAFETY: the registers live as long as Unicorn, and guest code is not running while this is borrowed.
        unsafe { &mut *(*self.cpu).env_ptr.cast() }
    }

    pub(super) fn context(&self) -> &TCGContext {
        // SAFETY: as for `env`.
        unsafe { &*(*self.uc).tcg_ctx }
    }

    /// What the running guest code works on.
    pub(super) fn guest<'a>(&mut self) -> &'a mut Guest<'a> {
        // SAFETY: `execute` lends it for as long as Unicorn can call back.
        unsafe { self.guest.expect("guest code is running").cast().as_mut() }
    }

    /// Whether instruction `index` of the open record has others before it that have not been timed.
    pub(super) fn must_wait_for_timing(&mut self, index: u64) -> bool {
        let guest = self.guest();
        // SAFETY: the CPU lives as long as Unicorn.
        let cursor = unsafe { (*self.cpu).icount_extra };
        guest.is_interleaved && (index > 0 || cursor != guest.feed.chunk.buffer.as_ptr() as i64)
    }

    /// The path of the newest record since the engine was started. Only while a block is being translated.
    pub(super) fn last_path(&mut self) -> Option<PathId> {
        let buffer = &self.guest().feed.chunk.buffer;
        // SAFETY: as for `env`.
        let end = (unsafe { (*self.cpu).icount_extra } as usize - buffer.as_ptr() as usize) / 8;
        while self.read.0 < end {
            let header = Header(buffer[self.read.0]);
            self.read = (self.read.0 + header.words(), Some(header.path()));
        }
        self.read.1
    }

    /// Called for each new block, before anything can jump to it.
    pub(super) fn note_translation(&mut self, tb: *mut TranslationBlock, starts_in_slot: bool) {
        // When its code buffer is full, Unicorn drops every block and then translates this one.
        let flushes = self.context().tb_ctx.tb_flush_count;
        if std::mem::replace(&mut self.code_flushes, flushes) != flushes {
            self.links = Links::default();
            self.slot_blocks.clear();
            self.inspecting.translated.clear();
            self.clear_jump_caches();
        }
        if starts_in_slot {
            self.slot_blocks.push(tb);
        }
    }

    /// Called after Unicorn has dropped some blocks.
    pub(super) fn note_invalidation(&mut self) {
        self.clear_jump_caches();
        for tb in self.slot_blocks.drain(..) {
            // SAFETY: a block stays in memory until the next flush, and dropping it twice does nothing.
            unsafe { tb_phys_invalidate((*self.uc).tcg_ctx, tb, tb_page_addr_t::MAX) };
        }
    }

    /// The address of the table for blocks of this mode.
    pub(super) fn jump_cache_for(&mut self, mode: u32) -> usize {
        if let Some((_, cache)) = self.jump_caches.iter().find(|(known, _)| *known == mode) {
            return cache.address();
        }
        self.jump_caches.push((mode, JumpCache::new()));
        self.jump_cache_for(mode)
    }

    pub(super) fn jump_cache_at(&mut self, address: usize) -> Option<&mut JumpCache> {
        self.jump_caches.iter_mut().map(|(_, cache)| cache).find(|cache| cache.address() == address)
    }

    pub(super) fn clear_jump_caches(&mut self) {
        self.jump_caches.iter_mut().for_each(|(_, cache)| cache.clear());
        self.links.clear();
    }

    /// Runs guest code until it is left. The first block is cut to `longest` instructions, if that is given.
    fn execute(&mut self, guest: &mut Guest, fuel: &mut i64, longest: Option<u32>) -> Option<Left> {
        let (uc, cpu) = (self.uc, self.cpu);
        if let Some(longest) = longest {
            // SAFETY: the CPU lives as long as Unicorn.
            unsafe { (*cpu).cflags_next_tb = longest };
        }
        self.prepare_for_inspectors(guest, *fuel);
        *fuel -= self.inspecting.held;
        let start = guest.feed.chunk.buffer.as_mut_ptr() as i64;
        // SAFETY: the chunk has room for all that the fuel allows, as `Guest` requires.
        unsafe {
            ((*cpu).icount_extra, (*cpu).icount_budget) = (start + 8 * guest.feed.chunk.len as i64, *fuel);
            self.guest = Some(NonNull::from(&mut *guest).cast());
            // An inspector may run another machine during a pause.
            let outer = RUNNING.replace(self);
            target::run(uc, cpu);
            RUNNING.set(outer);
            (guest.feed.chunk.len, *fuel) = (((*cpu).icount_extra - start) as usize / 8, (*cpu).icount_budget);
        }
        *fuel += std::mem::take(&mut self.inspecting.held);
        self.guest = None;
        self.left.take()
    }

    /// Ends the open record before the instruction at the pc, and gives its block and its place there.
    fn cut_record(&mut self, guest: &mut Guest, fuel: &mut i64) -> (Header, usize) {
        let whole = Header(guest.feed.chunk.buffer[guest.feed.chunk.len]);
        let (steps, address) = (&guest.translator.block(whole.path()).steps, self.address());
        // Only x86's trap flag stops a block with the pc outside it; that is then blamed on its last instruction.
        let index = steps.iter().position(|step| step.address == address).unwrap_or(steps.len() - 1);
        *fuel += (steps.len() - index) as i64;
        self.set_arrival(Arrival::Resumed);
        if index > 0 {
            let header = guest.translator.prefix(whole.path(), index);
            guest.feed.chunk.buffer[guest.feed.chunk.len] = header.0;
            guest.feed.chunk.len += header.words();
        }
        (whole, index)
    }

    fn run_blocks(&mut self, guest: &mut Guest, fuel: &mut i64, exact: bool) -> Return {
        let mut longest = None;
        loop {
            let was_stepping = (longest == Some(1)).then(|| self.address());
            let cause: Cause = match self.execute(guest, fuel, longest.take()) {
                // The code buffer was full, or the guest ran `pause`.
                None => continue,
                Some(Left::OutOfFuel(header)) => {
                    let steps = &guest.translator.block(header.path()).steps;
                    target::set_address(self.env(), steps[0].address);
                    *fuel += steps.len() as i64;
                    if *fuel >= steps.len() as i64 {
                        // Fuel was held back for an inspector.
                        continue;
                    }
                    if !exact || *fuel <= 0 {
                        return Return::OutOfFuel;
                    }
                    longest = Some(*fuel as u32);
                    continue;
                }
                // Translation may have run into the page, so go one instruction at a time until one is refused.
                Some(Left::Fetch(bad)) if bad.address != self.address() && was_stepping != Some(self.address()) => {
                    longest = Some(1);
                    continue;
                }
                Some(Left::Fetch(bad)) => return Return::Fetch(bad),
                Some(Left::Rewritten) => {
                    self.cut_record(guest, fuel);
                    continue;
                }
                Some(Left::Inspected) => {
                    self.cut_record(guest, fuel);
                    self.inspecting.replacement.take().into_iter().for_each(|mut registers| self.swap(&mut registers));
                    return Return::OutOfFuel;
                }
                Some(Left::Rendezvous) => {
                    self.cut_record(guest, fuel);
                    return Return::Rendezvous;
                }
                Some(Left::Instruction(cause)) => cause,
            };
            let (whole, index) = self.cut_record(guest, fuel);
            return Return::Instruction { path: whole.path(), index, cause };
        }
    }
}

impl Engine for Unicorn {
    fn run(&mut self, mut guest: Guest, fuel: &mut i64, exact: bool) -> Return {
        self.read = (guest.feed.chunk.len, None);
        self.enter_space(guest.space);
        self.forget_stale(&mut guest.memory.frames);
        self.begin_inspected_run(&guest, *fuel);
        let returned = self.run_blocks(&mut guest, fuel, exact);
        self.end_inspected_run(&mut guest);
        returned
    }

    fn address(&mut self) -> u64 {
        target::address(self.env())
    }

    fn skip(&mut self, size: usize) -> bool {
        target::skip(self.env(), size)
    }

    fn stack_pointer(&mut self) -> u64 {
        self.get(Register::General(target::STACK_POINTER))
    }

    fn save(&mut self) -> Saved {
        Box::new(target::save(self.env()))
    }

    fn save_in_block(&mut self) -> Saved {
        Box::new(self.registers_at_visit())
    }

    fn swap(&mut self, saved: &mut Saved) {
        target::swap(self.env(), saved.downcast_mut().expect("the registers were saved by this engine"));
    }

    fn initial(&self) -> Saved {
        Box::new(self.initial.clone())
    }
}

impl Cpu for Unicorn {
    fn get(&mut self, register: Register) -> u64 {
        target::get(self.env(), register)
    }

    fn set(&mut self, register: Register, value: u64) {
        target::set(self.env(), register, value);
    }
}

impl Drop for Unicorn {
    fn drop(&mut self) {
        // SAFETY: nothing uses Unicorn after this.
        unsafe {
            (*self.uc).nested_level = 0;
            uc_close(self.uc);
        }
    }
}
