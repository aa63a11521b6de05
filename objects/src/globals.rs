//! The variables and types of one object, by name.

use std::ops::Range;

use elf::abi;
use elf::symbol::Symbol;
use rustc_hash::FxHashMap;

use crate::dwarf::{Definition, EntryId, Known, Names, Storage, read_type};
use crate::dynamic::Dynamic;
use crate::image::{Image, string};
use crate::object::DeferredInfo;
use crate::symbols::full_table;
use crate::types::{Number, Shape, TypeId, Types};

/// Something that has a name and an address.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// As linked.
    pub address: u64,
    /// Its type.
    pub kind: TypeId,
}

/// Why a name that exists gives no [`Variable`].
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message explains its variant")]
pub enum VariableError {
    #[error("there are several of that name; write {}", .0.join(" or "))]
    Ambiguous(Vec<String>),
    #[error("it is thread-local, and only variables with a fixed address can be read")]
    PerThread,
    #[error("the compiler has optimized it away")]
    OptimizedAway,
}

/// What an object's DWARF and symbols say of its data.
#[derive(Default)]
pub struct Globals {
    info: Option<DeferredInfo>,
    names: Names,
    known: Known,
    /// The address of each, and its size unless it is a function.
    symbols: FxHashMap<String, (u64, Option<u64>)>,
}

impl Globals {
    /// `images` are the object and its separate debug file.
    pub(crate) fn new(images: &[Image], info: Option<DeferredInfo>) -> Self {
        let mut symbols = FxHashMap::default();
        let mut add = |symbol: Symbol, strings| {
            let size = Some(symbol.st_size).filter(|_| symbol.st_symtype() == abi::STT_OBJECT);
            if !symbol.is_undefined() && (size.is_some() || symbol.st_symtype() == abi::STT_FUNC) {
                let name = String::from_utf8_lossy(string(strings, symbol.st_name.into()));
                symbols.insert(name.split('@').next().unwrap_or_default().to_owned(), (symbol.st_value, size));
            }
        };
        for image in images {
            if let Some((table, strings)) = full_table(image) {
                image.table(table).iter().for_each(|symbol| add(symbol, strings));
            }
            let dynamic = Dynamic::read(image);
            dynamic.symbols.iter().take(dynamic.symbol_count()).for_each(|symbol| add(symbol, dynamic.strings));
        }
        let names = info.as_ref().and_then(|info| info.as_ref().as_ref()).map(Names::of).unwrap_or_default();
        Self { info, names, known: Known::default(), symbols }
    }

    /// Finds a variable or function. Some of the `scopes` around it tell it from others of its name: its source file,
    /// namespaces, classes and functions. Every call must be given the same `types`.
    pub fn variable(
        &mut self,
        scopes: &[String],
        name: &str,
        types: &mut Types,
    ) -> Option<Result<Variable, VariableError>> {
        let all = self.names.variables.get(name).into_iter().flatten();
        let mut found: Vec<_> = all.filter(|it| scopes.iter().all(|scope| it.scopes.contains(scope))).collect();
        // As in the source, a bare name means the outermost.
        let rank = |it: &Definition| (it.scopes.len(), it.storage == Storage::OptimizedAway);
        let best = found.iter().map(|it| rank(it)).min();
        found.retain(|it| Some(rank(it)) == best);
        let Some(&first) = found.first() else {
            return self.symbol(name, types).filter(|_| scopes.is_empty()).map(Ok);
        };
        if found.iter().any(|it| it.storage != first.storage) {
            let spell =
                |scope: &String| if scope.contains('.') { format!("'{scope}'::") } else { format!("{scope}::") };
            let names = found.iter().take(8).map(|it| String::from_iter(it.scopes.iter().map(spell)) + name);
            return Some(Err(VariableError::Ambiguous(names.collect())));
        }
        let (address, entry) = match first.storage {
            Storage::Fixed(address) => (address, first.kind),
            Storage::PerThread => return Some(Err(VariableError::PerThread)),
            // An alias, as glibc's `environ`, has no place of its own in DWARF.
            Storage::OptimizedAway => match self.symbols.get(name) {
                Some(&(address, Some(_))) if scopes.is_empty() => (address, first.kind),
                _ => return Some(Err(VariableError::OptimizedAway)),
            },
        };
        let kind = entry.and_then(|entry| self.read(entry, types)).unwrap_or_else(|| types.add(Shape::Unknown));
        Some(Ok(Variable { address, kind }))
    }

    /// Without DWARF, what has the size of an integer is taken for one.
    fn symbol(&self, name: &str, types: &mut Types) -> Option<Variable> {
        let &(address, size) = self.symbols.get(name)?;
        let shape = match size {
            None => Shape::Function,
            Some(size @ (1 | 2 | 4 | 8)) => Shape::Number(Number::Signed, size),
            Some(size) => Shape::Bytes(size),
        };
        Some(Variable { address, kind: types.add(shape) })
    }

    /// Finds a type such as `size_t` or `struct task`. The keyword may be left out, as in C++.
    pub fn named_type(&mut self, name: &str, types: &mut Types) -> Option<TypeId> {
        let mut names = ["", "struct ", "union ", "enum "].into_iter().map(|keyword| format!("{keyword}{name}"));
        self.read(names.find_map(|name| self.names.types.get(&name).copied())?, types)
    }

    fn read(&mut self, entry: EntryId, types: &mut Types) -> Option<TypeId> {
        let info = self.info.as_ref()?.as_ref().as_ref()?;
        Some(read_type(info, &self.names, entry, &mut self.known, types))
    }

    /// The code that was compiled with DWARF, as linked.
    pub fn described_code(&self) -> &[Range<u64>] {
        &self.names.code
    }
}
