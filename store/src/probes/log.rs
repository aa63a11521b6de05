//! Keeps the hits of a run in a temporary file until it is stored, so that memory does not grow with their number.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::sync::Arc;

use super::{Clocks, Hit, MOST_VALUES, Number, Span};

const BUFFER_BYTES: usize = 1 << 16;

/// A hit starts with this many words: the ids, a tag for each part that may be missing, and the clocks.
const FIXED_WORDS: usize = 6;
const HAS_SPAN: u64 = 1 << 63;
/// Where the tags of the values start in the second word. Each has two bits.
const TAGS: usize = 32;

/// Hits that have been written.
#[derive(Clone, Debug, Default)]
pub struct HitLog {
    file: Option<Arc<File>>,
    count: u64,
    /// The tags of all of them, or-ed together.
    tags: u64,
}

/// Writes a [`HitLog`].
#[derive(Default)]
pub struct HitWriter {
    file: Option<BufWriter<File>>,
    count: u64,
    tags: u64,
}

impl HitWriter {
    /// Adds a hit.
    pub fn push(&mut self, hit: &Hit) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile()?)),
        };
        let Clocks { instructions, cycles, thread_instructions, thread_cycles } = hit.clocks;
        let (mut rest, mut length, mut tags) = ([[0; _]; 3 + MOST_VALUES], 0, u64::from(hit.probe));
        let mut add = |tag: u64, word: u64| {
            (rest[length], tags) = (word.to_ne_bytes(), tags | tag);
            length += 1;
        };
        if let Some(span) = hit.span {
            [span.instructions, span.cycles, span.elapsed].into_iter().for_each(|word| add(HAS_SPAN, word));
        }
        for (nth, value) in hit.values.iter().enumerate() {
            match *value {
                Number::Missing => {}
                Number::Integer(integer) => add(1 << (TAGS + 2 * nth), integer as u64),
                Number::Real(real) => add(2 << (TAGS + 2 * nth), real.to_bits()),
            }
        }
        let ids = u64::from(hit.pid) << 32 | u64::from(hit.tid);
        let fixed: [_; FIXED_WORDS] = [ids, tags, instructions, cycles, thread_instructions, thread_cycles];
        (self.count, self.tags) = (self.count + 1, self.tags | tags);
        file.write_all(fixed.map(u64::to_ne_bytes).as_flattened())?;
        file.write_all(rest[..length].as_flattened())
    }

    /// Ends the writing.
    pub fn finish(self) -> io::Result<HitLog> {
        let file = self.file.map(BufWriter::into_inner).transpose()?.map(Arc::new);
        Ok(HitLog { file, count: self.count, tags: self.tags })
    }
}

impl HitLog {
    /// Whether any hit has a span, and each of the values.
    pub(super) fn parts(&self) -> (bool, [bool; MOST_VALUES]) {
        (self.tags & HAS_SPAN != 0, std::array::from_fn(|nth| self.tags >> (TAGS + 2 * nth) & 3 != 0))
    }

    pub(super) fn read(&self) -> impl Iterator<Item = io::Result<Hit>> {
        self.file.iter().flat_map(|file| {
            let mut reader = BufReader::with_capacity(BUFFER_BYTES, &**file);
            let failure = reader.rewind().err().map(Err);
            failure.into_iter().chain((0..self.count).map(move |_| read_hit(&mut reader)))
        })
    }
}

fn read_words<const COUNT: usize>(reader: &mut impl Read) -> io::Result<[u64; COUNT]> {
    let mut words = [[0; size_of::<u64>()]; COUNT];
    reader.read_exact(words.as_flattened_mut())?;
    Ok(words.map(u64::from_ne_bytes))
}

fn read_hit(reader: &mut impl Read) -> io::Result<Hit> {
    let [ids, tags, instructions, cycles, thread_instructions, thread_cycles] = read_words::<FIXED_WORDS>(reader)?;
    let span = (tags & HAS_SPAN != 0).then(|| read_words(reader)).transpose()?;
    let mut values = [Number::Missing; MOST_VALUES];
    for (nth, value) in values.iter_mut().enumerate() {
        *value = match tags >> (TAGS + 2 * nth) & 3 {
            0 => Number::Missing,
            1 => Number::Integer(read_words::<1>(reader)?[0] as i64),
            _ => Number::Real(f64::from_bits(read_words::<1>(reader)?[0])),
        };
    }
    Ok(Hit {
        probe: tags as u32,
        pid: (ids >> 32) as u32,
        tid: ids as u32,
        clocks: Clocks { instructions, cycles, thread_instructions, thread_cycles },
        values,
        span: span.map(|[instructions, cycles, elapsed]| Span { instructions, cycles, elapsed }),
    })
}
