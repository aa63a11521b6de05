//! pprof's gzipped protocol buffer. The field numbers are those of its `profile.proto`.
//!
//! A calling context is a sample. Contexts know their functions and not their call sites, so a function has one
//! location, at its entry, and both have the function's id plus one.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use pwb_counters::profile::{Code, Scope};
use rustc_hash::FxHashMap;

use super::source::{Source, stack};
use crate::printable;
use crate::subject::command_line;

mod profile {
    pub const SAMPLE_TYPE: u64 = 1;
    pub const SAMPLE: u64 = 2;
    pub const MAPPING: u64 = 3;
    pub const LOCATION: u64 = 4;
    pub const FUNCTION: u64 = 5;
    pub const STRING_TABLE: u64 = 6;
    pub const COMMENT: u64 = 13;
    pub const DEFAULT_SAMPLE_TYPE: u64 = 14;
}

/// The last sample type: how often each context was entered.
const CALLS: &str = "calls";

pub fn write(source: &Source, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = Writer { source, out: GzEncoder::new(out, Compression::fast()), strings: FxHashMap::default() };
    writer.string("")?;
    writer.header()?;
    writer.mappings(&source.recording.code)?;
    writer.functions(&source.recording.code)?;
    source.recording.scopes.iter().try_for_each(|scope| writer.samples(scope))?;
    writer.out.finish().map(drop)
}

struct Writer<'a> {
    source: &'a Source,
    out: GzEncoder<&'a mut dyn Write>,
    strings: FxHashMap<String, u64>,
}

impl Writer<'_> {
    /// The index of a text in the string table. Fields may come in any order, so a new one is written at once.
    fn string(&mut self, text: &str) -> io::Result<u64> {
        if let Some(&index) = self.strings.get(text) {
            return Ok(index);
        }
        let index = self.strings.len() as u64;
        self.strings.insert(text.into(), index);
        self.out.write_all(&Message::default().bytes(profile::STRING_TABLE, printable(text).as_bytes()).0)?;
        Ok(index)
    }

    fn add(&mut self, field: u64, message: Message) -> io::Result<()> {
        self.out.write_all(&Message::default().bytes(field, &message.0).0)
    }

    fn header(&mut self) -> io::Result<()> {
        let Source { subject, columns, .. } = self.source;
        let events: Vec<&str> = columns.iter().map(|column| column.metric.name.as_str()).collect();
        for event in events.iter().chain([&CALLS]) {
            let (kind, unit) = (self.string(event)?, self.string("count")?);
            self.add(profile::SAMPLE_TYPE, Message::of([(1, kind), (2, unit)]))?;
        }
        let default = self.string(events.iter().find(|&&it| it == subject.metric.name).unwrap_or(&events[0]))?;
        let comment = self.string(&format!("{} on {}", command_line(&subject.run), subject.run.arch))?;
        self.out.write_all(&Message::of([(profile::DEFAULT_SAMPLE_TYPE, default), (profile::COMMENT, comment)]).0)
    }

    /// Addresses are those of each object, so every mapping starts at 0. pprof takes the first for the program.
    fn mappings(&mut self, code: &Code) -> io::Result<()> {
        let mut limits = vec![0; code.objects.len()];
        let entries = code.functions.iter().map(|it| (it.object, it.address));
        let instructions = code.instructions.iter().map(|it| (code.functions[it.function.index()].object, it.address));
        for (object, address) in entries.chain(instructions) {
            limits[object.index()] = address.saturating_add(1).max(limits[object.index()]);
        }
        let mut objects: Vec<usize> = (0..code.objects.len()).collect();
        objects.sort_by_key(|&object| self.source.program.is_none_or(|program| program.index() != object));
        for object in objects {
            let file = self.string(&code.objects[object].path)?;
            // These say that functions, files, lines and inlined frames are known, so pprof reads no binary for them.
            let has_symbols = (7..=10).map(|field| (field, 1));
            let fields = [(1, object as u64 + 1), (3, limits[object]), (5, file)];
            self.add(profile::MAPPING, Message::of(fields.into_iter().chain(has_symbols)))?;
        }
        Ok(())
    }

    fn functions(&mut self, code: &Code) -> io::Result<()> {
        let names = self.source.names(|_| ());
        for ((id, function), name) in (1..).zip(&code.functions).zip(&names).filter(|(_, name)| !name.is_empty()) {
            let (file, line) = function.line.map_or(("", 0), |it| (&code.files[it.file.index()], it.number.into()));
            let (name, file) = (self.string(name)?, self.string(file)?);
            self.add(profile::FUNCTION, Message::of([(1, id), (2, name), (4, file), (5, line)]))?;
            let location = Message::of([(1, id), (2, u64::from(function.object.0) + 1), (3, function.address)]);
            self.add(profile::LOCATION, location.bytes(4, &Message::of([(1, id), (2, line)]).0))?;
        }
        Ok(())
    }

    fn samples(&mut self, scope: &Scope) -> io::Result<()> {
        let mut labels = Message::default();
        for (key, value) in [("part", scope.part), ("pid", scope.pid), ("thread", scope.tid)] {
            labels = labels.bytes(3, &Message::of([(1, self.string(key)?), (2, self.string(&value.to_string())?)]).0);
        }
        for (row, context) in scope.contexts.iter().enumerate() {
            let mut values = self.source.values(&scope.context_counts, row);
            values.push(context.calls);
            if values.iter().any(|&value| value != 0) {
                let locations = stack(&scope.contexts, row).map(|function| u64::from(function.0) + 1);
                self.add(profile::SAMPLE, labels.clone().packed(1, locations).packed(2, values))?;
            }
        }
        Ok(())
    }
}

/// The encoded fields of a message.
#[derive(Clone, Default)]
struct Message(Vec<u8>);

impl Message {
    /// Of integer fields, each with its number.
    fn of(fields: impl IntoIterator<Item = (u64, u64)>) -> Self {
        Self::default().varints(fields.into_iter().flat_map(|(field, value)| [field << 3, value]))
    }

    fn bytes(self, field: u64, bytes: &[u8]) -> Self {
        let mut message = self.varints([field << 3 | 2, bytes.len() as u64]);
        message.0.extend(bytes);
        message
    }

    fn packed(self, field: u64, values: impl IntoIterator<Item = u64>) -> Self {
        self.bytes(field, &Self::default().varints(values).0)
    }

    fn varints(mut self, values: impl IntoIterator<Item = u64>) -> Self {
        for mut value in values {
            while value >= 0x80 {
                self.0.push(value as u8 | 0x80);
                value >>= 7;
            }
            self.0.push(value as u8);
        }
        self
    }
}
