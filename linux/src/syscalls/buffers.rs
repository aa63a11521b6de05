//! The guest's buffers for a transfer, and moving data through them a chunk at a time.

use rustix::io::Errno;

use super::Width;
use crate::call::{Call, Failure, Pointer, Reply, require};

/// The most that Linux moves in one call.
const LONGEST: u64 = 0x7fff_f000;

/// The most that passes through the kernel's memory at once. It is more than any one message of a socket.
pub const CHUNK: u64 = 1 << 18;

pub const IOV_MAX: u64 = 1024;

/// Buffers in the guest that are used as one.
pub struct Buffers {
    /// The address and length of each.
    pieces: Vec<(Pointer, u64)>,
    pub length: u64,
}

impl Buffers {
    pub fn one(buffer: Pointer, length: u64) -> Self {
        Self { pieces: vec![(buffer, length)], length: length.min(LONGEST) }
    }

    pub fn vector(call: &mut Call, vector: Pointer, count: u64) -> Reply<Self> {
        require(count <= IOV_MAX, Errno::INVAL)?;
        let words = call.read_integers(vector, call.abi.word(), 2 * count as usize)?;
        let pieces: Vec<_> = words.chunks(2).map(|piece| (Pointer(piece[0]), piece[1])).collect();
        require(pieces.iter().all(|piece| piece.1 <= Width::Long.largest(call)), Errno::INVAL)?;
        Ok(Self { length: pieces.iter().fold(0, |sum, piece| (sum + piece.1).min(LONGEST)), pieces })
    }

    /// Pairs each part of `bytes` with its address, when they lie `skipped` bytes into the buffers.
    fn pair(
        &self,
        mut skipped: u64,
        mut bytes: &mut [u8],
        mut copy: impl FnMut(u64, &mut [u8]) -> Reply<()>,
    ) -> Reply<()> {
        for &(address, length) in &self.pieces {
            let start = skipped.min(length);
            let (part, rest) = bytes.split_at_mut((length - start).min(bytes.len() as u64) as usize);
            if !part.is_empty() {
                copy(address.offset(start as usize).0, part)?;
            }
            (skipped, bytes) = (skipped - start, rest);
        }
        Ok(())
    }

    /// Stores `bytes` after the first `done`.
    pub fn fill(&self, call: &mut Call, done: u64, bytes: &mut [u8]) -> Reply<()> {
        let mut space = call.space();
        self.pair(done, bytes, |address, part| Ok(space.write(address, part)?))
    }

    /// Hands all that they hold to `write`, with how much is done, and goes on from there if it is blocked on the way.
    pub fn drain(&self, call: &mut Call, mut write: impl FnMut(&mut Call, u64, &[u8]) -> Reply<usize>) -> Reply {
        let mut done = std::mem::take(call.progress());
        let mut buffer = vec![0; self.length.saturating_sub(done).min(CHUNK) as usize];
        loop {
            let chunk = &mut buffer[..self.length.saturating_sub(done).min(CHUNK) as usize];
            let mut space = call.space();
            let gathered = self.pair(done, chunk, |address, part| Ok(space.read(address, part)?));
            match gathered.and_then(|()| write(call, done, chunk)) {
                Ok(length) if length > 0 && done + (length as u64) < self.length => done += length as u64,
                Ok(length) => return Ok(done + length as u64),
                Err(Failure::Error(_)) if done > 0 => return Ok(done),
                Err(failure) => {
                    *call.progress() = done;
                    return Err(failure);
                }
            }
        }
    }
}

/// Runs `step` on one chunk after another, given how much is done, until all is done or a step falls short.
pub fn in_chunks(total: u64, mut step: impl FnMut(u64, &mut [u8]) -> Reply<usize>) -> Reply {
    let total = total.min(LONGEST);
    let (mut buffer, mut done) = (vec![0; total.min(CHUNK) as usize], 0);
    while done < total {
        let chunk = &mut buffer[..(total - done).min(CHUNK) as usize];
        match step(done, chunk) {
            Ok(length) if length == chunk.len() => done += length as u64,
            Ok(length) => return Ok(done + length as u64),
            Err(Failure::Error(_) | Failure::Blocked) if done > 0 => break,
            Err(failure) => return Err(failure),
        }
    }
    Ok(done)
}
