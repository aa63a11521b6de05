//! Takes a demangled C, C++ or Rust name apart, to list the ways of writing it.

use std::iter::once;

/// What follows the dot in the name of a copy that GCC or LLVM made of a function.
const CLONES: [&str; 8] = ["constprop", "isra", "part", "cold", "lto_priv", "localalias", "llvm", "specialized"];
/// Scopes that nobody writes in source code.
const UNWRITTEN_SCOPES: [&str; 3] = ["(anonymous namespace)", "__cxx11", "__1"];
/// The operators that look like brackets, each before any that it starts with.
const OPERATORS: [&str; 13] = ["()", "[]", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"];
/// What can follow a space without the text before it being a return type.
const QUALIFIERS: [&str; 4] = ["const", "volatile", "noexcept", "&"];

/// Types that some demanglers spell out and others do not, as [`normalised`] writes them.
const ABBREVIATIONS: [(&str, &str); 5] = [
    ("std::__cxx11::basic_string<char,std::char_traits<char>,std::allocator<char>>", "std::string"),
    ("std::basic_string<char,std::char_traits<char>,std::allocator<char>>", "std::string"),
    ("std::basic_istream<char,std::char_traits<char>>", "std::istream"),
    ("std::basic_ostream<char,std::char_traits<char>>", "std::ostream"),
    ("std::basic_iostream<char,std::char_traits<char>>", "std::iostream"),
];

/// Some write a template's argument as `(long)3`, and others as `3l`.
const LITERALS: [(&str, &str); 5] = [
    ("(unsigned int)", "u"),
    ("(long)", "l"),
    ("(unsigned long)", "ul"),
    ("(long long)", "ll"),
    ("(unsigned long long)", "ull"),
];

/// `result scope::scope::own<arguments>(parameters) qualifiers.clone`.
pub struct Name<'a> {
    /// All but the clone's suffix.
    whole: &'a str,
    scopes: Vec<Segment<'a>>,
    own: Segment<'a>,
    clone: String,
}

/// What lies between two `::`.
#[derive(Clone, Copy, Default)]
struct Segment<'a> {
    text: &'a str,
    /// Where its first bracket opens, where its parameters do, and where those end.
    bracket: Option<usize>,
    parameters: Option<usize>,
    qualifiers: Option<usize>,
}

impl<'a> Segment<'a> {
    fn up_to(&self, end: Option<usize>) -> &'a str {
        end.map_or(self.text, |end| &self.text[..end])
    }

    fn plain(&self) -> &'a str {
        self.up_to(self.bracket).trim_end_matches([':', ' '])
    }
}

impl<'a> Name<'a> {
    pub fn parse(name: &'a str) -> Self {
        let (whole, clone) = split_clone(name);
        let mut scopes = segments(whole);
        let mut own = scopes.pop().unwrap_or_default();
        let has_prefix = !whole.starts_with(scopes.first().unwrap_or(&own).text);
        let is_template = |it: &Segment| it.parameters.is_some_and(|at| it.text[..at].ends_with('>'));
        // Only a template has a return type. A "virtual thunk to f" is another function than f.
        if has_prefix && !scopes.iter().chain([&own]).any(is_template) {
            let moved = |at: usize| at + whole.len() - own.text.len();
            let (parameters, qualifiers) = (own.parameters.map(moved), own.qualifiers.map(moved));
            (scopes, own) = (Vec::new(), Segment { text: whole, bracket: parameters, parameters, qualifiers });
        }
        Self { whole, scopes, own, clone }
    }

    /// The shortest way to write it, which every other contains.
    pub fn bare(&self) -> String {
        normalised(self.own.plain())
    }

    /// With its scopes and any clone's suffix, and nothing else.
    pub fn qualified(&self) -> String {
        plain_path(&self.scopes).into_iter().chain([self.own.plain()]).collect::<Vec<_>>().join("::") + &self.clone
    }

    /// Whether `accept` takes any normalised spelling. Unless they must be `whole`, those may lack outer scopes.
    pub fn any_spelling(&self, whole: bool, accept: impl Fn(&str) -> bool) -> bool {
        let accept = |text: &str| accept(text) || (!self.clone.is_empty() && accept(&format!("{text}{}", self.clone)));
        let endings = self.endings();
        let accept_path = |path: &Vec<String>| {
            let scopes: String = path.iter().flat_map(|scope| [scope, "::"]).collect();
            endings.iter().any(|ending| {
                let text = scopes.clone() + ending;
                let mut start = 0;
                let mut shorter = path.iter().filter(|_| !whole).map(|scope| {
                    start += scope.len() + "::".len();
                    &text[start..]
                });
                accept(&text) || shorter.any(accept)
            })
        };
        accept(&normalised(self.whole)) || self.paths().iter().any(accept_path)
    }

    /// The ways to write what follows the last scope.
    fn endings(&self) -> Vec<String> {
        let own = self.own;
        let start = own.parameters.unwrap_or(own.text.len());
        let tails = ["", &own.up_to(own.qualifiers)[start..], &own.text[start..]];
        let with_tails = |name: &'a str| tails.map(|tail| normalised(&format!("{name}{tail}")));
        let mut endings = [own.plain(), own.up_to(own.parameters)].map(with_tails).concat();
        endings.sort();
        endings.dedup();
        endings
    }

    /// The ways to write the scopes. Rust's `<Type as Trait>` and `<impl Trait for Type>` can go by either name.
    fn paths(&self) -> Vec<Vec<String>> {
        let mut paths = vec![self.scopes.iter().map(|scope| scope.text).collect(), plain_path(&self.scopes)];
        let short;
        if let Some(at) = self.scopes.iter().rposition(|scope| scope.text.starts_with('<')) {
            let inside = &self.scopes[at].text[1..];
            let inside = inside.strip_suffix('>').unwrap_or(inside);
            let sides: Vec<_> = match inside.strip_prefix("impl ") {
                Some(implementation) => implementation.rsplitn(2, " for ").collect(),
                None => inside.splitn(2, " as ").collect(),
            };
            let sides: Vec<_> = sides.into_iter().map(|side| plain_path(&segments(side))).collect();
            let last_names: Vec<_> = sides.iter().filter_map(|side| side.last().copied()).collect();
            short = format!("<{}>", last_names.join(" as "));
            let inner = plain_path(&self.scopes[at + 1..]);
            paths.extend(sides.into_iter().chain(once(vec![&*short])).map(|side| [side, inner.clone()].concat()));
        }
        paths.dedup();
        paths.into_iter().map(|path| path.into_iter().map(normalised).collect()).collect()
    }
}

fn plain_path<'a>(scopes: &[Segment<'a>]) -> Vec<&'a str> {
    scopes.iter().map(Segment::plain).filter(|scope| !UNWRITTEN_SCOPES.contains(scope)).collect()
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Splits a name at each `::` outside brackets, and leaves out any return type.
fn segments(name: &str) -> Vec<Segment<'_>> {
    let (mut segments, mut segment) = (Vec::new(), Segment::default());
    let (mut start, mut at, mut depth, mut in_operator) = (0, 0, 0_usize, false);
    while let Some(character) = name[at..].chars().next() {
        let (rest, offset) = (&name[at..], at - start);
        let mut length = character.len_utf8();
        let operator = rest.strip_prefix("operator").filter(|after| !after.starts_with(is_word));
        match (character, operator) {
            (_, Some(after)) if !name[..at].ends_with(is_word) => {
                length = "operator".len() + OPERATORS.iter().find(|it| after.starts_with(*it)).map_or(0, |it| it.len());
                in_operator |= depth == 0 && !after.starts_with("::");
            }
            ('-', _) if rest.starts_with("->") => length = 2,
            ('[', _) if in_operator && rest.starts_with("[]") => length = 2,
            ('<' | '(' | '[' | '{', _) => {
                if depth == 0 && offset != 0 {
                    segment.bracket.get_or_insert(offset);
                    if character == '(' {
                        (segment.parameters, segment.qualifiers, in_operator) = (Some(offset), None, false);
                    }
                }
                depth += 1;
            }
            ('>' | ')' | ']' | '}', _) => {
                depth = depth.saturating_sub(1);
                if depth == 0 && character == ')' && segment.parameters.is_some() {
                    segment.qualifiers = Some(offset + 1);
                }
            }
            _ if depth != 0 || in_operator => {}
            // Rust's `f::<T>` is one segment.
            (':', _) if rest.starts_with("::") && (!rest.starts_with("::<") || rest.starts_with("::<impl ")) => {
                segments.push(Segment { text: &name[start..at], ..std::mem::take(&mut segment) });
                (start, length) = (at + 2, 2);
            }
            (' ', _) if !starts_with_qualifier(&rest[1..]) => {
                segments.clear();
                (start, segment) = (at + 1, Segment::default());
            }
            _ => {}
        }
        at += length;
    }
    segments.push(Segment { text: &name[start..], ..segment });
    segments
}

fn starts_with_qualifier(text: &str) -> bool {
    QUALIFIERS.iter().any(|qualifier| text.strip_prefix(qualifier).is_some_and(|after| !after.starts_with(is_word)))
}

/// Splits off what marks a compiler's copy of a function, and writes it the C way: `.isra.0` for ` [clone .isra.0]`.
pub fn split_clone(name: &str) -> (&str, String) {
    let is_clone = |at: &usize| name[at + 1..].split('.').next().is_some_and(|word| CLONES.contains(&word));
    let at = name.find(" [clone ").or_else(|| name.match_indices('.').map(|(at, _)| at).find(is_clone));
    let (body, suffix) = name.split_at(at.unwrap_or(name.len()));
    (body, suffix.replace(" [clone ", "").replace(']', ""))
}

/// A normalised text, in the shorter form wherever demanglers differ.
pub fn abbreviated(text: &str) -> String {
    let text = ABBREVIATIONS.iter().fold(text.to_owned(), |text, (long, short)| text.replace(long, short));
    LITERALS.iter().fold(text, |text, &(cast, suffix)| {
        let mut pieces = text.split(cast);
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |text, piece| match piece.bytes().take_while(u8::is_ascii_digit).count() {
            0 => text + cast + piece,
            digits => text + &piece[..digits] + suffix + &piece[digits..],
        })
    })
}

/// Without ABI tags, and with no space but single ones between words.
pub fn normalised(text: &str) -> String {
    let mut pieces = text.split("[abi:");
    let first = pieces.next();
    let pieces = first.into_iter().chain(pieces.map(|piece| piece.split_once(']').map_or(piece, |(_, rest)| rest)));
    let mut normal = String::with_capacity(text.len());
    for word in pieces.flat_map(str::split_whitespace) {
        if normal.ends_with(is_word) && word.starts_with(is_word) {
            normal.push(' ');
        }
        normal.push_str(word);
    }
    normal
}
