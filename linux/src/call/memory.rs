//! Reading and writing the caller's memory, in its byte order.

use pwb_emu::{PAGE_SIZE, Space};

use super::{Call, Pointer, Reply};
use crate::abi::{Encoding, Field, Layout};

/// A structure that has been read from the guest.
pub struct Record {
    layout: Layout,
    encoding: Encoding,
    bytes: Vec<u8>,
}

impl Record {
    /// A member, or 0 if this architecture lacks it.
    pub fn unsigned(&self, field: Field) -> u64 {
        self.encoding.unsigned(self.member(field))
    }

    pub fn signed(&self, field: Field) -> i64 {
        self.encoding.signed(self.member(field))
    }

    fn member(&self, field: Field) -> &[u8] {
        self.layout.find(field).map_or(&[], |(offset, size)| &self.bytes[offset..][..size])
    }
}

impl Call<'_> {
    pub fn space(&mut self) -> Space<'_> {
        let id = self.process().memory.borrow().id;
        self.machine.memory().space(id)
    }

    /// The caller bounds `length`.
    pub fn read_bytes(&mut self, from: Pointer, length: usize) -> Reply<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.space().read(from.0, &mut bytes)?;
        Ok(bytes)
    }

    pub fn write_bytes(&mut self, to: Pointer, bytes: &[u8]) -> Reply<()> {
        Ok(self.space().write(to.0, bytes)?)
    }

    /// A string without its terminator, or `None` if there is none within `limit` bytes.
    pub fn read_string(&mut self, from: Pointer, limit: usize) -> Reply<Option<Vec<u8>>> {
        const STEP: u64 = PAGE_SIZE / 16;
        let mut string = Vec::new();
        while string.len() < limit {
            let next = from.offset(string.len());
            let piece = self.read_bytes(next, ((STEP - next.0 % STEP) as usize).min(limit - string.len()))?;
            let end = piece.iter().position(|&byte| byte == 0);
            string.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Ok(Some(string));
            }
        }
        Ok(None)
    }

    pub fn read_integer(&mut self, from: Pointer, size: usize) -> Reply<u64> {
        Ok(self.abi.encoding().unsigned(&self.read_bytes(from, size)?))
    }

    /// An array of `count` unsigned integers of `size` bytes. The caller bounds `count`.
    pub fn read_integers(&mut self, from: Pointer, size: usize, count: usize) -> Reply<Vec<u64>> {
        let encoding = self.abi.encoding();
        Ok(self.read_bytes(from, size * count)?.chunks(size).map(|bytes| encoding.unsigned(bytes)).collect())
    }

    /// Two signed integers of `size` bytes, as in a time.
    pub fn read_pair(&mut self, from: Pointer, size: usize) -> Reply<(i64, i64)> {
        let (encoding, bytes) = (self.abi.encoding(), self.read_bytes(from, 2 * size)?);
        Ok((encoding.signed(&bytes[..size]), encoding.signed(&bytes[size..])))
    }

    pub fn write_integers(&mut self, to: Pointer, size: usize, values: &[u64]) -> Reply<()> {
        self.write_bytes(to, &self.abi.encoding().integers(size, values))
    }

    pub fn write_words(&mut self, to: Pointer, values: &[u64]) -> Reply<()> {
        self.write_integers(to, self.abi.word(), values)
    }

    pub fn read_structure(&mut self, from: Pointer, layout: Layout) -> Reply<Record> {
        Ok(Record { layout, encoding: self.abi.encoding(), bytes: self.read_bytes(from, layout.size())? })
    }

    pub fn write_structure(&mut self, to: Pointer, layout: Layout, value: impl Fn(Field) -> u64) -> Reply<()> {
        self.write_bytes(to, &self.abi.encoding().structure(layout, value))
    }
}
