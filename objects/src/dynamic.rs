//! What the dynamic linker reads. It is all found through `PT_DYNAMIC`, so it survives any stripping.

use elf::abi;
use elf::dynamic::Dyn;
use elf::endian::AnyEndian;
use elf::relocation::{Rel, Rela};
use elf::symbol::SymbolTable;

use crate::image::{Image, short_string};
use crate::spans::sized;

/// The dynamic section; empty in a static program.
pub struct Dynamic<'i, 'a> {
    image: &'i Image<'a>,
    entries: Vec<Dyn>,
    /// The symbols. Nothing states their number, so this runs on to the end of the segment.
    pub symbols: SymbolTable<'a, AnyEndian>,
    pub strings: &'a [u8],
}

/// A word that is filled in when the program starts, or at the first call through it.
#[derive(Clone, Copy)]
pub struct Relocation {
    pub address: u64,
    /// Its index in the dynamic symbols, or 0.
    pub symbol: u32,
    /// Absent when the word itself holds it.
    pub addend: Option<u64>,
}

impl<'i, 'a> Dynamic<'i, 'a> {
    pub fn read(image: &'i Image<'a>) -> Self {
        let bytes = image.segment(abi::PT_DYNAMIC).map_or(&[][..], |segment| image.at(segment.p_vaddr));
        let entries = image.table::<Dyn>(bytes).iter().take_while(|entry| entry.d_tag != abi::DT_NULL).collect();
        let mut dynamic = Self { image, entries, symbols: image.table(&[]), strings: &[] };
        dynamic.symbols = image.table(dynamic.value(abi::DT_SYMTAB).map_or(&[], |address| image.at(address)));
        dynamic.strings = dynamic.array(abi::DT_STRTAB, abi::DT_STRSZ);
        dynamic
    }

    pub fn values(&self, tag: i64) -> impl Iterator<Item = u64> {
        self.entries.iter().filter(move |entry| entry.d_tag == tag).map(Dyn::d_val)
    }

    pub fn value(&self, tag: i64) -> Option<u64> {
        self.values(tag).next()
    }

    fn array(&self, address_tag: i64, size_tag: i64) -> &'a [u8] {
        let array = self.value(address_tag).zip(self.value(size_tag));
        array.map_or(&[], |(address, size)| self.image.within(&sized(address, size)))
    }

    pub fn symbol_name(&self, index: u32) -> Option<&'a [u8]> {
        short_string(self.strings, self.symbols.get(index as usize).ok()?.st_name.into())
    }

    /// The number of symbols, which the hash tables give away.
    pub fn symbol_count(&self) -> usize {
        let chains = || self.image.word_at(self.value(abi::DT_HASH)?.checked_add(4)?).map(u64::from);
        self.value(abi::DT_MIPS_SYMTABNO.into()).or_else(chains).or_else(|| self.count_gnu_hashed()).unwrap_or(0)
            as usize
    }

    /// The last symbol ends the chain of the highest bucket, and is marked by an odd hash.
    fn count_gnu_hashed(&self) -> Option<u64> {
        let table = self.image.at(self.value(abi::DT_GNU_HASH)?);
        let mut header = self.image.words(table).map(|word| word as usize);
        let (buckets, first_hashed, filter_size) = (header.next()?, header.next()?, header.next()?);
        let after_filter = table.get(16 + filter_size * self.image.isa.pointer_size()..)?;
        let (buckets, chains) = after_filter.split_at_checked(buckets * 4)?;
        let last_chain = self.image.words(buckets).max()? as usize;
        let chain = chains.get(last_chain.checked_sub(first_hashed)? * 4..)?;
        Some((last_chain + self.image.words(chain).position(|hash| hash & 1 != 0)? + 1) as u64)
    }

    /// Whether a symbol is kept only for old programs: `name@VERSION`, as against `name@@VERSION`.
    pub fn obsolete_test(&self) -> impl Fn(usize) -> bool {
        let versions = self.value(abi::DT_VERSYM);
        move |index| {
            let version = versions.and_then(|table| self.image.half_at(table.wrapping_add(2 * index as u64)));
            version.is_some_and(|version| version & abi::VER_NDX_HIDDEN != 0)
        }
    }

    /// The relocations of the PLT, in the order by which its entries refer to them.
    pub fn plt_relocations(&self) -> Vec<Relocation> {
        let with_addends = self.value(abi::DT_PLTREL) == Some(abi::DT_RELA as u64);
        self.parse_relocations(self.array(abi::DT_JMPREL, abi::DT_PLTRELSZ), with_addends)
    }

    /// All other relocations. A static program has some for its IFUNCs, which only its sections tell of.
    pub fn other_relocations(&self) -> Vec<Relocation> {
        let mut tables =
            vec![(self.array(abi::DT_REL, abi::DT_RELSZ), false), (self.array(abi::DT_RELA, abi::DT_RELASZ), true)];
        if self.entries.is_empty() {
            let names = [".rel.plt", ".rel.iplt", ".rel.dyn", ".rela.plt", ".rela.iplt", ".rela.dyn"];
            let sections = names.into_iter().filter_map(|name| self.image.section(name));
            tables.extend(sections.map(|section| (self.image.section_data(section), section.sh_type == abi::SHT_RELA)));
        }
        tables.into_iter().flat_map(|(bytes, with_addends)| self.parse_relocations(bytes, with_addends)).collect()
    }

    fn parse_relocations(&self, bytes: &'a [u8], with_addends: bool) -> Vec<Relocation> {
        if with_addends {
            let convert =
                |r: Rela| Relocation { address: r.r_offset, symbol: r.r_sym, addend: Some(r.r_addend as u64) };
            self.image.table(bytes).iter().map(convert).collect()
        } else {
            let convert = |r: Rel| Relocation { address: r.r_offset, symbol: r.r_sym, addend: None };
            self.image.table(bytes).iter().map(convert).collect()
        }
    }
}
