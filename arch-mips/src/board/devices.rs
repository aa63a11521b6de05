//! The devices: a UART, the inputs of `yield` with their timer, and the ITC cells.

use pwb_counters::trace::{OperandKind, Step};
use pwb_emu::{BadAccess, Machine};

use super::console::Stream;
use super::exceptions::ThreadFault;
use super::itc::{CELLS, Cell, Gate};
use super::state::{Blocked, DIRTY, GSI, flag};
use super::{Board, Done};
use crate::decode::Class;

/// Where a Malta board has its first 16550, with one byte for each register.
const UART: u64 = 0xb800_03f8;
const UART_END: u64 = UART + 8;
const ITC: u64 = 0xbe00_0000;
const CELL_SIZE: u64 = 128;
const ITC_END: u64 = ITC + CELL_SIZE * CELLS as u64;
const YIELD_TIMER: u64 = 0xbf10_0000;
const YIELD_INPUTS: u64 = YIELD_TIMER + 4;

const TIMER_INPUT: u32 = 1;

pub struct Devices {
    /// The cycle from which the timer's input is high.
    pub timer_due: Option<u64>,
    /// The inputs that the program drives itself.
    driven: u32,
    /// What was last written to each register of the UART, and then to its divisor.
    uart: [u8; 10],
    cells: [Cell; CELLS],
}

impl Devices {
    pub fn new() -> Self {
        Self { timer_due: None, driven: 0, uart: [0; 10], cells: std::array::from_fn(Cell::new) }
    }

    /// The inputs of `yield` that are high.
    pub fn inputs(&self, now: u64) -> u32 {
        self.driven | flag(TIMER_INPUT, self.timer_due.is_some_and(|due| due <= now))
    }
}

impl Board {
    /// Carries out a load or store that memory has refused, if it is for a device.
    pub(super) fn access_device(&mut self, machine: &mut Machine, tc: usize, step: &Step, bad: BadAccess) -> Done {
        let address = bad.address;
        if !matches!(address, UART..UART_END | ITC..ITC_END | YIELD_TIMER | YIELD_INPUTS) {
            return Err(bad.into());
        }
        let (size, is_signed) = self.plain_access(step).ok_or_else(|| self.unsupported(step))?;
        let (op, unused) = (self.decoder.op(&step.bytes, step.compressed), 32 - 8 * u32::from(size));
        let stored = (op.class == Class::Store).then(|| self.get(machine, tc, op.inputs[0].register()) & !0 >> unused);
        let value = match (address, stored) {
            (UART..UART_END, _) => self.access_uart((address - UART) as usize, stored)?,
            (ITC..ITC_END, _) => match self.access_cell(tc, address - ITC, stored)? {
                Some(value) => value,
                None => return Ok(()),
            },
            (YIELD_TIMER, None) => self.devices.timer_due.map_or(0, |due| due.saturating_sub(machine.cycles()) as u32),
            (YIELD_TIMER, Some(cycles)) => {
                self.devices.timer_due = (cycles != 0).then(|| machine.cycles() + u64::from(cycles));
                0
            }
            (_, stored) => {
                self.devices.driven = stored.map_or(self.devices.driven, |inputs| inputs & 0xffff & !TIMER_INPUT);
                self.devices.inputs(machine.cycles())
            }
        };
        let value = if is_signed { ((value << unused) as i32 >> unused) as u32 } else { value & !0 >> unused };
        self.set(machine, tc, op.result.register(), value);
        let kind = if stored.is_some() { OperandKind::Store } else { OperandKind::Load };
        machine.complete(Some((kind, size, address)));
        Ok(())
    }

    /// The size of a load or store of one general register, and whether its sign is extended. The low bits of the
    /// opcode mean the same in both encodings.
    fn plain_access(&self, step: &Step) -> Option<(u16, bool)> {
        let opcode = match step.compressed {
            true => u32::from(self.decoder.half(&step.bytes, step.bytes.len() / 2 - 1) >> 11).checked_sub(16)?,
            false => self.decoder.word(&step.bytes).opcode().checked_sub(32)?,
        };
        match opcode {
            0 | 1 | 3 => Some((opcode as u16 + 1, true)),
            4 | 5 | 8 | 9 | 11 => Some((opcode as u16 % 4 + 1, false)),
            _ => None,
        }
    }

    /// It sends at once, never receives, and raises no interrupt.
    fn access_uart(&mut self, offset: usize, stored: Option<u32>) -> Done<u32> {
        const DATA: usize = 0;
        const INTERRUPT_ID: usize = 2;
        const LINE_CONTROL: usize = 3;
        const LINE_STATUS: usize = 5;
        const DIVISOR: usize = 8;
        let uart = &mut self.devices.uart;
        let register = if offset < 2 && uart[LINE_CONTROL] & 0x80 != 0 { DIVISOR + offset } else { offset };
        match (register, stored) {
            (DATA, Some(byte)) => self.console.write(Stream::Output, &[byte as u8])?,
            (_, Some(byte)) => uart[register] = byte as u8,
            (INTERRUPT_ID, None) => return Ok(1),
            (LINE_STATUS, None) => return Ok(0x60),
            (_, None) => {}
        }
        Ok(uart[register].into())
    }

    /// Gives nothing if the TC has to wait. It then tries again after the next access to the cell.
    fn access_cell(&mut self, tc: usize, offset: u64, stored: Option<u32>) -> Done<Option<u32>> {
        let (number, view) = ((offset / CELL_SIZE) as usize, (offset % CELL_SIZE / 8) as u32);
        let cell = &mut self.devices.cells[number];
        let is_intercepted = self.vpes[self.tcs[tc].vpe].control & GSI != 0 && self.tcs[tc].has(DIRTY);
        let result = match stored {
            Some(word) => cell.store(view, word).map(|()| 0),
            None => cell.load(view),
        };
        match result {
            Err(Gate::Traps) => return Err(ThreadFault::GatingStorage.into()),
            Err(Gate::Blocks) if is_intercepted => return Err(ThreadFault::GatingScheduler.into()),
            Err(Gate::Blocks) => self.tcs[tc].blocked = Some(Blocked::Cell(number)),
            Ok(_) => {
                for tc in &mut self.tcs {
                    tc.blocked.take_if(|blocked| *blocked == Blocked::Cell(number));
                }
            }
        }
        Ok(result.ok())
    }
}
