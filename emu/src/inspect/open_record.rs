//! The record of the block that is paused in, which translated code goes on writing afterwards.
//!
//! For the model to count up to the paused instruction, the part that has run is put in front of it as a record of its
//! own. Once the block is left, the open record is made to stand for the rest only. That is done only while one hardware
//! context runs, when no count depends on where a record ends.

use pwb_counters::trace::{Chunk, Header, OperandKind};

use super::Access;
use crate::translate::Translator;

#[derive(Clone, Copy)]
pub(crate) struct OpenRecord {
    /// Where it is in the chunk. While it is open, that is the chunk's length.
    pub offset: usize,
    /// The instruction that was last visited.
    pub index: usize,
    /// How many of its instructions have been put in front of it.
    pub split: usize,
}

impl OpenRecord {
    fn header(&self, chunk: &Chunk) -> Header {
        Header(chunk.buffer[self.offset])
    }

    /// The accesses of the instruction that was last visited, if it has completed.
    pub fn accesses(&self, chunk: &Chunk, translator: &Translator, mut found: impl FnMut(Access)) {
        let operands = translator.path(self.header(chunk).path()).operands();
        for (operand, &address) in operands.iter().zip(&chunk.buffer[self.offset + 1..]) {
            let is_store = operand.kind == OperandKind::Store;
            if usize::from(operand.step) == self.index && (is_store || operand.kind == OperandKind::Load) {
                found(Access { address, size: operand.size, is_store });
            }
        }
    }

    /// Takes the record out of the chunk, leaving the instructions before the paused one in its place.
    pub fn lift(&mut self, chunk: &mut Chunk, translator: &mut Translator, words: &mut Vec<u64>) {
        let whole = self.header(chunk);
        words.clear();
        words.extend_from_slice(&chunk.buffer[self.offset..][..whole.words()]);
        if self.index > self.split {
            let prefix = translator.prefix(whole.path(), self.index);
            let (path, skipped) = translator.suffix(prefix.path(), self.split, false);
            chunk.push_record(path, &words[1 + skipped..prefix.words()]);
            self.split = self.index;
        }
    }

    /// Puts back what was lifted.
    pub fn lower(&mut self, chunk: &mut Chunk, words: &[u64]) {
        self.offset = chunk.len;
        chunk.buffer[chunk.len..][..words.len()].copy_from_slice(words);
    }

    /// Once the record is closed, takes from it what was put in front.
    pub fn close(self, chunk: &mut Chunk, translator: &mut Translator) {
        if self.split == 0 {
            return;
        }
        let header = self.header(chunk);
        let (step_count, operand_count) = {
            let path = translator.path(header.path());
            (path.step_count, path.operand_count)
        };
        if step_count == self.split {
            // It was cut short at that very instruction, so it is the last.
            chunk.len = self.offset;
            return;
        }
        let (path, skipped) = translator.suffix(header.path(), self.split, true);
        let record = &mut chunk.buffer[self.offset..];
        record[0] = Header::new(path, header.words()).0;
        record.copy_within(1 + skipped..1 + operand_count, 1);
    }
}
