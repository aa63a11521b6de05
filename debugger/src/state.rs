//! The tracked state: copies of some pieces of a guest's memory, and their hash.

use pwb_objects::{Shape, TypeId};

use crate::evaluate::{Bits, Home};
use crate::show::{Piece, dump, integer};
use crate::{Error, Expression, Guest, Radix, Value, Viewer, mistake};

/// The size of the largest thing that can be tracked, in bytes.
pub const MOST_TRACKED: u64 = 64 << 20;

/// One tracked thing, as it was at one moment.
#[derive(Clone)]
pub struct Item {
    /// What the user knows it by.
    pub label: String,
    /// None if it could not be read.
    content: Option<Content>,
}

#[derive(Clone)]
struct Content {
    address: u64,
    kind: TypeId,
    bytes: Vec<u8>,
    bits: Option<Bits>,
}

impl Content {
    fn piece(&self) -> Piece<'_> {
        Piece { kind: self.kind, bytes: &self.bytes, bits: self.bits }
    }
}

impl Item {
    /// Memory that cannot be read at present is no error.
    pub fn of(expression: &Expression, guest: &mut dyn Guest) -> Result<Self, Error> {
        Self::read(expression.to_string(), expression.evaluate(guest), guest)
    }

    /// So many bytes at an address.
    pub fn of_range(label: String, address: u64, length: u64, guest: &mut dyn Guest) -> Result<Self, Error> {
        let value = Value { kind: guest.types().add(Shape::Bytes(length)), home: Home::Memory(address) };
        Self::read(label, Ok(value), guest)
    }

    /// One that is not there at present.
    pub fn absent(label: String) -> Self {
        Self { label, content: None }
    }

    fn read(label: String, value: Result<Value, Error>, guest: &mut dyn Guest) -> Result<Self, Error> {
        let content = value.and_then(|value| {
            if value.size(guest.types())? > MOST_TRACKED {
                return mistake(format!("it is larger than the {} MiB that can be tracked", MOST_TRACKED >> 20));
            }
            let (bytes, bits) = value.read(guest, MOST_TRACKED)?;
            Ok(Content { address: value.address().unwrap_or(0), kind: value.kind, bytes, bits })
        });
        match content {
            Err(Error::Unreadable(_)) => Ok(Self::absent(label)),
            content => Ok(Self { label, content: Some(content?) }),
        }
    }

    /// The hash of its contents. Those of a bit field do not include its neighbours.
    pub fn digest(&self, is_big_endian: bool) -> [u8; 32] {
        match &self.content {
            None => [0; 32],
            Some(Content { bytes, bits: None, .. }) => blake3::hash(bytes).into(),
            Some(Content { bytes, bits: Some(bits), .. }) => {
                let value = integer(bytes, *bits, pwb_objects::Number::Unsigned, is_big_endian);
                blake3::hash(&value.unwrap_or(0).to_le_bytes()).into()
            }
        }
    }

    /// Its value on one line, which for plain bytes is only the first few.
    pub fn summary(&self, guest: &mut dyn Guest) -> String {
        let show = |content: &Content| Viewer::new(guest, Radix::Decimal).piece(content.piece(), 0, false);
        self.content.as_ref().map_or("not readable".into(), show)
    }

    /// Its place, value and bytes.
    pub fn dump(&self, guest: &mut dyn Guest) -> String {
        let Some(Content { address, kind, bytes, .. }) = &self.content else {
            return format!("{} is not readable", self.label);
        };
        let is_plain = matches!(guest.types()[*kind], Shape::Bytes(_));
        let value = if is_plain { String::new() } else { format!(" = {}", self.summary(guest)) };
        format!("{}{value}{}", self.label, dump(*address, bytes, bytes.len() as u64))
    }
}

/// All that is tracked, as it was at one moment.
#[derive(Clone, Default)]
pub struct State {
    /// In the order in which they are hashed.
    pub items: Vec<Item>,
}

impl State {
    /// Sixteen hexadecimal digits, which depend on the contents and their order but not on their addresses.
    pub fn hash(&self, is_big_endian: bool) -> String {
        let digests: Vec<u8> = self.items.iter().flat_map(|item| item.digest(is_big_endian)).collect();
        blake3::hash(&digests).to_hex()[..16].into()
    }

    /// What differs from an older state, as `queue.count: 1 -> 2`. After `most` lines comes one that says so.
    pub fn changes_since(&self, older: &Self, most: usize, guest: &mut dyn Guest) -> Vec<String> {
        let before: rustc_hash::FxHashMap<_, _> = older.items.iter().map(|item| (&item.label, item)).collect();
        let mut lines = Vec::new();
        for item in &self.items {
            let label = &item.label;
            match (before.get(label).map(|old| &old.content), &item.content) {
                _ if lines.len() > most => break,
                (None, _) => lines.push(format!("{label} is new")),
                (Some(None), None) => {}
                (Some(Some(old)), Some(new)) if old.bytes == new.bytes => {}
                (Some(Some(old)), Some(new)) if old.bytes.len() == new.bytes.len() => {
                    let pair = [Piece { kind: new.kind, ..old.piece() }, new.piece()];
                    Viewer::new(guest, Radix::Decimal).differences(label, pair, 0, (&mut lines, most + 1));
                }
                (Some(Some(_)), Some(new)) => lines.push(format!("{label} now has {} bytes", new.bytes.len())),
                (Some(None), Some(_)) => lines.push(format!("{label} has become readable")),
                (Some(Some(_)), None) => lines.push(format!("{label} is no longer readable")),
            }
        }
        if lines.len() > most {
            lines.splice(most.., ["and more".into()]);
        }
        lines
    }
}
