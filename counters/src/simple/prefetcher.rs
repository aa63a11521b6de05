//! Callgrind's stream prefetcher, which feeds the second-level cache.

const STREAMS: usize = 8;
const PAGE_BITS: u32 = 12;
/// How many lines ahead it fetches.
const DISTANCE: i64 = 5;

#[derive(Clone, Copy, Default)]
struct Stream {
    last_line: u32,
    /// 1 or -1 after a step to a neighbouring line, else 0.
    direction: i32,
}

/// Follows one stream for each of eight consecutive pages.
#[derive(Default)]
pub(super) struct Prefetcher([Stream; STREAMS]);

impl Prefetcher {
    /// The address to fetch, if this use is at least the third in a row of neighbouring lines of `line` bytes.
    pub fn observe(&mut self, address: u64, line: u64) -> Option<u64> {
        let stream = &mut self.0[(address >> PAGE_BITS) as usize % STREAMS];
        let number = (address >> line.trailing_zeros()) as u32;
        let step = number.wrapping_sub(std::mem::replace(&mut stream.last_line, number)) as i32;
        match (step, stream.direction) {
            (0, _) => {}
            (1 | -1, 0) => stream.direction = step,
            _ if step == stream.direction => {
                return Some(address.wrapping_add_signed(i64::from(step) * DISTANCE * line as i64));
            }
            _ => stream.direction = 0,
        }
        None
    }
}
