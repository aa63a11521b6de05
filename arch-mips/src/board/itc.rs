//! The cells through which TCs pass words and wait for each other.

use std::collections::VecDeque;

use super::state::flag;

pub const CELLS: usize = 16;
/// The first cells are queues, and the rest are semaphores.
const QUEUES: usize = 8;
const DEPTH: usize = 4;

// The tag.
const EMPTY: u32 = 1;
const FULL: u32 = 1 << 1;
const TRAP: u32 = 1 << 16;
const IS_QUEUE: u32 = 1 << 17;

// The views, by bits 6:3 of the address.
const BYPASS: u32 = 0;
const CONTROL: u32 = 1;
const QUEUE: u32 = 2;
const TRY_QUEUE: u32 = 3;
const SEMAPHORE: u32 = 4;
const TRY_SEMAPHORE: u32 = 5;

/// Why an access did not happen.
#[derive(Debug, PartialEq, Eq)]
pub enum Gate {
    Blocks,
    Traps,
}

enum Contents {
    Queue(VecDeque<u32>),
    Semaphore(u16),
}

pub struct Cell {
    contents: Contents,
    traps: bool,
}

impl Cell {
    pub fn new(number: usize) -> Self {
        let contents = if number < QUEUES { Contents::Queue(VecDeque::new()) } else { Contents::Semaphore(0) };
        Self { contents, traps: false }
    }

    pub fn load(&mut self, view: u32) -> Result<u32, Gate> {
        let trap = flag(TRAP, self.traps);
        Ok(match (view, &mut self.contents) {
            (QUEUE.., _) if self.traps => return Err(Gate::Traps),
            (BYPASS, Contents::Queue(words)) => words.front().copied().unwrap_or_default(),
            (BYPASS, Contents::Semaphore(value)) => (*value).into(),
            (CONTROL, Contents::Queue(words)) => {
                let level = flag(EMPTY, words.is_empty()) | flag(FULL, words.len() == DEPTH);
                DEPTH.ilog2() << 28 | (words.len() as u32) << 18 | IS_QUEUE | trap | level
            }
            (CONTROL, Contents::Semaphore(_)) => trap,
            (QUEUE, Contents::Queue(words)) => words.pop_front().ok_or(Gate::Blocks)?,
            (TRY_QUEUE, Contents::Queue(words)) => words.pop_front().unwrap_or_default(),
            (SEMAPHORE, Contents::Semaphore(0)) => return Err(Gate::Blocks),
            (SEMAPHORE | TRY_SEMAPHORE, Contents::Semaphore(value)) => {
                std::mem::replace(value, value.saturating_sub(1)).into()
            }
            _ => 0,
        })
    }

    pub fn store(&mut self, view: u32, word: u32) -> Result<(), Gate> {
        match (view, &mut self.contents) {
            (QUEUE.., _) if self.traps => return Err(Gate::Traps),
            (BYPASS, Contents::Queue(words)) => words.back_mut().into_iter().for_each(|newest| *newest = word),
            (CONTROL, contents) => {
                self.traps = word & TRAP != 0;
                if let (Contents::Queue(words), EMPTY) = (contents, word & EMPTY) {
                    words.clear();
                }
            }
            (QUEUE | TRY_QUEUE, Contents::Queue(words)) if words.len() < DEPTH => words.push_back(word),
            (QUEUE, Contents::Queue(_)) => return Err(Gate::Blocks),
            (SEMAPHORE | TRY_SEMAPHORE, Contents::Semaphore(value)) => *value = value.saturating_add(1),
            _ => {}
        }
        Ok(())
    }
}
