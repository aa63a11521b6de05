//! A TOML file as keys and values that know their lines, in the order in which they were written.

use std::fmt::Display;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Something wrong in an experiment's file.
#[derive(Debug)]
pub struct Mistake {
    pub line: usize,
    pub message: String,
}

impl Mistake {
    pub fn new(line: usize, message: impl Display) -> Self {
        Self { line, message: format!("{message:#}") }
    }
}

/// Returns a [`Mistake`] on a line unless a condition holds.
macro_rules! require {
    ($condition:expr, $line:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::batch::document::Mistake::new($line, format!($($message)*)));
        }
    };
}
pub(super) use require;

/// The known word that is most like `word`.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known.into_iter().min_by_key(|known| strsim::osa_distance(known, word))
}

#[derive(Clone)]
pub struct Value {
    pub line: usize,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    /// A string, or any other single value as text.
    Word(String),
    List(Vec<Value>),
    Table(Vec<Entry>),
}

#[derive(Clone)]
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Value,
}

impl Value {
    /// The items of a list, or else the value alone.
    pub fn items(&self) -> &[Value] {
        if let Content::List(items) = &self.content { items } else { std::slice::from_ref(self) }
    }

    pub fn word(&self, key: &str) -> Result<&str, Mistake> {
        match &self.content {
            Content::Word(word) => Ok(word),
            Content::List(_) => Err(Mistake::new(self.line, format!("{key} needs a single value here, not a list"))),
            Content::Table(_) => Err(Mistake::new(self.line, format!("{key} needs a value here, not a table"))),
        }
    }

    pub fn words(&self, key: &str) -> Result<Vec<String>, Mistake> {
        self.items().iter().map(|item| item.word(key).map(String::from)).collect()
    }

    /// The entries of a table, with those of inner tables under dotted keys.
    pub fn entries(&self, key: &str) -> Result<Vec<Entry>, Mistake> {
        let Content::Table(entries) = &self.content else {
            return Err(Mistake::new(self.line, format!("{key} needs a table of keys and values")));
        };
        let mut entries: Vec<_> = entries.iter().cloned().flat_map(Entry::flatten).collect();
        entries.sort_by_key(|entry| entry.line);
        Ok(entries)
    }
}

impl Entry {
    /// So that `dcache.size = 1` means the same with and without quotes round its key.
    pub fn flatten(self) -> Vec<Self> {
        let Content::Table(inner) = self.value.content else { return vec![self] };
        let inner = inner.into_iter().map(|it| Self { key: format!("{}.{}", self.key, it.key), ..it });
        inner.flat_map(Self::flatten).collect()
    }
}

pub fn parse(text: &str) -> Result<Vec<Entry>, Mistake> {
    let lines = Lines(text.match_indices('\n').map(|(at, _)| at).collect());
    let table = DeTable::parse(text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        let place = text.get(span.clone()).and_then(|it| it.lines().next()).filter(|it| (1..40).contains(&it.len()));
        let place = place.map(|text| format!("at `{text}`: ")).unwrap_or_default();
        Mistake::new(lines.at(span.start), format!("{place}{}", error.message()))
    })?;
    lines.table(table.get_ref())
}

/// Where each line ends.
struct Lines(Vec<usize>);

impl Lines {
    fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|&end| end < offset)
    }

    fn table(&self, table: &DeTable) -> Result<Vec<Entry>, Mistake> {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let entries = entries.into_iter().map(|(key, value)| {
            let (line, key) = (self.at(key.span().start), key.get_ref().to_string());
            require!(!key.is_empty() && !key.contains(char::is_control), line, "{key:?} cannot be a key");
            Ok(Entry { key, line, value: self.value(value)? })
        });
        entries.collect()
    }

    fn value(&self, value: &Spanned<DeValue>) -> Result<Value, Mistake> {
        let line = self.at(value.span().start);
        let content = match value.get_ref() {
            DeValue::String(text) => {
                require!(!text.contains('\0'), line, "a value cannot hold a NUL character");
                Content::Word(text.to_string())
            }
            DeValue::Integer(it) => {
                let number = i128::from_str_radix(it.as_str(), it.radix());
                Content::Word(number.map_err(|error| Mistake::new(line, error))?.to_string())
            }
            DeValue::Float(it) => {
                let number = it.as_str().parse::<f64>().map_err(|error| Mistake::new(line, error))?;
                // 1e6 is also a whole number to an option or to atoi, but 2.0 must not become an integer to a compiler.
                let keeps_point = number.fract() == 0.0 && !it.as_str().contains(['e', 'E']);
                Content::Word(if keeps_point { format!("{number:.1}") } else { number.to_string() })
            }
            DeValue::Boolean(it) => Content::Word(it.to_string()),
            DeValue::Datetime(it) => Content::Word(it.to_string()),
            DeValue::Array(items) => Content::List(items.iter().map(|it| self.value(it)).collect::<Result<_, _>>()?),
            DeValue::Table(table) => Content::Table(self.table(table)?),
        };
        Ok(Value { line, content })
    }
}
