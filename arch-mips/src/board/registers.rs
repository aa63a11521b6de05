//! The CP0 registers that only a kernel has.

use pwb_counters::trace::Policy;
use pwb_emu::{Machine, Register};

use super::Board;
use super::state::*;
use crate::cp0::Meter;
use crate::cp0::name::*;

/// The registers of a VPE that keep what is written to them, with the bits that they keep.
const STORED: [(Name, u32); 21] = [
    (HWR_ENA, 0x2000_000f),
    (BAD_VADDR, 0),
    (INT_CTL, 0x1f << 5),
    (SRS_CTL, 0),
    (EPC, !0),
    (EBASE, 0x3fff_f000),
    (ERROR_EPC, !0),
    // Index, EntryLo0, EntryLo1, Context, PageMask, Wired and EntryHi: nothing uses them until a TLB instruction.
    (Name(0, 0), 0x3f),
    (Name(2, 0), 0x03ff_ffff),
    (Name(3, 0), 0x03ff_ffff),
    (Name(4, 0), 0xff80_0000),
    (Name(5, 0), 0x1fff_e000),
    (Name(6, 0), 0x3f),
    (Name(10, 0), 0xffff_e0ff),
    // ErrCtl and the tags, which start-up code sets for the cache instruction.
    (Name(26, 0), !0),
    (Name(28, 0), !0),
    (Name(28, 2), !0),
    (Name(28, 4), !0),
    (Name(29, 0), !0),
    (Name(29, 2), !0),
    (Name(29, 4), !0),
];

const WATCH_HI: u32 = WATCH_LO + 1;
/// The fields of Status that a VPE has once, and that mean something here.
const VPE_STATUS: u32 = IE | EXL | ERL | LINES | BEV | FR;
/// The fields of Status that are a TC's own: their place in TCStatus, and how much lower they are in Status.
const TC_FIELDS: [(u32, u32); 3] = [(TCU, 0), (TMX, 3), (TKSU, 8)];
const SOFTWARE_LINES: u32 = 3 << 8;
/// In TCSchedule.
const STOP: u32 = 1 << 3;
const XTC_SHIFT: u32 = 21;

fn kept_bits(name: Name) -> Option<u32> {
    STORED.iter().find(|row| row.0 == name).map(|row| row.1)
}

impl Board {
    fn meter<'a>(&self, machine: &'a mut Machine) -> Meter<'a> {
        Meter { hardware: machine, pending: self.pending_branch }
    }

    /// Reads a register as a TC sees it, if the board has it.
    pub(super) fn read(&mut self, machine: &mut Machine, number: usize, name: Name) -> Option<u32> {
        let tc = &self.tcs[number];
        let vpe = &self.vpes[tc.vpe];
        Some(match name {
            STATUS => TC_FIELDS.iter().fold(vpe.status, |status, (mask, shift)| status | (tc.status & mask) >> shift),
            CAUSE => {
                let lines = self.lines(machine, tc.vpe);
                vpe.cause | lines | flag(1 << 30, lines & TIMER_LINE != 0) | flag(1 << 26, lines & COUNTER_LINE != 0)
            }
            COUNT => vpe.timer.count(machine.cycles()),
            COMPARE => vpe.timer.compare,
            EBASE => 1 << 31 | vpe.stored(name) | tc.vpe as u32,
            // The timer is on line 7 and the counters are on line 6.
            INT_CTL => 7 << 29 | 6 << 26 | vpe.stored(name),
            USER_LOCAL => self.get(machine, number, Register::ThreadPointer),
            Name(WATCH_LO | WATCH_HI, _) => 0,
            _ if kept_bits(name).is_some() => vpe.stored(name),
            _ => {
                let own = self.read_threading(machine, number, name).filter(|_| self.cp0.family.is_multithreaded());
                own.or_else(|| self.cp0.read(number, name, &mut self.meter(machine)))?
            }
        })
    }

    fn read_threading(&mut self, machine: &mut Machine, number: usize, name: Name) -> Option<u32> {
        let tc = &self.tcs[number];
        let vpe = &self.vpes[tc.vpe];
        Some(match name {
            MVP_CONTROL => self.control,
            MVP_CONF1 | VPE_CONF1 => 0,
            VPE_CONTROL => vpe.control,
            // VPEConf1 follows, and the VPEs share their caches.
            VPE_CONF0 => 0x800f_0000 | (vpe.exclusive as u32) << XTC_SHIFT | vpe.configuration,
            YQ_MASK => vpe.stored(name),
            VPE_SCHEDULE => self.schedule,
            TC_STATUS => {
                let run_state = match tc.blocked {
                    None => 0,
                    Some(Blocked::Wait) => 1,
                    Some(Blocked::Yield(_)) => 2,
                    Some(Blocked::Cell(_)) => 3,
                };
                tc.status | run_state << 23
            }
            TC_RESTART => self.get(machine, number, Register::Pc),
            TC_HALT => tc.is_halted.into(),
            TC_CONTEXT => tc.context,
            TC_SCHEDULE => flag(STOP, tc.is_stopped) | self.cp0.read(number, name, &mut self.meter(machine))?,
            _ => return None,
        })
    }

    /// Has the TC `writer` write a register of a TC, if the board has it and models what the value asks for.
    pub(super) fn write(
        &mut self,
        machine: &mut Machine,
        writer: usize,
        number: usize,
        name: Name,
        value: u32,
    ) -> Option<()> {
        const DISABLE_COUNT: u32 = 1 << 27;
        const REVERSE_ENDIAN: u32 = 1 << 25;
        let vpe = &mut self.vpes[self.tcs[number].vpe];
        match name {
            STATUS if value & REVERSE_ENDIAN == 0 => self.write_status(machine, number, value),
            CAUSE if value & DISABLE_COUNT == 0 => vpe.cause = merge(vpe.cause, value, IV | SOFTWARE_LINES),
            COUNT => vpe.timer.set_count(value, machine.cycles()),
            COMPARE => vpe.timer.set_compare(value, machine.cycles()),
            USER_LOCAL => self.set(machine, number, Register::ThreadPointer, value),
            Name(WATCH_LO, _) if value & 7 == 0 => {}
            Name(WATCH_HI, _) | PRID => {}
            Name(CONFIG, select) => {
                if self.read(machine, number, name)? != value {
                    self.console.notice(format!("a write to Config{select} has no effect; --set changes the core"));
                }
            }
            Name(PERFORMANCE, _) => self.cp0.write(number, name, value, &mut self.meter(machine))?,
            _ => match kept_bits(name) {
                Some(0) => {}
                Some(bits) => vpe.store(name, value & bits),
                None if self.cp0.family.is_multithreaded() => {
                    self.write_threading(machine, writer, number, name, value)?
                }
                None => return None,
            },
        }
        Some(())
    }

    fn write_status(&mut self, machine: &mut Machine, number: usize, value: u32) {
        let tc = &mut self.tcs[number];
        tc.status = TC_FIELDS.iter().fold(tc.status, |status, &(mask, shift)| merge(status, value << shift, mask));
        let (vpe, index) = (&mut self.vpes[tc.vpe], tc.vpe);
        let changed = std::mem::replace(&mut vpe.status, value & VPE_STATUS) ^ value;
        if vpe.is_in_handler() && changed & (EXL | ERL) != 0 {
            vpe.exclusive = number;
        }
        if changed & FR != 0 {
            for tc in (0..self.tcs.len()).filter(|&tc| self.tcs[tc].vpe == index) {
                self.set(machine, tc, Register::WideFloat, (value & FR != 0).into());
            }
        }
    }

    fn write_threading(
        &mut self,
        machine: &mut Machine,
        writer: usize,
        number: usize,
        name: Name,
        value: u32,
    ) -> Option<()> {
        const ASID: u32 = 0xff;
        let is_master = self.vpes[self.tcs[writer].vpe].configuration & MVP != 0;
        let may_configure = is_master && self.control & VPC != 0;
        let is_own_vpe = self.tcs[writer].vpe == self.tcs[number].vpe;
        let tc = &mut self.tcs[number];
        let vpe = &mut self.vpes[tc.vpe];
        match name {
            MVP_CONTROL if is_master => (self.control, self.exclusive) = (value & (EVP | VPC), writer),
            VPE_CONTROL => {
                vpe.control = merge(vpe.control, value, TARGET | TE | GSI | YSI);
                if is_own_vpe {
                    vpe.exclusive = writer;
                }
            }
            VPE_CONF0 if is_master => {
                if vpe.configuration & VPA == 0 {
                    vpe.exclusive = (value >> XTC_SHIFT & 0xff) as usize;
                }
                vpe.configuration = value & (VPA | MVP);
            }
            TC_BIND if may_configure && (value as usize & 0xf) < self.cp0.vpes => tc.vpe = value as usize & 0xf,
            MVP_CONTROL | MVP_CONF0 | MVP_CONF1 | VPE_CONF0 | VPE_CONF1 | TC_BIND => {}
            YQ_MASK => vpe.store(name, value & 0xffff),
            VPE_SCHEDULE => {
                (self.schedule, self.cp0.is_round_robin) = (value & GPO, false);
                machine.set_policy(if value & GPO != 0 { Policy::Priority } else { Policy::Weighted });
            }
            TC_STATUS => tc.status = value & (ASID | IXMT | TKSU | ACTIVE | DYNAMIC | DIRTY | TMX | TCU),
            // What a running TC does after this is unpredictable on the chip.
            TC_RESTART if number != writer => self.restart(machine, number, value),
            TC_HALT => tc.is_halted = value & 1 != 0,
            TC_CONTEXT => tc.context = value,
            TC_SCHEDULE | TC_FEEDBACK => {
                tc.is_stopped = if name == TC_SCHEDULE { value & STOP != 0 } else { tc.is_stopped };
                self.cp0.write(number, name, value, &mut self.meter(machine))?;
            }
            _ => return None,
        }
        Some(())
    }
}
