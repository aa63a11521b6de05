//! The glue that linkers put between a call and its target.
//!
//! It is recognised by its instructions, since stripping removes the sections and symbols that would point it out.

mod mips;
mod x86;

use std::ops::Range;

use elf::abi;
use pwb_counters::{Isa, Role};
use rustc_hash::FxHashMap;

use crate::dynamic::{Dynamic, Relocation};
use crate::image::{Image, section_range};
use crate::spans::{Spans, sized};

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

pub struct Stub<'a> {
    pub range: Range<u64>,
    pub role: Role,
    pub target: Target<'a>,
}

/// What a stub leads to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target<'a> {
    /// The lazy resolver, on behalf of all entries: this is the PLT's header.
    Resolver,
    Symbol(&'a [u8]),
    /// The function at this address, or the one that the IFUNC resolver there picks.
    Address(u64),
    Unknown,
}

/// How a stub's instructions refer to its target.
enum Operand {
    Resolver,
    /// The address of the word that it jumps through.
    Slot(u64),
    /// An index into the PLT's relocations.
    Relocation(usize),
    /// An index into the dynamic symbols.
    Symbol(u32),
    Address(u64),
}

/// A stub that was recognised.
struct Decoded {
    size: u64,
    role: Role,
    operand: Operand,
}

/// Finds the stubs in `gaps`, the code that no symbol covers. The result is in order of address.
pub fn find<'a>(image: &Image<'a>, dynamic: &Dynamic<'_, 'a>, gaps: &[Range<u64>]) -> Vec<Stub<'a>> {
    let targets = Targets::new(image, dynamic);
    let got = dynamic.value(abi::DT_PLTGOT).unwrap_or(0);
    let places = if image.isa.is_mips() || image.sections.is_empty() {
        gaps.to_vec()
    } else {
        let sections: Spans<()> = SECTIONS.iter().filter_map(|name| image.section(name)).map(section_range).collect();
        gaps.iter().filter(|gap| sections.contains(gap.start)).cloned().collect()
    };

    let mut stubs = Vec::new();
    let alignment = if image.isa.is_mips() { 4 } else { 8 };
    for place in places {
        let code = image.within(&place);
        let mut offset = (place.start.wrapping_neg() % alignment) as usize;
        while offset < code.len() {
            let (address, code) = (place.start + offset as u64, &code[offset..]);
            let decoded = match image.isa {
                Isa::Mips | Isa::Mipsel => mips::decode(image, code, address),
                Isa::I386 | Isa::X86_64 => x86::decode(image.isa, code, address, got),
            };
            offset += decoded.as_ref().map_or(alignment, |decoded| decoded.size) as usize;
            stubs.extend(decoded.map(|Decoded { size, role, operand }| Stub {
                range: sized(address, size),
                role,
                target: targets.resolve(operand).unwrap_or(Target::Unknown),
            }));
        }
    }
    if !image.isa.is_mips() && image.sections.is_empty() {
        // A tail call through a pointer can look like an x86 entry, but not like a table of them.
        let tables: Spans<()> = stubs.iter().map(|stub| stub.range.clone()).collect();
        stubs.retain(|stub| tables.contains(stub.range.start.wrapping_sub(1)) || tables.contains(stub.range.end));
    }
    stubs
}

struct Targets<'d, 'a> {
    image: &'d Image<'a>,
    dynamic: &'d Dynamic<'d, 'a>,
    plt: Vec<Relocation>,
    slots: FxHashMap<u64, Relocation>,
}

impl<'d, 'a> Targets<'d, 'a> {
    fn new(image: &'d Image<'a>, dynamic: &'d Dynamic<'d, 'a>) -> Self {
        let plt = dynamic.plt_relocations();
        let all = dynamic.other_relocations().into_iter().chain(plt.iter().copied());
        Self { image, dynamic, slots: all.map(|relocation| (relocation.address, relocation)).collect(), plt }
    }

    fn resolve(&self, operand: Operand) -> Option<Target<'a>> {
        let relocation = match operand {
            Operand::Resolver => return Some(Target::Resolver),
            Operand::Address(address) => return Some(Target::Address(address)),
            Operand::Symbol(index) => return self.dynamic.symbol_name(index).map(Target::Symbol),
            Operand::Relocation(index) => self.plt.get(index)?,
            Operand::Slot(slot) => self.slots.get(&slot)?,
        };
        match relocation.symbol {
            0 => relocation.addend.or_else(|| self.image.pointer_at(relocation.address)).map(Target::Address),
            index => self.dynamic.symbol_name(index).map(Target::Symbol),
        }
    }
}
