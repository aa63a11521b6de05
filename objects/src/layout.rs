//! Divides an object's addresses among its functions.
//!
//! A sized symbol owns exactly its bytes, except for those of a symbol that starts inside it. The code that is left
//! is searched for stubs, and what remains is cut wherever a label or other evidence shows a function's start.

use std::collections::BTreeSet;
use std::ops::Range;

use elf::abi;
use pwb_counters::Role;
use rustc_hash::FxHashMap;

use crate::demangle::demangle;
use crate::dynamic::Dynamic;
use crate::image::Image;
use crate::spans::{Spans, sized};
use crate::stubs::{Stub, Target};
use crate::symbols::Symbol;
use crate::{starts, stubs, symbols};

/// The index of the function that takes whatever no other does.
const REST: usize = 0;

/// The functions of one object.
pub struct Layout {
    pub functions: Vec<Function>,
    /// In order of address, and then the best first.
    aliases: Vec<Alias>,
    /// For each offset that is loaded, its address minus the offset.
    shifts: Spans<u64>,
    owners: Spans<(usize, Role)>,
    /// The addresses in unnamed functions that have been asked for.
    located: BTreeSet<u64>,
    /// If the object can be loaded anywhere, the address of its code minus the offset.
    pub code_shift: Option<u64>,
    /// Bit 0 of an address only says that the code is MIPS16.
    is_mips: bool,
}

pub struct Function {
    pub address: u64,
    name: Name,
    suffix: &'static str,
}

/// A name of code that is not the one that its function goes by.
pub struct Alias {
    pub address: u64,
    symbol: Box<[u8]>,
    /// The code is a resolver, which picks the function of this name at run time.
    pub is_ifunc: bool,
}

enum Name {
    /// Still mangled.
    Symbol(Box<[u8]>),
    /// The object's name and this address.
    Address(u64),
    /// The object's name alone.
    Object,
}

/// The answer of [`Layout::locate`].
pub struct Location {
    pub function: usize,
    pub address: u64,
    pub role: Role,
    pub bytes_left: u64,
}

fn readable(symbol: &[u8]) -> String {
    let symbol = String::from_utf8_lossy(symbol);
    demangle(&symbol).unwrap_or_else(|| symbol.into_owned())
}

impl Alias {
    pub fn name(&self) -> String {
        readable(&self.symbol)
    }
}

impl Function {
    /// The name for people, in an object called `object`.
    pub fn name(&self, object: &str) -> String {
        let name = match &self.name {
            Name::Symbol(symbol) => readable(symbol),
            Name::Address(address) => format!("{object}+{address:#x}"),
            Name::Object => object.into(),
        };
        name + self.suffix
    }

    /// Whether a compiler made it, so that it can have a place in the source.
    pub fn has_source(&self) -> bool {
        self.suffix != "@plt" && !matches!(self.name, Name::Object)
    }
}

impl Layout {
    /// For code of which nothing is known: one function, with addresses that equal the offsets.
    pub fn opaque() -> Self {
        let functions = vec![Function { address: 0, name: Name::Object, suffix: "" }];
        let (shifts, owners, located) = Default::default();
        Self { functions, aliases: Vec::new(), shifts, owners, located, code_shift: None, is_mips: false }
    }

    /// Analyses `image`, with the symbols of its separate `debug` file.
    pub fn new<'a>(image: &Image<'a>, debug: Option<&Image<'a>>) -> Self {
        let dynamic = Dynamic::read(image);
        let symbols = symbols::read(image, &dynamic, debug);
        let sized_symbols: Spans<()> = symbols.iter().map(|symbol| symbol.range.clone()).collect();
        let gaps = sized_symbols.gaps(image.code().ranges());
        let stubs = stubs::find(image, &dynamic, &gaps);
        let gaps = stubs.iter().map(|stub| stub.range.clone()).collect::<Spans<()>>().gaps(gaps);

        let labels: Vec<u64> = symbols.iter().map(|s| &s.range).filter(|r| r.is_empty()).map(|r| r.start).collect();
        let has_full_table = debug.into_iter().chain([image]).any(|file| symbols::full_table(file).is_some());
        let pieces = starts::split(image, &dynamic, &gaps, &labels, has_full_table);

        let mut builder = Builder { symbols: &symbols, functions: Self::opaque().functions, claims: Vec::new() };
        let mut cold_parts = Vec::new();
        let sized_code = symbols.iter().filter(|symbol| !symbol.range.is_empty()).map(|s| (s.range.clone(), None));
        for (range, part_of) in pieces.into_iter().map(|piece| (piece.range, piece.part_of)).chain(sized_code) {
            let symbol = builder.symbol_at(range.start);
            cold_parts.extend(symbol.map_or(part_of, |symbol| symbol.part_of).map(|at| (builder.claims.len(), at)));
            builder.add_body(range, symbol);
        }
        builder.join(&cold_parts);
        builder.add_stubs(stubs);

        // A page can be in two segments. The executable one comes later here, and so wins.
        let mut loads: Vec<_> = image.loads().collect();
        loads.sort_by_key(|load| load.p_flags & abi::PF_X);
        let shifts = loads.iter().map(|l| (sized(l.p_offset, l.p_filesz), l.p_vaddr.wrapping_sub(l.p_offset)));
        let (shifts, owners) = (shifts.collect(), builder.claims.into_iter().collect());
        let code = loads.last().filter(|_| image.header.e_type == abi::ET_DYN);
        let (code_shift, is_mips) = (code.map(|load| load.p_vaddr.wrapping_sub(load.p_offset)), image.isa.is_mips());
        let aliases = symbols.iter().flat_map(|it| it.aliases.iter().map(|&alias| (it.range.start, alias)));
        let aliases = aliases.map(|(address, (name, is_ifunc))| Alias { address, symbol: name.into(), is_ifunc });
        let aliases = aliases.collect();
        Self { functions: builder.functions, aliases, shifts, owners, located: BTreeSet::new(), code_shift, is_mips }
    }

    /// The other names of the function that starts at an address, the best first.
    pub fn aliases_at(&self, address: u64) -> impl Iterator<Item = String> {
        let rest = &self.aliases[self.aliases.partition_point(|alias| alias.address < address)..];
        rest.iter().take_while(move |alias| alias.address == address).filter(|alias| !alias.is_ifunc).map(Alias::name)
    }

    /// The names of the functions whose code is picked at run time. Those of one resolver are together, the best first.
    pub fn ifuncs(&self) -> impl Iterator<Item = &Alias> {
        self.aliases.iter().filter(|alias| alias.is_ifunc)
    }

    /// Each function that can be called, with the size of its first piece and its role.
    pub fn entries(&self) -> impl Iterator<Item = (&Function, u64, Role)> {
        self.functions.iter().enumerate().filter_map(|(index, function)| match self.owners.extent(function.address) {
            (Some((owner, role)), size) if owner == index => Some((function, size, role)),
            _ => None,
        })
    }

    /// The index of the function at an address.
    pub fn owner(&self, address: u64) -> usize {
        self.owners.get(address).map_or(REST, |(function, _)| function)
    }

    /// The address of the instruction that a pointer leads to, if that is in a function.
    pub fn instruction_at(&self, pointer: u64) -> Option<u64> {
        Some(pointer & !u64::from(self.is_mips)).filter(|&address| self.owners.contains(address))
    }

    pub fn locate(&mut self, offset: u64) -> Location {
        let location = self.look_up(offset);
        if self.is_guessed(&location) {
            self.located.insert(location.address);
        }
        location
    }

    /// Gives a new function the rest of the unnamed one at `offset`, up to the first address that has been located.
    pub fn start_function(&mut self, offset: u64) {
        let location @ Location { function, address, bytes_left, .. } = self.look_up(offset);
        let rest = sized(address, bytes_left);
        let end = self.located.range(rest.clone()).next().map_or(rest.end, |&located| located);
        if self.is_guessed(&location) && address != self.functions[function].address && address < end {
            self.owners.reassign(address..end, (self.functions.len(), Role::Body));
            self.functions.push(Function { address, name: Name::Address(address), suffix: "" });
        }
    }

    /// Whether only a scan of the code stands behind the extent of a location's function.
    fn is_guessed(&self, location: &Location) -> bool {
        location.role == Role::Body && matches!(self.functions[location.function].name, Name::Address(_))
    }

    /// Unlike [`Self::locate`], this leaves later calls free to start a function there.
    pub fn look_up(&self, offset: u64) -> Location {
        let (shift, in_segment) = self.shifts.extent(offset);
        let address = offset.wrapping_add(shift.unwrap_or(0));
        let (owner, in_function) = if shift.is_some() { self.owners.extent(address) } else { (None, u64::MAX) };
        let (function, role) = owner.unwrap_or((REST, Role::Body));
        Location { function, address, role, bytes_left: in_segment.min(in_function) }
    }
}

struct Builder<'s, 'a> {
    symbols: &'s [Symbol<'a>],
    functions: Vec<Function>,
    claims: Vec<(Range<u64>, (usize, Role))>,
}

impl<'s, 'a> Builder<'s, 'a> {
    fn symbol_at(&self, address: u64) -> Option<&'s Symbol<'a>> {
        let index = self.symbols.binary_search_by_key(&address, |symbol| symbol.range.start).ok()?;
        Some(&self.symbols[index])
    }

    fn add_function(&mut self, address: u64, name: Name, suffix: &'static str) -> usize {
        self.functions.push(Function { address, name, suffix });
        self.functions.len() - 1
    }

    fn add_body(&mut self, range: Range<u64>, symbol: Option<&Symbol>) {
        let name = symbol.map_or(Name::Address(range.start), |symbol| Name::Symbol(symbol.name.into()));
        // Under its bare name, a resolver would pass for the function that it picks.
        let is_resolver = symbol.is_some_and(|symbol| symbol.resolves == Some(symbol.name));
        let function = self.add_function(range.start, name, if is_resolver { "@ifunc" } else { "" });
        let passes_on = symbol.is_some_and(Symbol::is_mips16_stub);
        self.claims.push((range, (function, if passes_on { Role::Stub } else { Role::Body })));
    }

    /// Hands each claim to the function that holds an address.
    fn join(&mut self, parts: &[(usize, u64)]) {
        if parts.is_empty() {
            return;
        }
        let owners: Spans<_> = self.claims.iter().cloned().collect();
        for &(claim, address) in parts {
            if let Some(owner) = owners.get(address) {
                self.claims[claim].1 = owner;
            }
        }
    }

    fn add_stubs(&mut self, stubs: Vec<Stub>) {
        // The two halves of a split PLT entry are one function, whose entry is the half that is called.
        let mut called = FxHashMap::default();
        let (stubs, binders): (Vec<_>, Vec<_>) = stubs.into_iter().partition(|stub| stub.role == Role::Stub);
        for Stub { range, role, target } in stubs.into_iter().chain(binders) {
            let function = match (role, target, called.get(&target)) {
                (Role::Binder, Target::Symbol(_), Some(&function)) => function,
                (_, Target::Resolver, _) => {
                    self.add_function(range.start, Name::Symbol((*b"lazy-binding").into()), "@plt")
                }
                _ => self.add_function(range.start, self.stub_name(target, range.start), "@plt"),
            };
            called.entry(target).or_insert(function);
            self.claims.push((range, (function, role)));
        }
    }

    fn stub_name(&self, target: Target, stub: u64) -> Name {
        match target {
            Target::Symbol(name) => Name::Symbol(name.into()),
            Target::Address(address) => (self.symbol_at(address))
                .map_or(Name::Address(address), |symbol| Name::Symbol(symbol.resolves.unwrap_or(symbol.name).into())),
            Target::Resolver | Target::Unknown => Name::Address(stub),
        }
    }
}
