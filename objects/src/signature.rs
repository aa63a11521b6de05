//! Where a function's arguments are at its entry, and its result after its return.
//!
//! The debug information gives their types, and in optimised code often their places. The calling convention gives the
//! other places, for as long as nothing is passed whose place would take more to work out. A value that cannot be
//! placed with certainty is left out.

use pwb_counters::Isa;

use crate::markers::{Argument, Location, Term};

/// How many words of arguments are read where nothing says how many there are.
const GUESSED_WORDS: usize = 6;

/// The values of a function. None stands for one that cannot be read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// Before its first instruction.
    pub arguments: Vec<Option<Argument>>,
    /// Before the instruction that it returns to.
    pub result: Option<Argument>,
}

/// What a calling convention cares about in a type, with its size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    Other,
}

/// A place as DWARF gives it.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Constant(u64),
    Register(u16),
    /// From the frame's base, which for GCC is the caller's stack pointer.
    Frame(i64),
}

pub(crate) struct Parameter {
    pub class: Class,
    pub place: Option<Place>,
}

pub(crate) struct Prototype {
    pub parameters: Vec<Parameter>,
    pub is_variadic: bool,
    /// Other source files can call it.
    pub is_external: bool,
    /// None for `void`.
    pub result: Option<Class>,
}

/// How calls pass integers and pointers. Registers have their numbers in the instruction encoding.
pub struct Convention {
    /// The stack pointer.
    pub stack_pointer: u8,
    /// The register of the return address; none if the call pushes it.
    pub return_address: Option<u8>,
    arguments: &'static [u8],
    /// Where the other arguments start, from the stack pointer at the function's entry.
    first_on_stack: usize,
    /// The result, and the second word of a long one.
    pub result: [u8; 2],
}

impl Convention {
    /// That of Linux.
    pub fn of(isa: Isa) -> &'static Self {
        const I386: Convention =
            Convention { stack_pointer: 4, return_address: None, arguments: &[], first_on_stack: 4, result: [0, 2] };
        const X86_64: Convention = Convention { arguments: &[7, 6, 2, 1, 8, 9], first_on_stack: 8, ..I386 };
        const O32: Convention = Convention {
            stack_pointer: 29,
            return_address: Some(31),
            arguments: &[4, 5, 6, 7],
            first_on_stack: 16,
            result: [2, 3],
        };
        match isa {
            Isa::Mips | Isa::Mipsel => &O32,
            Isa::I386 => &I386,
            Isa::X86_64 => &X86_64,
        }
    }
}

impl Class {
    fn size(self) -> Option<usize> {
        match self {
            Self::Signed(size) | Self::Unsigned(size) | Self::Float(size) => Some(size),
            Self::Other => None,
        }
    }

    fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    fn at(self, location: Location) -> Option<Argument> {
        Some(Argument {
            size: self.size()?,
            is_signed: matches!(self, Self::Signed(_)),
            is_float: self.is_float(),
            location,
        })
    }
}

fn on_stack(isa: Isa, offset: i64) -> Location {
    Location::Memory(vec![Term::Register(Convention::of(isa).stack_pointer, 1), Term::Constant(offset)])
}

/// A value in the first of some registers, or if it is too long in the first two.
fn in_registers(isa: Isa, registers: &[u8], size: usize) -> Location {
    match *registers {
        [first, second, ..] if size > isa.pointer_size() && isa.is_big_endian() => Location::Pair(second, first),
        [first, second, ..] if size > isa.pointer_size() => Location::Pair(first, second),
        _ => Location::Register(registers[0], 0),
    }
}

impl Place {
    fn location(self, isa: Isa, class: Class) -> Option<Location> {
        const X86_64_ORDER: [u8; 16] = [0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15];
        match (self, isa) {
            (Self::Constant(value), _) => Some(Location::Value(vec![Term::Constant(value as i64)])),
            (Self::Register(_), _) if class.size()? > isa.pointer_size() => None,
            (Self::Register(number), Isa::X86_64) => {
                Some(Location::Register(*X86_64_ORDER.get(usize::from(number))?, 0))
            }
            (Self::Register(number @ ..8), Isa::I386) | (Self::Register(number @ ..32), Isa::Mips | Isa::Mipsel) => {
                Some(Location::Register(number as u8, 0))
            }
            (Self::Frame(offset @ 0..), Isa::I386) => Some(on_stack(isa, offset + 4)),
            _ => None,
        }
    }
}

/// Hands out the convention's places in order.
struct Places {
    isa: Isa,
    /// The words that have been used; none once that is not known.
    words: Option<usize>,
    /// The floating-point values that have gone into registers of their own.
    floats: usize,
}

impl Places {
    fn next(&mut self, class: Class) -> Option<Location> {
        let (isa, convention, word) = (self.isa, Convention::of(self.isa), self.isa.pointer_size());
        let (mut first, size) = self.words.take().zip(class.size())?;
        if isa == Isa::X86_64 && class.is_float() {
            self.floats += 1;
            self.words = Some(first).filter(|_| self.floats <= 8);
            return None;
        }
        if isa.is_mips() {
            first = first.next_multiple_of(size.div_ceil(word));
        }
        self.words = Some(first + size.div_ceil(word));
        match first.checked_sub(convention.arguments.len()) {
            // Whether that is an integer register depends on the others, and on how the program was built.
            None if class.is_float() => None,
            None => Some(in_registers(isa, &convention.arguments[first..], size)),
            Some(stacked) => {
                let padding = if isa.is_big_endian() { word.saturating_sub(size) } else { 0 };
                Some(on_stack(isa, (convention.first_on_stack + stacked * word + padding) as i64))
            }
        }
    }
}

impl Signature {
    /// Without a prototype, every value is taken to be a signed word. A `clone` is a copy of a function whose parameters
    /// the compiler has changed.
    pub(crate) fn new(isa: Isa, prototype: Option<Prototype>, is_clone: bool) -> Self {
        let word = Class::Signed(isa.pointer_size());
        // On i386, GCC may pass the arguments of a static function in registers.
        let is_unconventional = prototype.as_ref().is_some_and(|it| is_clone || (isa == Isa::I386 && !it.is_external));
        let (parameters, is_variadic, result) =
            prototype.map_or((Vec::new(), true, Some(word)), |it| (it.parameters, it.is_variadic, it.result));
        let words = match result {
            _ if is_unconventional => None,
            // The address of room for the result comes first, but on x86-64 only for some types.
            Some(Class::Other) => (isa != Isa::X86_64).then_some(1),
            _ => Some(0),
        };
        let mut places = Places { isa, words, floats: 0 };
        let unnamed = if is_variadic { GUESSED_WORDS.saturating_sub(parameters.len()) } else { 0 };
        let parameters = parameters.into_iter().chain((0..unnamed).map(|_| Parameter { class: word, place: None }));
        let arguments = parameters
            .map(|Parameter { class, place }| class.at(places.next(class).or_else(|| place?.location(isa, class))?));
        let result = result.filter(|class| !class.is_float());
        let result = result.and_then(|class| class.at(in_registers(isa, &Convention::of(isa).result, class.size()?)));
        Self { arguments: arguments.collect(), result }
    }
}
