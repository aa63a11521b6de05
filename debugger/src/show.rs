//! Values as text, and the differences between two values of one type.

use std::ffi::CStr;

use pwb_objects::{Number, Shape, TypeId};

use crate::evaluate::{Bits, Home};
use crate::{Error, Guest, Value};

/// Real records are nowhere near this deep in each other. A damaged one may contain itself.
pub(crate) const DEEPEST: usize = 16;
/// What one value may show.
const MOST_PARTS: usize = 2000;
const MOST_ELEMENTS: usize = 200;
const MOST_BYTES: u64 = 1 << 20;
const MOST_DUMPED: usize = 4096;
/// So many equal elements in a row are shown as one.
const SHORTEST_RUN: usize = 8;

/// How integers are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Radix {
    Decimal,
    Hexadecimal,
}

/// The integer in some bits of `bytes`, if they are all there.
pub(crate) fn integer(bytes: &[u8], (before, width): Bits, number: Number, is_big_endian: bool) -> Option<i128> {
    let bit = |index: u64| {
        let byte = bytes.get((index / 8) as usize)?;
        Some(u128::from(byte >> if is_big_endian { 7 - index % 8 } else { index % 8 } & 1))
    };
    let unused = 128_u64.checked_sub(width).filter(|_| width > 0)?;
    let from_top = |rank: u64| before + if is_big_endian { rank } else { width - 1 - rank };
    let value = (0..width).try_fold(0, |value: u128, rank| Some(value << 1 | bit(from_top(rank))?))?;
    let is_signed = matches!(number, Number::Signed | Number::SignedCharacter);
    Some(if is_signed { (value << unused) as i128 >> unused } else { value as i128 })
}

/// Something of a type, at the start of some bytes that may end too soon.
#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
    pub kind: TypeId,
    pub bytes: &'a [u8],
    pub bits: Option<Bits>,
}

impl<'a> Piece<'a> {
    fn part(&self, kind: TypeId, offset: u64, bits: Option<Bits>) -> Self {
        Self { kind, bytes: self.bytes.get(offset as usize..).unwrap_or_default(), bits }
    }

    fn first(&self, size: u64) -> &'a [u8] {
        self.bytes.get(..size as usize).unwrap_or(self.bytes)
    }
}

/// Makes text of a guest's values.
pub struct Viewer<'a> {
    guest: &'a mut dyn Guest,
    radix: Radix,
    /// How many more parts it shows.
    room: usize,
}

impl<'a> Viewer<'a> {
    /// One that has shown nothing yet.
    pub fn new(guest: &'a mut dyn Guest, radix: Radix) -> Self {
        Self { guest, radix, room: MOST_PARTS }
    }

    /// Bytes take a line for each sixteen, which starts on the next. Anything else is one line.
    pub fn value(mut self, value: Value) -> Result<String, Error> {
        match (self.guest.types()[value.kind].clone(), value.home) {
            (Shape::Pointer(target), Home::Computed(address)) => Ok(self.pointer(target, address as u64, true)),
            (_, Home::Computed(number @ 10..)) if self.radix == Radix::Decimal => Ok(format!("{number} ({number:#x})")),
            (_, Home::Computed(number)) => Ok(self.number(number, 64, Number::Signed)),
            (Shape::Function, Home::Memory(address)) => Ok(self.pointer(value.kind, address, true)),
            (shape, _) => {
                let (bytes, bits) = value.read(self.guest, MOST_BYTES)?;
                Ok(match (shape, value.home) {
                    (Shape::Bytes(size), Home::Memory(address)) => dump(address, &bytes, size),
                    _ => self.piece(Piece { kind: value.kind, bytes: &bytes, bits }, 0, true),
                })
            }
        }
    }

    /// With `is_current` the bytes are the guest's as they are now, so the strings that they point to can be shown.
    pub(crate) fn piece(&mut self, piece: Piece, depth: usize, is_current: bool) -> String {
        let size = self.guest.types().size(piece.kind).unwrap_or(0);
        let (is_big_endian, bits) = (self.guest.is_big_endian(), piece.bits.unwrap_or((0, size.saturating_mul(8))));
        let read = |number| integer(piece.bytes, bits, number, is_big_endian);
        self.room = self.room.saturating_sub(1);
        let text = match self.guest.types()[piece.kind].clone() {
            _ if depth > DEEPEST => None,
            Shape::Number(Number::Real, 4) => {
                read(Number::Unsigned).map(|it| format!("{:?}", f32::from_bits(it as u32)))
            }
            Shape::Number(Number::Real, 8) => {
                read(Number::Unsigned).map(|it| format!("{:?}", f64::from_bits(it as u64)))
            }
            Shape::Number(Number::Real, _) | Shape::Bytes(_) => Some(format!("<{}>", hex(piece.first(size.min(64))))),
            Shape::Number(number, _) => read(number).map(|value| self.number(value, bits.1, number)),
            Shape::Enumeration(names, number, _) => read(number).map(|value| {
                let named = names.into_iter().find(|&(_, known)| known == value);
                named.map_or_else(|| self.number(value, bits.1, Number::Signed), |(name, _)| name)
            }),
            Shape::Pointer(target) => read(Number::Unsigned).map(|it| self.pointer(target, it as u64, is_current)),
            Shape::Array(element, _) if self.is_text(element) => {
                let (text, is_whole) = (quoted(piece.first(size)), piece.bytes.len() as u64 >= size);
                Some(if is_whole || text.ends_with('.') { text } else { text + "..." })
            }
            Shape::Array(..) | Shape::Record(..) => Some(self.list(piece, depth, is_current)),
            Shape::Unknown | Shape::Function | Shape::Alias(_) => None,
        };
        text.unwrap_or_else(|| "...".into())
    }

    fn is_text(&mut self, element: TypeId) -> bool {
        self.radix == Radix::Decimal && self.guest.types()[element] == Shape::Number(Number::SignedCharacter, 1)
    }

    fn number(&self, value: i128, width: u64, number: Number) -> String {
        match (number, value) {
            _ if self.radix == Radix::Hexadecimal => format!("{:#x}", value as u128 & u128::MAX >> (128 - width)),
            (Number::Boolean, 0 | 1) => (value == 1).to_string(),
            (Number::SignedCharacter, 32..127) => format!("{value} '{}'", (value as u8).escape_ascii()),
            (Number::Unsigned, _) => (value as u128).to_string(),
            _ => value.to_string(),
        }
    }

    fn pointer(&mut self, target: TypeId, address: u64, is_current: bool) -> String {
        let remark = if self.guest.types()[target] == Shape::Function {
            self.guest.function_at(address).map(|name| format!(" <{name}>"))
        } else if is_current && self.is_text(target) {
            let byte_at = |offset| {
                let mut byte = [0];
                self.guest.read(address.wrapping_add(offset), &mut byte).ok().map(|()| byte[0])
            };
            let bytes: Vec<u8> = (0..=MOST_ELEMENTS as u64).map_while(byte_at).collect();
            let text = CStr::from_bytes_until_nul(&bytes).map_or(&*bytes, CStr::to_bytes);
            (!bytes.is_empty()).then(|| format!(" {}", quoted(text)))
        } else {
            None
        };
        format!("{address:#x}{}", remark.unwrap_or_default())
    }

    /// The members of a record or the elements of an array, each with what leads to it in an expression.
    fn parts<'p>(&mut self, piece: Piece<'p>) -> Box<dyn Iterator<Item = (Selector, Piece<'p>)> + 'p> {
        match self.guest.types()[piece.kind].clone() {
            Shape::Record(members, _) => Box::new(members.into_iter().map(move |it| {
                let part = piece.part(it.kind, it.bit_offset / 8, it.bits.map(|width| (it.bit_offset % 8, width)));
                (it.name.map_or(Selector::Anonymous, Selector::Member), part)
            })),
            Shape::Array(element, length) => {
                let stride = self.guest.types().size(element).unwrap_or(0);
                let there = (piece.bytes.len() as u64).checked_div(stride).map_or(0, |whole| length.min(whole + 1));
                Box::new(
                    (0..there).map(move |index| (Selector::Index(index), piece.part(element, index * stride, None))),
                )
            }
            _ => Box::new(std::iter::empty()),
        }
    }

    fn list(&mut self, piece: Piece, depth: usize, is_current: bool) -> String {
        let (mut parts, mut texts) = (self.parts(piece).peekable(), Vec::new());
        while let Some((selector, part)) = parts.next() {
            if self.room == 0 || (texts.len() >= MOST_ELEMENTS && matches!(selector, Selector::Index(_))) {
                texts.push("...".into());
                break;
            }
            let (text, size) =
                (self.piece(part, depth + 1, is_current), self.guest.types().size(part.kind).unwrap_or(0));
            let is_repeat = |(selector, next): &(Selector, Piece)| {
                matches!(selector, Selector::Index(_)) && next.first(size) == part.first(size)
            };
            match (selector, 1 + std::iter::from_fn(|| parts.next_if(is_repeat)).count()) {
                (Selector::Member(name), _) => texts.push(format!("{name} = {text}")),
                (_, run @ SHORTEST_RUN..) => texts.push(format!("{text} <{run} times>")),
                (_, run) => texts.extend(vec![text; run]),
            }
        }
        format!("{{{}}}", texts.join(", "))
    }

    /// Adds a line for each innermost part that differs, until there are `most`.
    pub(crate) fn differences(
        &mut self,
        path: &str,
        pair: [Piece; 2],
        depth: usize,
        (lines, most): (&mut Vec<String>, usize),
    ) {
        let [old, new] = pair;
        match self.guest.types()[new.kind].clone() {
            Shape::Array(element, _) if self.is_text(element) => {}
            Shape::Array(..) | Shape::Record(..) if depth < DEEPEST => {
                for ((selector, old), (_, new)) in self.parts(old).zip(self.parts(new)) {
                    let size = new.bits.map_or(self.guest.types().size(new.kind).unwrap_or(0), |(before, width)| {
                        before.saturating_add(width).div_ceil(8)
                    });
                    if lines.len() < most && old.first(size) != new.first(size) {
                        self.differences(&selector.after(path), [old, new], depth + 1, (lines, most));
                    }
                }
                return;
            }
            Shape::Bytes(size) => {
                let words = old.first(size).chunks(4).zip(new.first(size).chunks(4)).enumerate();
                let changed = words.filter(|(_, (old, new))| old != new).take(most.saturating_sub(lines.len()));
                let word = |bytes: &[u8]| {
                    integer(bytes, (0, 8 * bytes.len() as u64), Number::Unsigned, self.guest.is_big_endian())
                };
                let line = |(index, (old, new))| {
                    Some(format!("{path} +{}: {:#x} -> {:#x}", 4 * index, word(old)?, word(new)?))
                };
                return lines.extend(changed.filter_map(line));
            }
            _ => {}
        }
        let [old, new] = pair.map(|piece| self.piece(piece, depth, false));
        lines.extend((old != new).then(|| format!("{path}: {old} -> {new}")));
    }
}

enum Selector {
    Member(String),
    Anonymous,
    Index(u64),
}

impl Selector {
    fn after(&self, path: &str) -> String {
        let is_loose = path.starts_with(['*', '&']) || (path.contains('@') && !path.starts_with('('));
        let path = if is_loose { format!("({path})") } else { path.into() };
        match self {
            Self::Member(name) => format!("{path}.{name}"),
            Self::Anonymous => path,
            Self::Index(index) => format!("{path}[{index}]"),
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(" ")
}

/// As a C string, without the zeros at its end.
fn quoted(bytes: &[u8]) -> String {
    let length = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    format!(
        "\"{}\"{}",
        bytes[..length.min(MOST_ELEMENTS)].escape_ascii(),
        if length > MOST_ELEMENTS { "..." } else { "" }
    )
}

/// The first bytes of `size`, sixteen to a line. Each line starts with a line break.
pub(crate) fn dump(address: u64, bytes: &[u8], size: u64) -> String {
    let line = |(index, bytes): (usize, &[u8])| {
        let letter = |&byte: &u8| if byte.is_ascii_graphic() || byte == b' ' { byte as char } else { '.' };
        let letters = String::from_iter(bytes.iter().map(letter));
        format!("\n  {:#010x}  {:<47}  {letters}", address.wrapping_add(16 * index as u64), hex(bytes))
    };
    let shown = &bytes[..bytes.len().min(MOST_DUMPED)];
    let rest =
        Some(size - shown.len() as u64).filter(|&rest| rest > 0).map(|rest| format!("\n  and {rest} more bytes"));
    shown.chunks(16).enumerate().map(line).chain(rest).collect()
}
